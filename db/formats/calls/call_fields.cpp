#include "db/formats/calls/call_fields.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <unordered_map>
#include <vector>

#include "base/error.hpp"
#include "base/text.hpp"
#include "db/formats/calls/gemm_collector.hpp"
#include "db/formats/io/cells.hpp"
#include "db/formats/io/line_reader.hpp"
#include "schemas/flag_line.hpp"

namespace tiletune {
namespace {

constexpr int kMostLinesAboveHeader = 50;

struct CallHeader {
  char delimiter = ',';
  std::vector<std::string> names;
};

std::optional<CallHeader> header_in(std::string_view line, HeaderColumns columns) {
  // hipblaslt-bench numbers each header, as in "[0]:transA,transB".
  if (const size_t end = line.find("]:"); trimmed(line).starts_with('[') && end != std::string_view::npos)
    line.remove_prefix(end + 2);
  // Neither a comment nor a problem is a header, whatever it lists.
  if (trimmed(line).starts_with('#') || trimmed(line).starts_with('-')) return std::nullopt;
  Cells cells;
  for (const char delimiter : {',', ';', '\t'}) {
    if (!cells.split(line, delimiter)) continue;
    CallHeader header{delimiter};
    for (size_t index = 0; index < cells.size(); ++index) header.names.emplace_back(cells[index]);
    const auto is_there = [&](std::string_view name) {
      return std::ranges::count(header.names, plain_name(name), plain_name) > 0;
    };
    if (std::ranges::any_of(columns, [&](const auto& set) { return std::ranges::all_of(set, is_there); }))
      return header;
  }
  return std::nullopt;
}

// None for a row without values.
std::optional<CallFields> fields_in(std::string_view line, const CallHeader& header) {
  Cells cells;
  if (!cells.split(line, header.delimiter)) throw InputError("a quote is not closed");
  // A spreadsheet's #N/A or #VALUE! starts no comment.
  const bool is_comment = cells[0].starts_with('#') && !is_nothing(cells[0]) && !cells[0].ends_with('!');
  if (cells.size() == 0 || is_comment) return std::nullopt;
  if (cells.size() > header.names.size()) {
    throw InputError(
        fmt::format("the row has {} cells, and the header {}", cells.size(), header.names.size()));
  }
  CallFields fields;
  for (size_t index = 0; index < header.names.size(); ++index) {
    if (!header.names[index].empty()) fields.set(header.names[index], cells[index]);
  }
  return fields;
}

// A list of problems may quote a log in a comment. Other programs' prefixes may have a # of their own.
size_t find_outside_comment(std::string_view line, std::string_view text) {
  const size_t found = line.find(text);
  const std::string_view before = trimmed(line.substr(0, found));
  const bool is_comment =
      before.starts_with('#') || (before.find(" -") < before.find('#') && before.find('#') < before.size());
  return is_comment ? std::string_view::npos : found;
}

}  // namespace

void CallFields::set(std::string_view name, std::string_view value) {
  const auto entry = fields_.try_emplace(plain_name(name), std::string(name), std::string(value)).first;
  if (entry->second.value != value) throw InputError(fmt::format("{} is given twice", excerpt(name)));
}

bool CallFields::has(std::string_view name) const { return fields_.contains(plain_name(name)); }

std::string_view CallFields::text(std::string_view name, std::optional<std::string_view> if_absent) const {
  const auto found = fields_.find(plain_name(name));
  if (found == fields_.end() && if_absent) return *if_absent;
  if (found == fields_.end() || found->second.value.empty())
    throw InputError(fmt::format("{} is missing", name));
  return found->second.value;
}

int64_t CallFields::size(std::string_view name, std::optional<std::string_view> if_absent) const {
  const std::string_view value = text(name, if_absent);
  const auto number = to_integer(as_whole_number(value));
  if (number && *number >= 0 && *number <= kLargestSize) return *number;
  throw InputError(
      fmt::format("{} must be a whole number up to {}, not {}", name, kLargestSize, excerpt(value)));
}

bool CallFields::is_set(std::string_view name) const {
  const std::string_view value = text(name, "false");
  if (const auto result = to_boolean(as_whole_number(value))) return *result;
  throw InputError(fmt::format("{} must be true or false, not {}", name, excerpt(value)));
}

bool has_header(const Input& input, HeaderColumns columns) {
  LineReader lines(input);
  while (const auto line = lines.next()) {
    if (header_in(*line, columns)) return true;
    if (lines.line_number() > kMostLinesAboveHeader) break;
  }
  return false;
}

void for_each_row(const Input& input, HeaderColumns columns,
                  const std::function<void(int64_t, const CallFields&)>& visit) {
  LineReader lines(input);
  std::optional<CallHeader> header;
  while (const auto line = lines.next()) {
    std::optional<CallFields> fields;
    try {
      if (auto next = header_in(*line, columns)) {
        header = std::move(next);
      } else if (header) {
        fields = fields_in(*line, *header);
      }
    } catch (const InputError& error) {
      throw InputError(lines.located(error.what()));
    }
    if (fields) visit(lines.line_number(), *fields);
  }
}

bool has_line_with(const Input& input, std::initializer_list<std::string_view> all_of) {
  LineReader lines(input);
  while (const auto line = lines.next()) {
    const auto is_there = [&](std::string_view text) {
      return find_outside_comment(*line, text) != std::string_view::npos;
    };
    if (std::ranges::all_of(all_of, is_there)) return true;
  }
  return false;
}

void for_each_logged_call(const Input& input, std::initializer_list<std::string_view> marks,
                          const std::function<void(int64_t, int64_t, std::string_view)>& visit) {
  // A log has millions of lines and few distinct ones, so each is parsed once.
  std::unordered_map<std::string, int64_t> counts;
  std::vector<std::pair<int64_t, const std::string*>> firsts;
  LineReader lines(input);
  while (const auto line = lines.next()) {
    size_t start = std::string_view::npos;
    for (const std::string_view mark : marks) start = std::min(start, find_outside_comment(*line, mark));
    if (start == std::string_view::npos) continue;
    const auto [entry, is_new] = counts.try_emplace(std::string(line->substr(start)));
    if (is_new) firsts.emplace_back(lines.line_number(), &entry->first);
    ++entry->second;
  }
  for (const auto& [line, text] : firsts) visit(line, counts.at(*text), *text);
}

DataType torch_type(std::string_view name) {
  using enum DataType;
  constexpr auto kTypes =
      std::to_array<std::pair<std::string_view, DataType>>({{"float", f32},
                                                            {"float32", f32},
                                                            {"half", f16},
                                                            {"float16", f16},
                                                            {"bfloat16", bf16},
                                                            {"int8", i8},
                                                            {"float8_e4m3fn", e4m3},
                                                            {"float8_e5m2", e5m2},
                                                            {"float8_e4m3fnuz", e4m3fnuz},
                                                            {"float8_e5m2fnuz", e5m2fnuz}});
  const size_t prefix = name.find_last_of(".:");
  const std::string_view bare = prefix == std::string_view::npos ? name : name.substr(prefix + 1);
  for (const auto& [known, type] : kTypes) {
    if (same_letters(bare, known)) return type;
  }
  throw NotTaken("the type " + excerpt(name));
}

}  // namespace tiletune
