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

TT_DEVICE void store_row(u16* row, bool is_real, const Outputs& outputs, int half, float factor) {
  TT_UNROLL
  for (int first = 0; first < kDimV; first += 32) {
    u32 words[4] = {};
    TT_UNROLL
    for (int group = 0; group < 4; ++group) {
      const int i = first / 2 + 4 * group + 2 * half;
      if (first + 8 * group < kDimV)
        words[group] = encode_pair(kOutType, outputs[i] * factor, outputs[i + 1] * factor);
    }
    transpose_quad(words);
    const int column = first + 8 * (lane_index() % 4);
    if (is_real && column < kDimV) store_global(row + column, words);
  }
}

TT_DEVICE void store_partial_row(float* row, const Outputs& outputs, int half, float factor) {
  TT_UNROLL
  for (int group = 0; group < kDimV / 8; ++group) {
    const int i = 4 * group + 2 * half;
    *reinterpret_cast<float2*>(row + 8 * group + 2 * (lane_index() % 4)) = {outputs[i] * factor,
                                                                            outputs[i + 1] * factor};
  }
}

TT_DEVICE void store_item(const AttentionParams& params, const Item& item, int first_row,
                          const Softmax& softmax, const Outputs& outputs) {
  constexpr float kLn2 = 0.69314718F;
  const AttentionOutput& output = params.output;
  const AttentionTiling& tiling = params.tiling;
  const float v_scale = kFp8 && params.v_scale != nullptr ? *params.v_scale : 1.0F;
  TT_UNROLL
  for (int half = 0; half < 2; ++half) {
    const u32 tile_row = first_row + 8 * half;
    const int head = item.head + tile_row / tiling.tile_queries;
    const int query = item.query + tile_row % tiling.tile_queries;
    const bool is_real = tile_row / tiling.tile_queries < tiling.tile_heads && query < output.queries;
    const bool writes_lse = is_real && lane_index() % 4 == 0;

    const float sum = softmax.row_sum(outputs, half);
    const float factor = sum == 0 ? 0 : __fdividef(v_scale, sum);
    const float log2_sum = softmax.reference[half] + fast_log2(sum);
    if (kSplitsKeys && item.split_tile >= 0) {
      const u32 row = item.split_tile * tiling.tile_heads * tiling.tile_queries.value + tile_row;
      const i64 slot = i64{row} * tiling.parts.value + item.part;
      if (is_real) store_partial_row(output.partial_out + slot * kDimV, outputs, half, factor);
      if (writes_lse) output.partial_lse[slot] = log2_sum;
    } else {
      store_row(static_cast<u16*>(output.out) + item.batch * output.batch_stride + head * output.head_stride +
                    query * output.ld,
                is_real, outputs, half, factor);
      if (writes_lse && output.lse != nullptr)
        output.lse[(i64{item.batch} * output.heads + head) * output.queries + query] = log2_sum * kLn2;
    }
  }
}

}  // namespace tt::hopper
