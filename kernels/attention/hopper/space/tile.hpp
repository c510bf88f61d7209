#pragma once

#include "kernels/attention/hopper/family.hpp"
#include "kernels/space/hopper_registers.hpp"

namespace tiletune {

// What follows from a Hopper attention config whose fields are in range.
struct HopperAttentionTile {
  HopperAttentionTile(const AttentionProblem& problem, const HopperAttentionConfig& config);

  int shared_bytes(int stages) const;

  // A block's rows are `queries` queries of each of `heads` heads.
  int heads;
  int queries;
  int output_columns;  // Of the second product. Any beyond the values' sum the weights.
  HopperRegisters registers;

  int query_bytes;
  int stage_bytes;
  int promoted_bytes = 0;
  int query_stages = 1;

  int64_t head_slots;
  int64_t query_units;
  int64_t units;  // A unit is the tiles of one cluster.

 private:
  void add_ones(const AttentionProblem& problem, const HopperAttentionConfig& config);
};

}  // namespace tiletune
