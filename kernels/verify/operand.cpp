#include "kernels/verify/operand.hpp"

#include <fmt/format.h>

#include <utility>

namespace tiletune {
namespace {

constexpr int64_t kCopyAlignment = 1024;

uint8_t nan_byte(verify::Element element) {
  const bool fnuz = element == verify::Element::e4m3fnuz || element == verify::Element::e5m2fnuz;
  return fnuz ? small_float::E4m3Fnuz::kNan : verify::kPoison;
}

}  // namespace

verify::Element element_of(DataType type) {
  static_assert(static_cast<int>(DataType::i32) == static_cast<int>(verify::Element::i32) &&
                static_cast<int>(DataType::e5m2fnuz) == static_cast<int>(verify::Element::e5m2fnuz));
  if (type > DataType::e5m2fnuz) throw std::logic_error(fmt::format("no tensor holds {}", to_string(type)));
  return static_cast<verify::Element>(type);
}

verify::Uniform input_values(DataType type) {
  // Truncation takes this to -128..127.
  return type == DataType::i8 ? verify::Uniform{-0.5F, 128.49F} : verify::Uniform{0, 1};
}

OperandShape vector_shape(DataType type, int64_t length) {
  return {.type = type, .columns = length, .ld = length};
}

verify::Tensor transposed(verify::Tensor tensor) {
  std::swap(tensor.rows, tensor.columns);
  std::swap(tensor.row_stride, tensor.column_stride);
  return tensor;
}

Operand::Operand(Workspace& workspace, const OperandShape& shape, Role role, int copies)
    : workspace_(&workspace),
      tensor_{.element = element_of(shape.type),
              .element_bytes = size_of(shape.type),
              .batches = shape.batches,
              .heads = shape.heads,
              .rows = shape.rows,
              .columns = shape.columns,
              .batch_stride = shape.batch_stride,
              .head_stride = shape.head_stride,
              .row_stride = shape.transposed ? 1 : shape.ld,
              .column_stride = shape.transposed ? shape.ld : 1},
      copies_(copies) {
  const size_t guard = role == Role::output ? kGuardBytes : 0;
  const int64_t last =
      offset_of(tensor_, shape.batches - 1, shape.heads - 1, shape.rows - 1, shape.columns - 1);
  start_ = guard + (shape.alignment < 16 ? shape.alignment : 0);
  bytes_ = (last + 1) * tensor_.element_bytes;
  stride_ = round_up(static_cast<int64_t>(bytes_ + guard), kCopyAlignment);
  memory_ = DeviceBuffer(workspace.device(), start_ + (copies - 1) * stride_ + bytes_ + guard);
  tensor_.data = data();
}

void Operand::poison() const {
  if (workspace_ == nullptr) return;
  workspace_->device().fill(memory_.data(), nan_byte(tensor_.element), first_copy_end(),
                            workspace_->stream());
}

void Operand::randomize_part(verify::Tensor part, uint64_t seed, verify::Uniform values) const {
  if (part.column_stride != 1) part = transposed(part);
  if (part.batch_stride == 0) part.batches = 1;
  if (part.head_stride == 0) part.heads = 1;
  if (part.row_stride == 0) part.rows = 1;
  workspace_->fill({part, values, verify::random_bits(seed, 0)});
}

void Operand::randomize(uint64_t seed, verify::Uniform values) const {
  if (workspace_ == nullptr) return;
  poison();
  randomize_part(tensor_, seed, values);
  for (int copy = 1; copy < copies_; ++copy)
    workspace_->device().copy(data(copy), data(), bytes_, workspace_->stream());
}

std::optional<std::string> Operand::stray_write(std::string_view name) const {
  if (workspace_ == nullptr) return std::nullopt;
  const verify::Findings stray = workspace_->scan(memory_.data(), first_copy_end(), verify::kPoison);
  if (stray.bad == 0) return std::nullopt;
  const int64_t offset = stray.position - static_cast<int64_t>(start_);
  const char* place = offset < 0                      ? "before its start"
                      : std::cmp_less(offset, bytes_) ? "between its rows"
                                                      : "past its end";
  return fmt::format("{} bytes were written outside {}, the first {}, at byte {} of {}", stray.bad, name,
                     place, offset, bytes_);
}

}  // namespace tiletune
