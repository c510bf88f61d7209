#include "kernels/user/buffer.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <cmath>

namespace tiletune::user {
namespace {

constexpr int64_t kBufferAlignment = 1024;

KernelSource fill_source() { return compose_source("fill_buffer", "", {"kernels/user/fill.hip"}); }
KernelSource check_source() { return compose_source("check_buffer", "", {"kernels/user/check.hip"}); }

// NaN in a float. Integers have none, and -1 is too often their right result.
uint8_t poison_for(const ElementType& type) {
  constexpr uint8_t kUnlikelyInteger = 0xa5;
  if (!type.is_float()) return kUnlikelyInteger;
  return type.name.ends_with("fnuz") ? small_float::E4m3Fnuz::kNan : verify::kPoison;
}

}  // namespace

std::vector<KernelSource> buffer_tool_sources() { return {fill_source(), check_source()}; }

Buffer::Buffer(Workspace& workspace, const BufferPlan& plan, int copies)
    : workspace_(workspace),
      plan_(plan),
      copies_(copies),
      stride_(round_up(plan.bytes() + static_cast<int64_t>(kGuardBytes), kBufferAlignment)),
      fill_(workspace.device().kernel(fill_source()).function),
      check_(workspace.device().kernel(check_source()).function),
      memory_(workspace.device(), kGuardBytes + copies * stride_),
      expected_(workspace.device(), plan.argument->is_compared() ? plan.bytes() : 0) {}

void Buffer::initialize() const {
  workspace_.device().fill(memory_.data(), poison_for(*plan_.type), memory_.size(), workspace_.stream());
  fill();
}

void Buffer::fill() const {
  Device& device = workspace_.device();
  if (argument().role == Role::out)
    return device.fill(data(0), poison_for(*plan_.type), plan_.bytes(), workspace_.stream());
  const elements::Format& format = plan_.type->format;
  device.launch(
      fill_,
      {.grid_x = static_cast<unsigned>(workspace_.blocks_for(plan_.count)), .threads = verify::kThreads},
      elements::FillParams{data(0), format, plan_.count, copies_, stride_ / format.bytes, plan_.pattern},
      workspace_.stream());
}

verify::Findings Buffer::check(const void* expected) const {
  return workspace_.inspect(check_, plan_.count,
                            elements::CheckParams{data(0), plan_.type->format, plan_.count, expected,
                                                  plan_.pattern, plan_.relative, plan_.absolute});
}

std::string Buffer::position_text(int64_t position) const {
  std::vector<int64_t> indices(plan_.shape.size());
  for (size_t axis = indices.size(); axis-- > 0; position /= plan_.shape[axis])
    indices[axis] = position % plan_.shape[axis];
  return fmt::format("{}[{}]", argument().name, fmt::join(indices, ", "));
}

std::optional<std::string> Buffer::keep_as_reference() {
  Device& device = workspace_.device();
  device.copy(expected_.data(), data(0), plan_.bytes(), workspace_.stream());
  // Only NaN differs from itself.
  const verify::Findings own = check(expected_.data());
  if (own.bad != 0) {
    return fmt::format(
        "reference: it leaves {} elements unwritten or NaN, the first at {}; a buffer that is written only "
        "in part is inout",
        own.bad, position_text(own.position));
  }
  expected_squares_ = own.reference_squares;
  device.fill(data(0), 0, plan_.bytes(), workspace_.stream());
  if (expected_squares_ == 0 || check(expected_.data()).bad != 0) return std::nullopt;
  return fmt::format(
      "tolerance: it is so loose that zeros would pass for {}, whose root mean square is {:.3g}",
      argument().name, std::sqrt(expected_squares_ / static_cast<double>(plan_.count)));
}

Buffer::Comparison Buffer::compare() const {
  const verify::Findings found = check(expected_.data());
  Comparison result{.error = std::sqrt(found.error_squares / (expected_squares_ > 0 ? expected_squares_ : 1)),
                    .is_reference_intact = found.reference_squares == expected_squares_};
  if (found.bad != 0) {
    result.fault = fmt::format(
        "{} of the {} elements of {} are wrong; the first, {}, is {:.9g} and should be {:.9g} within {:.3g}",
        found.bad, plan_.count, argument().name, position_text(found.position), found.got, found.expected,
        found.allowed);
  }
  return result;
}

std::optional<std::string> Buffer::stray_write() const {
  const uint8_t poison = poison_for(*plan_.type);
  if (const auto before = workspace_.scan(memory_.data(), kGuardBytes, poison); before.bad != 0)
    return fmt::format("a write landed {} bytes before the start of {}", kGuardBytes - before.position,
                       argument().name);
  const std::byte* end = memory_.data() + kGuardBytes + plan_.bytes();
  if (const auto after = workspace_.scan(end, kGuardBytes, poison); after.bad != 0) {
    return fmt::format("a write landed past the end of {}, at byte {} of {}", argument().name,
                       plan_.bytes() + after.position, plan_.bytes());
  }
  if (argument().role != Role::in) return std::nullopt;
  const verify::Findings changed = check(nullptr);
  if (changed.bad == 0) return std::nullopt;
  return fmt::format("it changed {} elements of the input {}, the first at {}", changed.bad, argument().name,
                     position_text(changed.position));
}

}  // namespace tiletune::user
