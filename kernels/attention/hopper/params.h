#pragma once

#include "kernels/arch/grouped_walk.h"
#include "kernels/arch/tensor_map.h"

// The arguments of the Hopper attention's kernels.
namespace tt::hopper {

// Shared memory holds the barriers, the queries, the stages of keys and values, and any promoted outputs.
constexpr int kAttentionBarrierBytes = 1024;
constexpr int kMostKeyStages = 8;

// The most keys whose products an fp8 accumulator sums. Its truncation then costs about 2% at worst.
constexpr int kLongestFp8Run = 1024;

constexpr int kRowsOfOnes = 8;

// fp8 values are transposed first, and the keys within each group of this many are reordered.
constexpr int kKeyGroup = 16;
constexpr int kTransposedKeys = 128;  // Of one block of the transposing kernel.
constexpr int kAttentionHelperThreads = 128;

struct AttentionOutput {
  void* out;
  float* lse;
  // Normalized outputs [rows, parts, dim_v] and base-2 log-sums [rows, parts], for the rows of split units.
  float* partial_out;
  float* partial_lse;
  long long ld;
  long long head_stride;
  long long batch_stride;
  int heads;
  int queries;
};

// A tile's rows are `tile_queries` queries of each of `tile_heads` heads, and a unit is a cluster's tiles.
// Units that fill whole rounds of the grid are one item each. The rest are split into `parts` of their keys.
struct AttentionTiling {
  struct Corner {
    int batch;
    int head;
    int query;
  };

  unsigned whole_units;
  unsigned query_units;
  unsigned tile_heads;
  unsigned cluster;
  Divisor tile_queries;
  Divisor parts;
  Divisor head_slots;  // In one batch entry.
  GroupedWalk walk;    // Rows are the head slots of all batch entries, and columns are query units.

  constexpr Corner corner_of(unsigned unit) const {
    const GroupedWalk::Cell cell = walk.at(unit);
    return {static_cast<int>(cell.row / head_slots), static_cast<int>(cell.row % head_slots * tile_heads),
            static_cast<int>((query_units - 1 - cell.column) * tile_queries.value * cluster)};
  }
};

struct AttentionParams {
  TensorMap q_map;
  TensorMap k_map;
  TensorMap v_map;
  AttentionOutput output;
  const int* key_lengths;
  const float* q_scale;
  const float* k_scale;
  const float* v_scale;
  float scale;
  int keys;
  int window;  // 0 is none.
  bool causal;
  bool bottom_aligned;
  AttentionTiling tiling;
  unsigned items;
  unsigned stages;
  int prefetched_tiles;
  Divisor heads_per_key_head;
  // Bit 0 is set where the tensor has more than one head, and bit 1 where it has more than one batch entry.
  unsigned char q_axes;
  unsigned char k_axes;
  unsigned char v_axes;
};

struct MergeParams {
  AttentionOutput output;
  AttentionTiling tiling;
  unsigned rows;
  Divisor tile_rows;
  Divisor row_quads;
};

// From [batch, head, key, dim_v] to a dense [batch, head, dim_v, to_ld]. Keys past the length become 0.
struct TransposeValuesParams {
  const unsigned char* from;
  unsigned char* to;
  const int* key_lengths;
  long long from_ld;
  long long from_head_stride;
  long long from_batch_stride;
  long long to_ld;
  int heads;
  int keys;
  int dim_v;
};

}  // namespace tt::hopper
