#pragma once

#include "kernels/attention/hopper/softmax.cuh"

// From a thread's two rows of outputs to global memory.
namespace tt::hopper {

// Exchanges words within a quad, so that lane i ends with every lane's word i.
TT_DEVICE void transpose_quad(u32 (&words)[4]) {
  TT_UNROLL
  for (int distance = 1; distance <= 2; distance *= 2) {
    const bool upper = (lane_index() & distance) != 0;
    TT_UNROLL
    for (int i = 0; i < 4; ++i) {
      if ((i & distance) != 0) continue;
      const u32 received = __shfl_xor_sync(0xffffffffU, upper ? words[i] : words[i + distance], distance);
      words[i] = upper ? received : words[i];
      words[i + distance] = upper ? words[i + distance] : received;
    }
  }
}

template <int kColumns, int kCount>
TT_DEVICE void store_row(u16* row, bool is_real, const float (&outputs)[kCount], int half, float factor) {
  TT_UNROLL
  for (int first = 0; first < kColumns; first += 32) {
    u32 words[4] = {};
    TT_UNROLL
    for (int group = 0; group < 4; ++group) {
      const int i = first / 2 + 4 * group + 2 * half;
      if (first + 8 * group < kColumns)
        words[group] = encode_pair(kOutType, outputs[i] * factor, outputs[i + 1] * factor);
    }
    transpose_quad(words);
    const int column = first + 8 * (lane_index() % 4);
    if (is_real && column < kColumns) store_global(row + column, words);
  }
}

template <int kColumns, int kCount>
TT_DEVICE void store_partial_row(float* row, const float (&outputs)[kCount], int half, float factor) {
  TT_UNROLL
  for (int group = 0; group < kColumns / 8; ++group) {
    const int i = 4 * group + 2 * half;
    float2* const to = reinterpret_cast<float2*>(row + 8 * group + 2 * (lane_index() % 4));
    const float2 pair{outputs[i] * factor, outputs[i + 1] * factor};
    if constexpr (kIsScheduled && keeps_shares_in_l2(kDimV)) {
      store_to_stay_in_l2(to, pair);
    } else {
      *to = pair;
    }
  }
}

// Where a row's outputs go, and what they are multiplied by.
struct RowEnd {
  void* address;
  float factor;
  bool is_real;
  bool is_partial;
};

// Also stores the row's log-sum-exp. The four lanes of a quad call it for each row.
TT_DEVICE RowEnd end_row(const AttentionParams& params, const Item& item, u32 tile_row, float reference,
                         float sum) {
  constexpr float kToLog2 = Softmax::kReferenceToLog2;
  const AttentionOutput& output = params.output;
  const AttentionTiling& tiling = params.tiling;
  const int head = item.head + tile_row / tiling.tile_queries;
  const int query = item.query + tile_row % tiling.tile_queries;
  const bool is_real = tile_row / tiling.tile_queries < tiling.tile_heads && query < item.queries;
  const bool writes_lse = is_real && lane_index() % 4 == 0;

  float scale = (kFp8 || kWidens) && params.v_scale != nullptr ? *params.v_scale : 1.0F;
  // The sink is like one more key of the first part.
  if (kHasSinks && is_real && item.part == 0) {
    const float sink = params.sinks[head] * (kLog2E / kToLog2);
    const float greater = maximum(reference, sink);
    const float shrink = fast_exp2((reference - greater) * kToLog2);
    sum = multiply_add(sum, shrink, fast_exp2((sink - greater) * kToLog2));
    scale *= shrink;
    reference = greater;
  }
  const float factor = sum == 0 ? 0 : __fdividef(scale, sum);
  const float log_sum = reference + fast_log2(sum) * (1 / kToLog2);

  if (kSplitsKeys && item.partial_tile >= 0) {
    const u32 row = item.partial_tile * tiling.tile_heads * tiling.tile_queries.value + tile_row;
    const i64 slot = kIsScheduled ? row : i64{row} * tiling.parts.value + item.part;
    if (writes_lse) output.partial_lse[slot] = log_sum * kToLog2;
    return {output.partial_out + slot * kDimV, factor, is_real, true};
  }
  const int token = item.query_origin + query;
  if (writes_lse && output.lse != nullptr)
    output.lse[output.lse_offset(item.output_batch(), head, token)] = kHasBias ? log_sum : log_sum * kLn2;
  return {static_cast<u16*>(output.out) + output.row_offset(item.output_batch(), head, token), factor,
          is_real, false};
}

template <int kColumns, int kCount>
TT_DEVICE void store_outputs(const RowEnd& row, int first_column, const float (&outputs)[kCount], int half) {
  if (!kSplitsKeys || !row.is_partial) {
    store_row<kColumns>(static_cast<u16*>(row.address) + first_column, row.is_real, outputs, half,
                        row.factor);
  } else if (row.is_real) {
    store_partial_row<kColumns>(static_cast<float*>(row.address) + first_column, outputs, half, row.factor);
  }
}

TT_DEVICE void store_item(const AttentionParams& params, const Item& item, int first_row,
                          const Softmax& softmax, const Outputs& outputs) {
  TT_UNROLL
  for (int half = 0; half < 2; ++half) {
    const RowEnd row =
        end_row(params, item, first_row + 8 * half, softmax.reference[half], softmax.row_sum(outputs, half));
    store_outputs<kDimV>(row, 0, outputs, half);
  }
}

}  // namespace tt::hopper
