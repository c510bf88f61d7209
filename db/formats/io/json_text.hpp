#pragma once

#include <cstdint>
#include <nlohmann/json.hpp>
#include <string>
#include <string_view>
#include <vector>

namespace tiletune {

// Where an element of the top array or object starts, which the JSON library does not keep.
struct ElementLines {
  int64_t line = 0;
  std::vector<int64_t> inner;  // Of the elements of its last array or object.
};

struct JsonText {
  // Throws InputError, with the name and the line, for text that is no JSON or is nested too deeply.
  JsonText(std::string_view text, const std::string& name);

  std::vector<ElementLines> lines;
  nlohmann::json value;
};

}  // namespace tiletune
