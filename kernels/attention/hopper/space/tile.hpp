#pragma once

#include "kernels/attention/hopper/family.hpp"
#include "kernels/space/hopper_registers.hpp"

namespace tiletune {

inline constexpr int kHopperWidestHead = 256;

// Whether a warp of each block chooses its items. The host does that for plain dense problems.
inline bool is_scheduled_on_device(const AttentionProblem& problem) {
  return problem.packed || problem.with_bias || problem.with_mask || problem.kv_type || problem.shared_kv;
}

// The sizes and counts that are derived from a Hopper attention config, whose fields must be in range.
struct HopperAttentionTile {
  HopperAttentionTile(const AttentionProblem& problem, const HopperAttentionConfig& config);

  int shared_bytes(int stages) const;
  int blocks_per_sm(int stages) const;

  // A block's rows are `queries` queries of each of `heads` heads.
  int heads;
  int queries;
  int output_columns;  // Of the second product: dim_v, and any that `add_ones` appends.
  HopperRegisters registers;

  int box_keys;  // Of one load, which must lie within a page.

  int fixed_bytes;  // The barriers, the queue of items, and any stages of widened keys and values.
  int query_bytes;
  int stage_bytes;
  int promoted_bytes = 0;  // For the f32 sums that fp8 outputs are added to when there are many keys.
  int query_stages = 1;

  // A unit is the tiles of one cluster.
  int64_t head_slots;   // Groups of `heads` heads.
  int64_t query_units;  // Units along the queries of one such group.
  int64_t units;        // In the whole problem.

 private:
  void add_ones(const AttentionProblem& problem, const HopperAttentionConfig& config);
};

}  // namespace tiletune
