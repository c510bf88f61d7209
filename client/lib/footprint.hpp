#pragma once

#include <array>
#include <cstdint>

#include "client/lib/arguments.hpp"

namespace tiletune {

// The bytes that a tensor occupies, relative to its pointer. Used to detect overlapping operands.
class Footprint {
 public:
  Footprint() = default;
  Footprint(const tiletune_tensor& tensor, const Extents& extents);
  // `stored` has the lines as its rows.
  Footprint(const HeadsLayout& layout, const Extents& stored, int64_t element_bytes);
  Footprint(const ScaleLayout& scales, const Extents& extents);

  // False only if the two tensors certainly share no byte: their address ranges are disjoint, or they are
  // interleaved like slices of one buffer.
  bool may_overlap(const void* own, const Footprint& other, const void* others) const;

 private:
  struct Axis {
    int64_t stride = 0;
    int64_t length = 1;
  };

  // The span in bytes, ignoring axes whose stride is a multiple of `period`. With 0, no axis is ignored.
  int64_t reach(int64_t period) const;

  int64_t line_bytes_ = 0;
  std::array<Axis, 3> axes_{};
};

}  // namespace tiletune
