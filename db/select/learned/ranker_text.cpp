#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <iterator>

#include "base/text.hpp"
#include "db/select/learned/ranker.hpp"

namespace tiletune {
namespace {

using NameLine = std::pair<std::string_view, std::vector<std::string> InputNames::*>;
constexpr auto kNameLines = std::to_array<NameLine>({{"input_keys", &InputNames::keys},
                                                     {"input_sizes", &InputNames::sizes},
                                                     {"input_fields", &InputNames::fields},
                                                     {"input_extents", &InputNames::extents},
                                                     {"input_tiled", &InputNames::tiled}});

// Names from a runner may contain tabs or newlines, which would break the format.
std::string one_cell(std::string text) {
  for (char& c : text) c = is_blank(c) ? ' ' : c;
  return text;
}

std::string line_of_names(std::string_view kind, const std::vector<std::string>& names) {
  if (names.empty()) return "";
  std::string line(kind);
  for (const std::string& name : names) line += '\t' + one_cell(name);
  return line + '\n';
}

int count_of(std::string_view cell) {
  const auto count = to_integer(cell);
  if (!count || *count < 0 || *count > kLargestSize) throw InputError(excerpt(cell) + " is not a count");
  return static_cast<int>(*count);
}

void read_header_line(const std::vector<std::string_view>& cells, Ranker& ranker) {
  const std::string_view kind = cells[0];
  if (kind == "series" && cells.size() == 10) {
    const DeviceKey device{std::string(cells[3]), count_of(cells[4]), count_of(cells[5]),
                           std::string(cells[6])};
    ranker.setup = {std::string(cells[1]), std::string(cells[2]), device, std::string(cells[7])};
    ranker.op = parse_op(cells[8]);
    ranker.types = parse_type_group(cells[9]);
  } else if (kind == "hashes" && cells.size() == 3) {
    ranker.snapshot_hash = cells[1];
    ranker.model_hash = cells[2];
  } else if (kind == "fields") {
    ranker.fields.assign(cells.begin() + 1, cells.end());
  } else if (const auto* line = std::ranges::find(kNameLines, kind, &NameLine::first);
             line != kNameLines.end()) {
    (ranker.inputs.*line->second).assign(cells.begin() + 1, cells.end());
  } else {
    throw InputError(excerpt(kind) + " is unknown, or has the wrong number of cells");
  }
}

// Returns false for a line of the header.
bool read_body_line(const std::vector<std::string_view>& cells, Ranker& ranker) {
  if (cells[0] == "tree" && cells.size() == 2) {
    ranker.forest.push_back(parse_tree(cells[1]));
  } else if ((cells[0] == "list" || cells[0] == "candidate") && cells.size() == 3) {
    ranker.configs.push_back({std::string(cells[1]), parse_type_group(cells[2])});
    if (cells[0] == "list") ranker.list_size = ranker.configs.size();
  } else if (cells[0] == "winner" && cells.size() == 4) {
    RankerWinner& winner =
        ranker.winners.emplace_back(RankerWinner{std::string(cells[1]), std::string(cells[2])});
    std::from_chars(cells[3].data(), cells[3].data() + cells[3].size(), winner.nanoseconds);
  } else if (cells[0] == "wrong" && cells.size() == 2) {
    ranker.wrong.emplace_back(cells[1]);
  } else if (cells[0] == "timed" && cells.size() == 2) {
    for (RankerConfig& config : ranker.configs) config.is_timed_everywhere |= config.text == cells[1];
  } else if (cells[0] == "untimed" && cells.size() == 2) {
    ranker.untimed.emplace_back(cells[1]);
  } else if (cells[0] == "plain" && cells.size() == 2) {
    ranker.plain_list.emplace_back(cells[1]);
  } else {
    return false;
  }
  return true;
}

std::string title() { return fmt::format("# tiletune ranker v{}", kRankerFormat); }

}  // namespace

std::string to_string(const TypeGroup& types) {
  std::string text;
  for (const DataType type : types) text.append(text.empty() ? "" : "+").append(to_string(type));
  return text;
}

TypeGroup parse_type_group(std::string_view text) {
  TypeGroup types;
  for (const auto name : split(text, '+'))
    types.push_back(name == to_string(DataType::other) ? DataType::other : parse_data_type(name));
  return types;
}

std::string ranker_text(const Ranker& ranker) {
  const Setup& setup = ranker.setup;
  std::string text = fmt::format("{}\nseries\t{}\t{}\t{}\t{}\t{}\t{}\t{}\t{}\t{}\n", title(),
                                 one_cell(setup.kernels), one_cell(setup.build), one_cell(setup.device.arch),
                                 setup.device.cus, setup.device.chiplets, one_cell(setup.device.name),
                                 one_cell(setup.method), to_string(ranker.op), to_string(ranker.types));
  const auto out = std::back_inserter(text);
  if (!ranker.snapshot_hash.empty())
    fmt::format_to(out, "hashes\t{}\t{}\n", ranker.snapshot_hash, ranker.model_hash);
  text += line_of_names("fields", ranker.fields);
  for (const auto& [kind, names] : kNameLines) text += line_of_names(kind, ranker.inputs.*names);
  for (size_t index = 0; index < ranker.configs.size(); ++index) {
    const RankerConfig& config = ranker.configs[index];
    fmt::format_to(out, "{}\t{}\t{}\n", index < ranker.list_size ? "list" : "candidate", config.text,
                   to_string(config.measured_types));
  }
  for (const RankerConfig& config : ranker.configs) {
    if (config.is_timed_everywhere) fmt::format_to(out, "timed\t{}\n", config.text);
  }
  for (const std::string& perfconfig : ranker.untimed) fmt::format_to(out, "untimed\t{}\n", perfconfig);
  for (const std::string& perfconfig : ranker.plain_list) fmt::format_to(out, "plain\t{}\n", perfconfig);
  for (const RankerWinner& winner : ranker.winners) {
    fmt::format_to(out, "winner\t{}\t{}\t{:.7g}\n", winner.problem, winner.perfconfig, winner.nanoseconds);
  }
  for (const std::string& perfconfig : ranker.wrong) fmt::format_to(out, "wrong\t{}\n", perfconfig);
  for (const Tree& tree : ranker.forest) text.append("tree\t").append(tree_text(tree)).push_back('\n');
  return text;
}

Ranker parse_ranker(std::string_view text, RankerPart part) {
  Ranker ranker;
  for (int number = 1; !text.empty(); ++number) {
    const std::string_view line = text.substr(0, text.find('\n'));
    text.remove_prefix(std::min(line.size() + 1, text.size()));
    try {
      if (number == 1 && trimmed(line) != title())
        throw InputError(fmt::format("expected '{}', not {}", title(), excerpt(line)));
      if (number == 1 || trimmed(line).empty()) continue;
      const auto cells = split(trimmed(line), '\t');
      if (!read_body_line(cells, ranker)) read_header_line(cells, ranker);
    } catch (const InputError& error) {
      throw InputError(fmt::format("{}: {}", number, error.what()));
    }
    if (part == RankerPart::header && !ranker.types.empty()) break;
  }
  if (ranker.types.empty()) throw InputError("1: there is no series line");
  return ranker;
}

}  // namespace tiletune
