#include "schemas/ops/problem_line.hpp"

#include <fmt/format.h>

#include "base/error.hpp"
#include "base/text.hpp"

namespace tiletune {
namespace {

DataType type_of_flag(std::string_view flag, std::string_view text) {
  try {
    return parse_data_type(text);
  } catch (const InputError& error) {
    throw InputError(fmt::format("{}: {}", flag, error.what()));
  }
}

}  // namespace

TypePair parse_type_pair(std::string_view flag, std::string_view text) {
  const size_t joint = text.find('_');
  const DataType first = type_of_flag(flag, text.substr(0, joint));
  const DataType second =
      joint == std::string_view::npos ? first : type_of_flag(flag, text.substr(joint + 1));
  if (first != second && !(is_fp8(first) && is_fp8(second))) {
    throw InputError(fmt::format("{}: only 8-bit floats can be paired, not {}", flag, excerpt(text)));
  }
  if (!is_input_type(first)) throw InputError(fmt::format("{}: {} is no input type", flag, excerpt(text)));
  return {first, second};
}

std::optional<DataType> ProblemLine::optional_type(std::string_view flag) {
  const auto given = text(flag);
  return given ? std::optional(type_of_flag(flag, *given)) : std::nullopt;
}

std::vector<TypePair> ProblemLine::input_types(const std::vector<DataType>& every) {
  if (const auto given = text("-t")) return {parse_type_pair("-t", *given)};
  if (!expands_) note_missing("-t");
  std::vector<TypePair> pairs;
  pairs.reserve(every.size());
  for (const DataType type : every) pairs.emplace_back(type, type);
  return pairs;
}

std::vector<bool> ProblemLine::transposes(std::string_view flag, bool usual) {
  if (const auto given = boolean(flag)) return {*given};
  return expands_ ? std::vector{false, true} : std::vector{usual};
}

}  // namespace tiletune
