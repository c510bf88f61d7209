#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "db/formats/result_reader.hpp"
#include "schemas/config_field.hpp"

// The contents of vLLM's and SGLang's config files: a JSON object from token counts to launch parameters.
namespace tiletune {

inline constexpr std::string_view kBlockSizeM = "BLOCK_SIZE_M";

// What a file has besides its entries. The defaults are those of vLLM's tuner.
struct ConfigFileLayout {
  int indent = 4;
  int final_line_breaks = 1;
  std::optional<std::string> triton_version;

  // Imported rows keep it as the spelling of their problem.
  std::string note() const;
  // The defaults, for any other spelling.
  static ConfigFileLayout from_note(std::string_view note);
};

struct ConfigFileEntry {
  int64_t tokens = 0;
  std::vector<ConfigField> fields;
};

// Each entry becomes a winner without a time. Its stamp is its place in the file, counted from 1.
void read_config_file(const Input& input, const ResultLabels& labels, const ResultVisitor& visitor);

// The fields must be whole numbers or booleans.
std::string config_file_text(const std::vector<ConfigFileEntry>& entries, const ConfigFileLayout& layout);

}  // namespace tiletune
