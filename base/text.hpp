#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace tiletune {

// ASCII helpers for the parsers. None depends on the locale.

constexpr bool is_blank(char c) { return c == ' ' || (c >= '\t' && c <= '\r'); }
constexpr bool is_digit(char c) { return c >= '0' && c <= '9'; }
constexpr char lower_case(char c) { return c >= 'A' && c <= 'Z' ? static_cast<char>(c - 'A' + 'a') : c; }

constexpr std::string_view trimmed(std::string_view text) {
  while (!text.empty() && is_blank(text.front())) text.remove_prefix(1);
  while (!text.empty() && is_blank(text.back())) text.remove_suffix(1);
  return text;
}

std::string lower_case(std::string_view text);
std::string upper_case(std::string_view text);
bool same_letters(std::string_view left, std::string_view right);

// Every part, empty ones included.
std::vector<std::string_view> split(std::string_view text, char separator);
std::vector<std::string_view> split_words(std::string_view text);

// "a, b or c".
std::string joined_with_or(const std::vector<std::string_view>& words);

// The whole text as a number, with blanks allowed around it.
std::optional<int64_t> to_integer(std::string_view text);
// The whole text as a number, with no blanks around it. It may be infinite or NaN.
std::optional<double> to_real(std::string_view text);
// true, false, 1 or 0, in any letter case.
std::optional<bool> to_boolean(std::string_view text);

// Users' text in quotes, for a message: shortened, with control and non-ASCII bytes as \xNN.
std::string excerpt(std::string_view text);

}  // namespace tiletune
