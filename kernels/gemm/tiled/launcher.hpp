#pragma once

#include "kernels/gemm/forms/form.hpp"
#include "kernels/gemm/tiled/params.h"

// What the portable and CDNA gemms share: a block for each tile of the output and part of K.
namespace tiletune {

struct GemmTiling {
  int block_m;
  int block_n;
  int block_k;
  int split_k;
  int group_m;
  bool keeps_tiles_on_chiplet;
  int waves;
  int shared_bytes;
};

template <class Config>
GemmTiling tiling_of(const Config& config, int shared_bytes) {
  return {config.block_m,
          config.block_n,
          config.block_k,
          config.split_k,
          config.group_m,
          config.xcd_order != 0,
          config.waves_m * config.waves_n,
          shared_bytes};
}

// The most elements of a matrix that one aligned access can move.
int vector_of(DataType type, const MatrixLayout& layout, int64_t line_length, int64_t batches);

// The same for C and D together, where a lane holds `run` columns side by side.
int output_vector(const GemmProblem& problem, const GemmLayout& layout, int run);

// Launches a kernel that takes TiledGemmParams.
class TiledGemm final : public GemmLauncher {
 public:
  TiledGemm(Device& device, const GemmProblem& problem, const GemmLayout& layout, const GemmTiling& tiling,
            const KernelSource& source);

  size_t scratch_bytes() const override { return scratch_bytes_; }
  void launch(const GemmOperands& operands, const Scratch& scratch, Stream stream) const override;

 private:
  Device& device_;
  GemmForm form_;
  int64_t tiles_;
  int64_t batches_;
  bool whole_factors_;
  size_t scratch_bytes_ = 0;
  tt::TiledGemmParams params_{};
  LaunchShape shape_;
  Function function_ = nullptr;
};

}  // namespace tiletune
