#pragma once

#include "kernels/arch/tile_copy.h"

namespace tt {

// A window on B for a gated tile, whose rows take gates and values by turns. `gates` is the window on B's
// first `n` columns. A lane's place and a step's have no bit in common, so each is mapped on its own.
template <class Gates, class Order>
struct GatedWindow {
  static constexpr Type kType = Gates::kType;
  static constexpr bool kAlongDepth = Gates::kAlongDepth;

  Gates gates;
  int n;

  TT_DEVICE GatedWindow from(int row, int k) const { return {gates.from(row, k), n}; }

  TT_DEVICE const u8* at(Place lane) const { return gates.at(source(lane)); }
  TT_DEVICE const u8* after(const u8* lane_start, Place lane, Place step) const {
    return gates.after(lane_start, source(lane), source(step));
  }
  friend TT_DEVICE bool is_inside(const GatedWindow& window, Place lane, Place step) {
    return is_inside(window.gates, output(lane), output(step));
  }

 private:
  static TT_DEVICE int row_of(Place place) { return kAlongDepth ? place.line : place.element; }
  static TT_DEVICE Place in_row(Place place, int row) {
    return kAlongDepth ? Place{row, place.element} : Place{place.line, row};
  }
  static TT_DEVICE Place output(Place place) { return in_row(place, Order::output(row_of(place))); }
  TT_DEVICE Place source(Place place) const { return in_row(place, Order::source(row_of(place), n)); }
};

// The window that a tile of B is copied from.
template <class Order, class Gates>
TT_DEVICE auto in_order(const Gates& gates, int n) {
  if constexpr (form::kGated) {
    return GatedWindow<Gates, Order>{gates, n};
  } else {
    return gates;
  }
}

}  // namespace tt
