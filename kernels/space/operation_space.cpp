#include "kernels/space/operation_space.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <limits>

#include "kernels/operations.hpp"

namespace tiletune {
namespace {

template <class... Kernels>
std::vector<const OperationSpace*> spaces_of(TypeList<Kernels...> /*operations*/) {
  return {&Kernels::space()...};
}

std::vector<const OperationSpace*>& space_list() {
  static std::vector<const OperationSpace*> list = spaces_of(BuiltinOperations());
  return list;
}

}  // namespace

std::span<const OperationSpace* const> operation_spaces() { return space_list(); }

const OperationSpace* find_operation_space(Op op) {
  const auto found = std::ranges::find(space_list(), op, &OperationSpace::op);
  return found != space_list().end() ? *found : nullptr;
}

const KernelFamily* OperationSpace::find_family(int number) const {
  const auto found = std::ranges::find(families, number, &KernelFamily::number);
  return found != families.end() ? &*found : nullptr;
}

void add_operation_space(const OperationSpace& space) { space_list().push_back(&space); }

std::string joint_revision(std::span<const KernelFamily> families, const Target& target) {
  std::vector<std::string> parts;
  for (const KernelFamily& family : families) {
    if (family.is_in_v1 && family.runs_on(target)) parts.push_back(std::to_string(family.revision(target)));
  }
  while (parts.size() > 1 && parts.back() == parts.rbegin()[1]) parts.pop_back();
  for (const KernelFamily& family : families) {
    if (!family.is_in_v1 && family.runs_on(target))
      parts.push_back(fmt::format("{}{}", family.name, family.revision(target)));
  }
  return fmt::format("{}", fmt::join(parts, "."));
}

std::optional<std::string> why_too_long(std::initializer_list<int64_t> sizes) {
  constexpr int64_t kLongestDimension = std::numeric_limits<int32_t>::max() - 65535;
  if (std::max(sizes) <= kLongestDimension) return std::nullopt;
  return fmt::format("the built-in kernels take sizes up to {}, not {}", kLongestDimension, std::max(sizes));
}

}  // namespace tiletune
