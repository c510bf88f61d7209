#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "db/formats/io/input.hpp"
#include "db/formats/unknown_names.hpp"
#include "schemas/measurement.hpp"

namespace tiletune {

// Labels that fill in or override what a file says.
struct ResultLabels {
  std::optional<std::string> kernels;  // Otherwise the perfconfig's syntax decides.
  std::optional<std::string> build;
  std::optional<std::string> device_name;
  UnknownNames unknown_names;
  std::map<std::string, std::string, std::less<>> layer_sizes;  // Flags that a vLLM file's name lacks.
};

// A problem's spelling that starts with this is only a note about the file's form. Imports' IDs leave it out.
inline constexpr char kNoteMark = '#';

struct ResultRow {
  Setup setup;
  std::string target_name;
  Measurement measurement;
  double weight = 1;  // The problem's.
};

struct ResultVisitor {
  std::function<void(const ResultRow&)> row;
  // "file:line: cause". Reading goes on unless this throws.
  std::function<void(const std::string&)> bad_row;
  // A row that is well formed and says that there is no result.
  std::function<void()> empty_row = [] {};
  // A MIGraphX cache entry that belongs to another library. Both arguments are JSON.
  std::function<void(const std::string& key, const std::string& solution)> foreign_entry = [](auto&, auto&) {
  };
  // The names that a runner gave its perfconfigs' fields.
  std::function<void(const Setup&, Op, const std::vector<std::string>&)> fields = [](auto&, Op, auto&) {};
  // Something that the user should know, though it stops nothing.
  std::function<void(const std::string&)> warning = [](auto&) {};
};

// For the readers: fills in the row's perfconfig and, unless it is given, its kernel set. The row already has
// its problem and its device.
void set_perfconfig(ResultRow& row, std::string_view text, std::string_view kernels = {});

// Likewise, the row's target name and arch.
void set_target(ResultRow& row, std::string_view target_name);

// A weight in a table's cell, or 1 if the cell holds nothing. Throws InputError.
double parse_weight(std::string_view column, std::string_view cell, char delimiter);

}  // namespace tiletune
