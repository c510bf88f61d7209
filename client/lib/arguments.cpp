#include "client/lib/arguments.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "base/error.hpp"

namespace tiletune {
namespace {

struct Axis {
  int64_t stride, length;

  auto operator<=>(const Axis&) const = default;
};

// In the order of tiletune_type.
constexpr std::array kTypes{DataType::f32,  DataType::f16,      DataType::bf16,
                            DataType::i8,   DataType::i32,      DataType::e4m3,
                            DataType::e5m2, DataType::e4m3fnuz, DataType::e5m2fnuz};

// In bytes. More than any real memory, yet small enough that offsets cannot overflow.
constexpr double kLargestSpan = 0x1p56;

int64_t stride_of(int64_t given, int64_t contiguous, bool may_broadcast, std::string_view name,
                  const char* field) {
  if (given == TILETUNE_BROADCAST && may_broadcast) return 0;
  if (given < 0) refuse(name, fmt::format("cannot have {} {}", field, given));
  return given == 0 ? contiguous : given;
}

// Conservative: false only if each axis's stride is at least the span of all axes with smaller strides.
bool may_overlap(std::array<Axis, 4> axes) {
  std::ranges::sort(axes);
  int64_t reach = 1;
  for (const Axis& axis : axes) {
    if (axis.length > 1 && axis.stride < reach) return true;
    reach += (axis.length - 1) * axis.stride;
  }
  return false;
}

}  // namespace

void refuse(std::string_view name, std::string_view cause) {
  throw InputError(fmt::format("{} {}", name, cause));
}

int64_t positive(int64_t size, std::string_view name) {
  if (size < 1) refuse(name, fmt::format("must be at least 1, not {}", size));
  return size;
}

DataType type_of(const tiletune_tensor& tensor, std::string_view name) {
  if (tensor.type < TILETUNE_F32 || tensor.type > TILETUNE_E5M2FNUZ) {
    refuse(name, fmt::format("has type {}; use one such as TILETUNE_F16", tensor.type));
  }
  return kTypes.at(tensor.type - TILETUNE_F32);
}

int32_t code_of(DataType type) {
  return TILETUNE_F32 + static_cast<int32_t>(std::ranges::find(kTypes, type) - kTypes.begin());
}

Extents as_stored(const tiletune_tensor& tensor, Extents extents) {
  if (tensor.transposed != 0) std::swap(extents.rows, extents.columns);
  return extents;
}

HeadsLayout layout_of(const tiletune_tensor& tensor, const Extents& extents, Use use, std::string_view name) {
  const int64_t lines = as_stored(tensor, extents).rows;
  const int64_t width = as_stored(tensor, extents).columns;
  // Returns the stride that the next outer axis has if it is contiguous.
  const auto beyond = [&](int64_t stride, int64_t length, int64_t inner) {
    if (static_cast<double>(stride) * static_cast<double>(length) * size_of(type_of(tensor, name)) >
        kLargestSpan) {
      refuse(name, "spans more memory than there can be");
    }
    return stride == 0 ? inner : stride * length;
  };
  HeadsLayout layout;
  layout.ld = stride_of(tensor.ld, width, use == Use::scores, name, "ld");
  if (layout.ld != 0 && layout.ld < width) {
    refuse(name, fmt::format("has ld {}, which is less than the {} elements of a line", layout.ld, width));
  }
  const int64_t matrix = beyond(layout.ld, lines, width);
  layout.head_stride = stride_of(tensor.head_stride, matrix, use != Use::output, name, "head_stride");
  const int64_t entry = beyond(layout.head_stride, extents.heads, matrix);
  layout.batch_stride = stride_of(tensor.batch_stride, entry, use != Use::output, name, "batch_stride");
  beyond(layout.batch_stride, extents.batches, entry);
  if (use == Use::output && may_overlap({{{1, width},
                                          {layout.ld, lines},
                                          {layout.head_stride, extents.heads},
                                          {layout.batch_stride, extents.batches}}})) {
    refuse(name, "has strides by which its elements overlap");
  }
  return layout;
}

ScaleLayout layout_of(const tiletune_scale_strides& strides, const ScaleLayout& dense, const Extents& extents,
                      std::string_view name) {
  const auto stride = [name](int64_t given, int64_t contiguous, int64_t length, const char* field) {
    const int64_t elements = stride_of(given, contiguous, true, name, field);
    if (static_cast<double>(elements) * static_cast<double>(length) * sizeof(float) > kLargestSpan)
      refuse(name, "spans more memory than there can be");
    return elements;
  };
  return {stride(strides.batch, dense.batch_stride, extents.batches, "the batch stride"),
          stride(strides.line, dense.line_stride, extents.rows, "the line stride"),
          stride(strides.depth, dense.depth_stride, extents.columns, "the depth stride")};
}

int alignment_of(const void* pointer, DataType type, std::string_view name) {
  if (pointer == nullptr) refuse(name, "is null");
  const uintptr_t bits = reinterpret_cast<uintptr_t>(pointer) | 16;
  const auto alignment = static_cast<int>(bits & (~bits + 1));
  if (alignment < size_of(type))
    refuse(name, fmt::format("is not aligned to its {}-byte elements", size_of(type)));
  return alignment;
}

void check_optional(const void* pointer, bool allowed, std::string_view name, std::string_view why_not) {
  if (pointer == nullptr) return;
  if (!allowed) refuse(name, why_not);
  alignment_of(pointer, DataType::f32, name);
}

}  // namespace tiletune
