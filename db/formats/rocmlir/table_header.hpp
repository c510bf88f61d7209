#pragma once

#include <limits>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "db/formats/io/cells.hpp"
#include "db/formats/result_reader.hpp"

namespace tiletune {

enum class TableKind { winners, debug };

// Which column holds what, in a winners file or a .debug file.
struct TableHeader {
  static constexpr size_t kAbsent = std::numeric_limits<size_t>::max();

  TableKind kind = TableKind::winners;
  bool is_guessed = false;  // From one row, and for that row alone.
  char delimiter = '\t';
  size_t width = 0;
  size_t arch = kAbsent;
  size_t cus = kAbsent;
  size_t chiplets = kAbsent;
  size_t vector = kAbsent;
  size_t perfconfig = kAbsent;
  size_t priority = kAbsent;
  size_t speed = kAbsent;
  bool speed_is_time = false;  // It is in nanoseconds, and not in TFLOP/s. Named problems need that.
  // Extra columns that tiletune adds to rocMLIR's.
  size_t kernels = kAbsent;
  size_t build = kAbsent;
  size_t device_name = kAbsent;
  size_t method = kAbsent;
  size_t status = kAbsent;

  Op op;                                // Of a .debug file.
  std::vector<size_t> problem_columns;  // One for each of debug_columns(op).

  struct UnknownColumn {
    size_t index = 0;
    std::string name;
  };
  std::vector<UnknownColumn> unknown_columns;
};

// Returns nullopt if the line is not a header. Throws InputError for a missing or duplicate column.
std::optional<TableHeader> parse_header(std::string_view line);

// The columns of a winners row with no header above it, as rocMLIR's benchmark script guesses them.
std::optional<TableHeader> guess_header(std::string_view line);

}  // namespace tiletune
