#pragma once

#include "kernels/arch/grouped_walk.h"
#include "kernels/arch/tensor_map.h"
#include "kernels/attention/sequences.h"

// The arguments of the Hopper attention's kernels.
namespace tt::hopper {

// Shared memory holds the barriers, the queries, the stages of keys and values, and any promoted outputs.
constexpr int kAttentionBarrierBytes = 1024;
constexpr int kMostKeyStages = 8;
// Where the device schedules the work, its queue of items follows the barriers.
constexpr int kItemQueueBytes = 1024;
// 8-bit keys and values are widened into this many stages.
constexpr int kWidenedStages = 2;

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
  // Normalized outputs [slots, dim_v] and base-2 log-sums [slots]. Each part of a split row has a slot.
  float* partial_out;
  float* partial_lse;
  long long ld;
  long long head_stride;
  long long batch_stride;
  int heads;
  int queries;  // Of a batch entry, or of all packed sequences.

  constexpr long long row_offset(int batch, int head, int query) const {
    return batch * batch_stride + head * head_stride + query * ld;
  }
  constexpr long long lse_offset(int batch, int head, int query) const {
    return (static_cast<long long>(batch) * heads + head) * queries + query;
  }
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

// What every kernel here takes.
struct AttentionParams {
  TensorMap q_map;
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
  unsigned stages;
  Divisor heads_per_key_head;
  // Bit 0 is set where the tensor has more than one head, and bit 1 where it has more than one batch entry.
  unsigned char q_axes;
  unsigned char k_axes;
  unsigned char v_axes;
  float softcap;
  const float* sinks;
};

// For the kernel whose work the host schedules.
struct DenseParams : AttentionParams {
  TensorMap k_map;
  TensorMap v_map;
  unsigned items;
  int prefetched_tiles;
};

// The tile whose first keys end a block's share, and whose other keys begin the following shares.
struct SplitTile {
  int parts;  // 0 if the share ends with a whole tile.
  int batch;
  int head;
  int query;    // Its token, if packed.
  int queries;  // From `query` to the end of the sequence.
};

// For the kernels whose work is scheduled on the device. Of `tiling` they use the sizes of a tile, the
// cluster and `head_slots`.
struct ScheduledParams : AttentionParams {
  BoundedMap k_map;
  BoundedMap v_map;
  TensorMap score_map;  // The bias or the mask.
  PackedSequences packed;
  int sequences;  // Or batch entries.
  int page_shift;
  unsigned keys_in_cache;  // The most that L2 holds of a sequence's length times the head slots in use.
  unsigned* tickets;
  SplitTile* split_tiles;    // One for each block.
  unsigned loaded_stages;    // Differs from `stages` where 8-bit keys and values are widened.
  unsigned score_bytes;      // Of a tile.
  unsigned char score_axes;  // As `q_axes`, and bit 2 is set where the queries have rows of their own.
};

// A block's share has two tiles of partial outputs: for the tile that it goes on with, and the one that it
// begins.
constexpr int partial_tile(int share, bool begins) { return 2 * share + (begins ? 1 : 0); }

// Partial outputs wait in L2 for the merge while the keys stream past, and are then discarded in whole lines.
constexpr bool keeps_shares_in_l2(int dim_v) { return dim_v % 32 == 0; }

struct MergeSharesParams {
  AttentionOutput output;
  const SplitTile* split_tiles;
  int cluster;
  int tile_rows;
  Divisor tile_queries;
  Divisor row_quads;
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
