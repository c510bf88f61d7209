#pragma once

#include <initializer_list>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "kernels/space/family.hpp"

namespace tiletune {

// The built-in kernels of one operation, as far as pure functions know them.
struct OperationSpace {
  Op op;
  std::string_view prefix;  // Of its perfconfigs: "" or "attn:".
  // The fields that all families share in a v1 string, after the family's number. This never changes, and is
  // empty for an operation that is newer than v1.
  std::vector<std::string_view> v1_fields;
  // Later families are faster where they apply, so they supply the default.
  std::vector<KernelFamily> families;
  // The reason why none of the families takes the problem, if none does.
  std::optional<std::string> (*why_declined)(const Problem&) = nullptr;

  const KernelFamily* find_family(int number) const;
};

// Those of kernels/operations.hpp, and any that were added.
std::span<const OperationSpace* const> operation_spaces();
// Null for an operation without built-in kernels.
const OperationSpace* find_operation_space(Op op);

// For a program that links tiletune with kernels of its own. Call it before any thread starts.
void add_operation_space(const OperationSpace& space);

// The revisions of those that run on the target, such as "2.3". Among v1's families a repeated last number is
// written once, so "2.2" is "2", as stored results have it. A newer family is written with its name, as in
// "2.cdna1", so that no later combination can repeat an earlier one's text.
std::string joint_revision(std::span<const KernelFamily> families, const Target& target);

// Kernels index one dimension with 32 bits, and need room to round it up to a tile.
std::optional<std::string> why_too_long(std::initializer_list<int64_t> sizes);

}  // namespace tiletune
