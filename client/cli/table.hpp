#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace tiletune {

// Replaces control characters with spaces. Text from runners and files could otherwise control the terminal.
std::string printable(std::string_view text);

// Prints a line of the program's on standard error, made printable.
void warn(const std::string& message);

// Aligned columns, a line for each row.
std::string format_table(const std::vector<std::vector<std::string>>& rows);

// "8.12 us", "1.50 ms".
std::string format_duration(double nanoseconds);

}  // namespace tiletune
