#pragma once

#include <algorithm>
#include <string_view>
#include <vector>

#include "base/text.hpp"

// Names as C++ spells them.
namespace tiletune::user {

constexpr bool is_identifier_letter(char c) {
  return c == '_' || is_digit(c) || (lower_case(c) >= 'a' && lower_case(c) <= 'z');
}

constexpr bool is_c_identifier(std::string_view text) {
  return !text.empty() && !is_digit(text[0]) && std::ranges::all_of(text, is_identifier_letter);
}

// The results are parts of `text`.
inline std::vector<std::string_view> identifiers_in(std::string_view text) {
  std::vector<std::string_view> all;
  while (!text.empty()) {
    const size_t length = std::ranges::find_if_not(text, is_identifier_letter) - text.begin();
    if (is_c_identifier(text.substr(0, length))) all.push_back(text.substr(0, length));
    text.remove_prefix(std::max<size_t>(length, 1));
  }
  return all;
}

// The "<T, BLOCK>" of "norm<T, BLOCK>".
constexpr std::string_view template_arguments(std::string_view kernel) {
  return kernel.substr(std::min(kernel.find('<'), kernel.size()));
}

}  // namespace tiletune::user
