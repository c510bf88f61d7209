#pragma once

#include "kernels/attention/hopper/params.h"
#include "kernels/attention/plan.hpp"
#include "kernels/runtime/cuda/tensor_map.hpp"

// What the launchers of the Hopper attention kernels share.
namespace tiletune {

// [batches, heads, rows, columns]. A stride of 0 becomes a dimension of 1, which the kernel then does not
// index.
cuda::TiledTensor heads_tensor(DataType type, const HeadsLayout& layout, std::array<int64_t, 4> sizes,
                               int box_rows, int box_heads = 1);
// See `AttentionParams::q_axes`.
unsigned char axes_of(const cuda::TiledTensor& tensor);

// Sets all but the tensor maps, the tiling and the partial outputs.
void set_operands(tt::hopper::AttentionParams& params, const AttentionProblem& problem,
                  const AttentionOperands& operands, const AttentionExtent& extent);

LaunchShape attention_helper_shape(int64_t blocks);

std::optional<std::string> why_tma_refuses(const AttentionProblem& problem, const AttentionLayout& layout,
                                           int tile_heads);

}  // namespace tiletune
