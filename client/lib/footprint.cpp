#include "client/lib/footprint.hpp"

#include <algorithm>

namespace tiletune {

Footprint::Footprint(const tiletune_tensor& tensor, const Extents& extents) {
  if (tensor.type == TILETUNE_ABSENT) return;
  *this = Footprint(layout_of(tensor, extents, Use::scores, "a tensor"), as_stored(tensor, extents),
                    size_of(type_of(tensor, "a tensor")));
}

Footprint::Footprint(const HeadsLayout& layout, const Extents& stored, int64_t element_bytes)
    : line_bytes_(element_bytes * stored.columns),
      axes_{{{element_bytes * layout.ld, stored.rows},
             {element_bytes * layout.head_stride, stored.heads},
             {element_bytes * layout.batch_stride, stored.batches}}} {}

Footprint::Footprint(const ScaleLayout& scales, const Extents& extents)
    : line_bytes_(sizeof(float)),
      axes_{{{line_bytes_ * scales.depth_stride, extents.columns},
             {line_bytes_ * scales.line_stride, extents.rows},
             {line_bytes_ * scales.batch_stride, extents.batches}}} {}

int64_t Footprint::reach(int64_t period) const {
  int64_t bytes = line_bytes_;
  for (const Axis& axis : axes_) {
    if (period == 0 || axis.stride % period != 0) bytes += axis.stride * (axis.length - 1);
  }
  return bytes;
}

bool Footprint::may_overlap(const void* own, const Footprint& other, const void* others) const {
  if (own == nullptr || others == nullptr) return false;
  const int64_t distance = reinterpret_cast<intptr_t>(others) - reinterpret_cast<intptr_t>(own);
  if (distance >= reach(0) || -distance >= other.reach(0)) return false;
  const auto takes_turns = [&](const Axis& axis) {
    if (axis.stride == 0) return false;
    const int64_t phase = (distance % axis.stride + axis.stride) % axis.stride;
    return phase >= reach(axis.stride) && phase + other.reach(axis.stride) <= axis.stride;
  };
  return std::ranges::none_of(axes_, takes_turns) && std::ranges::none_of(other.axes_, takes_turns);
}

}  // namespace tiletune
