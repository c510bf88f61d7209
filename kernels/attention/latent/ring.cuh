#pragma once

#include "kernels/attention/hopper/epilogue.cuh"
#include "kernels/attention/latent/params.h"

// The one ring of stages. An item's queries take a stage, and then each tile of its keys. Every stage passes
// from the producer to the scorer, and from there to the adders, who release it.
namespace tt::latent {

using namespace hopper;

constexpr int kLatePanels = kLateColumns / 64;
constexpr int kEarlyPanels = kQkPanels - kLatePanels;

TT_DEVICE u32 early_barrier(u32 slot) { return full_barrier(kKeys, slot); }
TT_DEVICE u32 late_barrier(u32 slot) { return full_barrier(kQueries, slot); }
TT_DEVICE u32 scored_barrier(u32 slot, int adder) { return full_barrier(kValues, slot) + 8 * adder; }
TT_DEVICE u32 early_free_barrier(u32 slot) { return empty_barrier(kKeys, slot); }
// Only the first adder reads the late part.
TT_DEVICE u32 late_free_barrier(u32 slot) { return empty_barrier(kQueries, slot); }

// The queries' columns for which the scorer has no registers: the late ones, then the rotary ones.
TT_DEVICE u32 kept_queries() { return shared_base() + kHeaderBytes; }
TT_DEVICE u32 early_part(u32 slot) {
  return kept_queries() + (kLatePanels + 1 + slot * kEarlyPanels) * kPanelBytes;
}
TT_DEVICE u32 late_part(const RingCursor& cursor) {
  static_assert(kStages % 2 == 1);
  return early_part(kStages) + (cursor.slot + cursor.parity) % 2 * kLatePanels * kPanelBytes;
}
// The weights replace the keys' rotary columns, which the second product does not read.
TT_DEVICE u32 rotary_part(u32 slot) { return early_part(slot) + (kEarlyPanels - 1) * kPanelBytes; }

TT_DEVICE int first_row() { return thread_index() % kWarpgroupThreads / 32 * 16 + lane_index() / 4; }

// What a quad's two rows of outputs are multiplied by before a stage's values are added.
TT_DEVICE float2& corrections(u32 slot) {
  const u32 quad = thread_index() % kWarpgroupThreads / 4;
  return shared_at<float2>(shared_base() + kAttentionBarrierBytes + kItemQueueBytes + (slot * 32 + quad) * 8);
}

// The stage of an item's queries, once they are read, tells the adders how the item before it ends.
TT_DEVICE RowEnd& row_end(u32 slot, int half) {
  return shared_at<RowEnd>(early_part(slot) + swizzled(first_row() + 8 * half, 0));
}

}  // namespace tt::latent
