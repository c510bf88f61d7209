#include "client/cli/table.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace tiletune {

std::string printable(std::string_view text) {
  std::string shown;
  for (size_t index = 0; index < text.size(); ++index) {
    const auto byte = static_cast<unsigned char>(text[index]);
    // U+0080 to U+009F are control characters too.
    const bool is_wide_control =
        byte == 0xc2 && index + 1 < text.size() && static_cast<unsigned char>(text[index + 1]) < 0xa0;
    index += is_wide_control ? 1 : 0;
    shown += byte < ' ' || byte == 0x7f || is_wide_control ? ' ' : text[index];
  }
  return shown;
}

void warn(const std::string& message) { fmt::print(stderr, "tiletune: {}\n", printable(message)); }

std::string format_table(const std::vector<std::vector<std::string>>& rows) {
  std::vector<size_t> widths;
  for (const auto& row : rows) {
    widths.resize(std::max(widths.size(), row.size()));
    for (size_t column = 0; column < row.size(); ++column)
      widths[column] = std::max(widths[column], row[column].size());
  }
  std::string text;
  for (const auto& row : rows) {
    std::string line;
    for (size_t column = 0; column < row.size(); ++column)
      line += fmt::format("{:{}}", printable(row[column]), widths[column] + 2);
    text += line.substr(0, line.find_last_not_of(' ') + 1) + "\n";
  }
  return text;
}

std::string format_duration(double nanoseconds) {
  double value = nanoseconds;
  for (const std::string_view unit : {"ns", "us", "ms"}) {
    if (value < 999.5)
      return fmt::format("{:.{}f} {}", value, value < 9.995 ? 2 : (value < 99.95 ? 1 : 0), unit);
    value /= 1000;
  }
  return fmt::format("{:.2f} s", value);
}

}  // namespace tiletune
