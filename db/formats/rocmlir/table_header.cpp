#include "db/formats/rocmlir/table_header.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "base/text.hpp"
#include "db/formats/rocmlir/debug_columns.hpp"
#include "db/formats/rocmlir/problem_key.hpp"
#include "schemas/ops/attention.hpp"
#include "schemas/ops/carried.hpp"
#include "schemas/ops/gemm.hpp"
#include "schemas/ops/gemm_gemm.hpp"

namespace tiletune {
namespace {

constexpr std::string_view kDelimiters = "\t;,";

// Normalizes a column name such as "# arch" or "Data Type": lower case, without '#', spaces or underscores.
std::string name_of(std::string_view cell) {
  std::string name = lower_case(cell);
  std::erase_if(name, [](char c) { return c == '#' || c == ' ' || c == '_'; });
  return name;
}

bool is_named(std::string_view cell, std::string_view name) {
  return same_letters(name_of(cell.substr(0, cell.find('('))), name);
}

size_t find_column(const Cells& cells, std::initializer_list<std::string_view> names) {
  size_t found = TableHeader::kAbsent;
  for (size_t index = 0; index < cells.size(); ++index) {
    for (const std::string_view name : names) {
      if (!is_named(cells[index], name)) continue;
      if (found != TableHeader::kAbsent) throw InputError(fmt::format("the header has {} twice", name));
      found = index;
    }
  }
  return found;
}

void find_problem_columns(const Cells& cells, TableHeader& header) {
  const auto has = [&](std::string_view name) { return find_column(cells, {name}) != TableHeader::kAbsent; };
  header.kind = TableKind::debug;
  if (has("SeqLenQ")) {
    header.op = attention_op();
  } else if (has("H")) {
    header.op = has("O") ? conv_gemm_op() : conv_op();
  } else {
    header.op = has("O") ? gemm_gemm_op() : gemm_op();
  }
  for (const std::string_view name : {"DataType", "TFlops"}) {
    if (!has(name)) throw InputError(fmt::format("the header has no {} column, and no testVector", name));
  }
  for (const DebugColumn& column : debug_columns(header.op)) {
    header.problem_columns.push_back(column.name == "Group" ? find_column(cells, {"Group", "G"})
                                                            : find_column(cells, {column.name}));
  }
}

// Whether the column is known to be no part of a problem. It then describes a run, or numbers the rows.
bool is_incidental(std::string_view cell) {
  constexpr std::array kNames{
      "LDSBankConflict", "MeasurementsMs",   "Stats",       "Status",   "PerfPriority",
      "CurrentSeqLen",   "LastValidKVIndex", "tuningSpace", "commitId", "timestamp",
      "durationSec",     "elapsedSeconds",   "index",       ""};
  return name_of(cell).starts_with("unnamed:") ||
         std::ranges::any_of(kNames, [&](std::string_view name) { return is_named(cell, name); });
}

void find_unknown_columns(const Cells& cells, TableHeader& header) {
  std::vector<size_t> known = header.problem_columns;
  known.insert(known.end(),
               {header.arch, header.cus, header.chiplets, header.vector, header.perfconfig, header.speed,
                header.kernels, header.build, header.device_name, header.method, header.status});
  for (size_t index = 0; index < cells.size(); ++index) {
    if (std::ranges::count(known, index) == 0 && !is_incidental(cells[index]))
      header.unknown_columns.push_back({index, std::string(cells[index])});
  }
}

bool looks_like_vector(std::string_view cell) {
  return cell.find(" -") != std::string_view::npos || cell.ends_with(".mlir");
}

}  // namespace

std::optional<TableHeader> parse_header(std::string_view line) {
  if (lower_case(line).find("config") == std::string::npos) return std::nullopt;
  Cells cells;
  for (const char delimiter : kDelimiters) {
    if (!cells.split(line, delimiter) || cells.size() < 3) continue;
    TableHeader header{.delimiter = delimiter,
                       .width = cells.size(),
                       .arch = find_column(cells, {"arch", "Chip"}),
                       .perfconfig = find_column(cells, {"PerfConfig"})};
    if (header.perfconfig == TableHeader::kAbsent) continue;
    header.vector = find_column(cells, {"testVector"});
    header.speed = find_column(cells, {"TFlops"});
    if (header.arch == TableHeader::kAbsent) {
      if (line.starts_with('#') ||
          (header.vector == TableHeader::kAbsent && header.speed == TableHeader::kAbsent))
        continue;
      throw InputError("the header has no arch or Chip column");
    }
    if (header.speed == TableHeader::kAbsent && header.vector != TableHeader::kAbsent) {
      header.speed = find_column(cells, {"nanoseconds"});
      header.speed_is_time = header.speed != TableHeader::kAbsent;
    }
    header.cus = find_column(cells, {"numCU", "numCUs"});
    header.chiplets = find_column(cells, {"numChiplets"});
    header.priority = find_column(cells, {"PerfPriority"});
    header.kernels = find_column(cells, {"kernels"});
    header.build = find_column(cells, {"build"});
    header.device_name = find_column(cells, {"deviceName"});
    header.method = find_column(cells, {"timingMethod"});
    header.status = find_column(cells, {"tuningStatus"});
    if (header.vector == TableHeader::kAbsent) find_problem_columns(cells, header);
    find_unknown_columns(cells, header);
    return header;
  }
  return std::nullopt;
}

std::optional<TableHeader> guess_header(std::string_view line) {
  Cells cells;
  for (const char delimiter : kDelimiters) {
    if (!cells.split(line, delimiter) || !is_target_name(cells[0])) continue;
    size_t vector = 1;
    while (vector < 3 && !looks_like_vector(cells[vector])) ++vector;
    if (!looks_like_vector(cells[vector]) || cells.size() < vector + 2) continue;
    // In a comma-separated row, an unquoted perfconfig would be split across several columns.
    if (delimiter == ',' && cells[vector + 1].find(',') == std::string_view::npos &&
        !is_nothing(cells[vector + 1]))
      continue;
    return TableHeader{.is_guessed = true,
                       .delimiter = delimiter,
                       .width = cells.size(),
                       .arch = 0,
                       .cus = vector > 1 ? 1 : TableHeader::kAbsent,
                       .chiplets = vector > 2 ? 2 : TableHeader::kAbsent,
                       .vector = vector,
                       .perfconfig = vector + 1,
                       .speed = vector + 2};
  }
  return std::nullopt;
}

}  // namespace tiletune
