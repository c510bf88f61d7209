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

// The start of a file without blanks, comments and a Markdown fence. JSON has neither of the last two, but
// such a file must still be recognized, so that JsonText can name the cause.
std::string_view json_head(std::string_view head);

struct JsonText {
  // Throws InputError, with the name and the line, for text that is no JSON or is nested too deeply.
  JsonText(std::string_view text, const std::string& name);

  std::vector<ElementLines> lines;
  nlohmann::json value;
};

}  // namespace tiletune
