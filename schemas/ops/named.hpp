#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "schemas/problem.hpp"

// Problems of a user's own kernel, such as `-op rmsnorm -t bf16 -rows 4096 -width 8192`. Each name is an
// operation of its own. Read one with `problem.as<NamedProblem>()` if `is_named(op_of(problem))`.
namespace tiletune {

inline constexpr size_t kLongestNamedKey = 64;  // Also of an operation's name.
inline constexpr size_t kLongestNamedValue = 128;
inline constexpr size_t kMostNamedFlags = 64;

// Values by their keys, which have no dash. Both are as the user wrote them.
using NamedFlags = std::map<std::string, std::string, std::less<>>;

class NamedProblem {
 public:
  // Throws InputError for a name, key or value that is not allowed.
  NamedProblem(std::string_view name, NamedFlags flags);

  Op op() const { return op_; }
  const NamedFlags& flags() const { return flags_; }
  std::optional<std::string_view> value(std::string_view key) const;
  // None if the flag is missing or is a label.
  std::optional<int64_t> size(std::string_view key) const;

  auto operator<=>(const NamedProblem&) const = default;

 private:
  Op op_;
  NamedFlags flags_;
};

// Whether the text can be a key or an operation's name.
bool is_identifier(std::string_view text);

// Throws InputError for a name that is not allowed, such as a built-in operation's.
Op named_op(std::string_view name);

// Whether the line has `-op` before any comment.
bool is_named_line(std::string_view line);
NamedProblem parse_named_line(std::string_view line);

// The type under which problems with this value of `-t` are listed and ranked.
DataType named_type(std::string_view value);

}  // namespace tiletune
