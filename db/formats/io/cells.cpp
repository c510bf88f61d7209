#include "db/formats/io/cells.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "base/error.hpp"
#include "base/text.hpp"

namespace tiletune {
namespace {

// Apostrophes are passed over, so a text that starts with its own gets one more, and reads back whole.
bool starts_like_formula(std::string_view text) {
  const size_t start = text.find_first_not_of("' \t\r\n");
  return start != std::string_view::npos &&
         std::string_view("=+-@").find(text[start]) != std::string_view::npos;
}

}  // namespace

bool Cells::split(std::string_view line, char delimiter) {
  cells_.clear();
  unquoted_.clear();
  unquoted_.reserve(line.size());  // Never reallocate: the cells point into it.
  while (true) {
    size_t end = line.find(delimiter);
    const std::string_view cell = trimmed(line.substr(0, end));
    if (cell.starts_with('"')) {
      line.remove_prefix(cell.data() - line.data() + 1);
      const auto quoted_end = add_quoted(line, delimiter);
      if (!quoted_end) return false;
      end = *quoted_end;
    } else {
      cells_.push_back(cell);
    }
    if (end == std::string_view::npos) break;
    line.remove_prefix(end + 1);
  }
  for (std::string_view& cell : cells_) {
    if (cell.starts_with('\'') && starts_like_formula(cell)) cell.remove_prefix(1);
  }
  size_with_empty_ = cells_.size();
  while (!cells_.empty() && cells_.back().empty()) cells_.pop_back();
  return true;
}

// `rest` follows the opening quote. Returns where the cell's delimiter is.
std::optional<size_t> Cells::add_quoted(std::string_view rest, char delimiter) {
  const size_t start = unquoted_.size();
  for (size_t at = 0; at < rest.size(); ++at) {
    const bool is_doubled_quote = rest.substr(at).starts_with("\"\"");
    if (is_doubled_quote) ++at;
    if (is_doubled_quote || rest[at] != '"') {
      unquoted_ += rest[at];
      continue;
    }
    const size_t end = rest.find(delimiter, at + 1);
    if (!trimmed(rest.substr(0, end).substr(at + 1)).empty()) return std::nullopt;
    cells_.push_back(trimmed(std::string_view(unquoted_).substr(start)));
    return end;
  }
  return std::nullopt;
}

bool is_nothing(std::string_view cell) {
  if (cell.empty()) return true;
  return !is_digit(cell[0]) &&
         std::ranges::any_of(std::array{"nan", "-nan", "n/a", "#n/a", "na", "none", "null"},
                             [&](std::string_view word) { return same_letters(cell, word); });
}

std::string as_whole_number(std::string_view cell) {
  if (cell.ends_with(",0") && to_integer(cell.substr(0, cell.size() - 2))) cell.remove_suffix(2);
  // "1.000" is left alone, since its dot may be a thousands separator.
  if (!cell.ends_with(".0") && !cell.ends_with(".00") && cell.find('+') == std::string_view::npos)
    return std::string(cell);
  const auto value = to_real(cell);
  return value && *value == std::trunc(*value) ? fmt::format("{:.0f}", *value) : std::string(cell);
}

std::optional<double> parse_number(std::string_view column, std::string_view cell, char delimiter) {
  if (is_nothing(cell)) return std::nullopt;
  std::string_view text = cell;
  std::string with_point;
  if (const size_t comma = cell.find(','); comma != std::string_view::npos) {
    // Semicolon-separated files use decimal commas. In others, the comma may be a thousands separator.
    if (delimiter != ';' && cell.size() - comma == 4 && comma <= 3 && cell[0] != '0') {
      throw InputError(
          fmt::format("{} is {}, whose comma may be a decimal point or not", column, excerpt(cell)));
    }
    text = with_point.assign(cell).replace(comma, 1, ".");
  }
  const auto value = to_real(text);
  if (!value) throw InputError(fmt::format("{} is {}, which is not a number", column, excerpt(cell)));
  return std::isfinite(*value) ? value : std::nullopt;
}

std::string as_cell(std::string_view text) {
  const bool is_negative_number = text.starts_with('-') && to_integer(text);
  const std::string mark = starts_like_formula(text) && !is_negative_number ? "'" : "";
  if (text.find_first_of("\"\t\r\n") == std::string_view::npos) return mark + std::string(text);
  std::string cell = '"' + mark;
  for (const char c : text) {
    if (c == '"') cell += '"';
    cell += c == '\r' || c == '\n' ? ' ' : c;
  }
  return cell + '"';
}

}  // namespace tiletune
