#include "db/formats/rocmlir/earlier_rows.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/text.hpp"
#include "schemas/perfconfig.hpp"

namespace tiletune {
namespace {

bool has_fewer_fields(const PerfconfigSyntax& config, const PerfconfigSyntax& earlier) {
  return config.prefix == earlier.prefix && config.version == earlier.version &&
         config.count() < earlier.count();
}

}  // namespace

void EarlierRows::add(const Cells& cells, const TableHeader& header) {
  const size_t count = cells.size_with_empty();
  fewest_cells_ = std::min(count, fewest_cells_.value_or(count));
  last_cell_ = cells[count - 1];
  if (const std::string_view speed = cells[header.speed]; !is_nothing(speed))
    ++(to_integer(speed) ? whole_speeds_ : decimal_speeds_);
}

std::optional<std::string> EarlierRows::sign_of_cut(const Cells& cells, const TableHeader& header) const {
  const size_t count = cells.size_with_empty();
  // Spreadsheets add empty cells to each row, and editors trim them.
  const size_t usual = header.is_guessed ? fewest_cells_.value_or(0)
                                         : std::min(header.width, fewest_cells_.value_or(header.width));
  if (count < usual) return fmt::format("the row has {} cells of {}", count, usual);

  const size_t column = count - 1;
  const std::string_view cell = cells[column];
  if (is_nothing(cell)) return std::nullopt;
  if (column == header.perfconfig && has_fewer_fields(PerfconfigSyntax(cell), PerfconfigSyntax(last_cell_)))
    return "the perfconfig has fewer fields than the one above";
  // rocMLIR writes every speed with decimals.
  const bool lacks_decimals = to_integer(cell) || cell.ends_with('.');
  if (column == header.speed && lacks_decimals && decimal_speeds_ > 1 && whole_speeds_ == 0)
    return "the speed has no decimals, unlike all others";
  const bool is_label = column == header.kernels || column == header.build || column == header.device_name ||
                        column == header.method;
  if (is_label && cell.size() < last_cell_.size() && last_cell_.starts_with(cell))
    return fmt::format("{} is only the start of {} above it", excerpt(cell), excerpt(last_cell_));
  return std::nullopt;
}

}  // namespace tiletune
