#pragma once

#include <optional>

#include "kernels/gemm/forms/form.hpp"
#include "kernels/gemm/hopper/params.h"
#include "kernels/gemm/hopper/space/tile.hpp"
#include "kernels/gemm/launch.hpp"
#include "kernels/gemm/repack/repack.hpp"
#include "kernels/runtime/cuda/tensor_map.hpp"

namespace tiletune {

// How one operand reaches the main kernel.
struct HopperOperand {
  DataType type = DataType::f16;
  bool transposed = false;  // M or N is contiguous in what the main kernel reads.
  cuda::TiledTensor tensor;

  // Set where it is first copied to scratch memory.
  std::optional<Repack> repack;
};

// The kernels needed for a problem, config and layout, and how data passes between them. It needs no device.
struct HopperRoute {
  HopperRoute(const GemmProblem& gemm, const HopperGemmConfig& gemm_config, const GemmLayout& gemm_layout);

  // What the main kernel writes: D, or partial sums in scratch memory for the reduction.
  DataType main_type() const;
  MatrixLayout main_layout() const;
  cuda::TiledTensor main_output(bool tail) const;

  GemmForm main_form() const { return reduces() ? form.of_partial_sums() : form; }

  // The stages after a tile's last step of K through which C comes, or 0 if each thread reads its own.
  int residual_steps() const;
  cuda::TiledTensor c_tensor() const;

  // Whether a buffer of A's block scales has the order of rows whose scales are neighbours in memory.
  bool keeps_scales_by_row() const;
  // Those scales, if TMA can copy them from an aligned pointer.
  std::optional<cuda::TiledTensor> scale_tensor() const;

  bool reduces() const { return needs_reduce_kernel(config); }
  bool is_d_aligned() const;
  bool is_main_aligned() const { return reduces() || is_d_aligned(); }

  GemmProblem problem;
  HopperGemmConfig config;
  GemmLayout layout;
  GemmForm form;
  HopperGemmTile tile;
  size_t scratch_bytes = 0;  // Partial sums first.
  HopperOperand rows;
  HopperOperand columns;
};

KernelSource main_source(const HopperRoute& route);
KernelSource reduce_source(const HopperRoute& route);

}  // namespace tiletune
