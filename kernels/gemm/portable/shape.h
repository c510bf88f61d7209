#pragma once

#include "kernels/arch/instruction.h"
#include "kernels/arch/tile_copy.h"
#include "kernels/gemm/portable/gated_window.h"
#include "kernels/gemm/tiled/tile_writer.h"

// What follows from the constants in `config`, which plan.cpp writes ahead of this text.
namespace tt {

using Params = TiledGemmParams;
using Mma = Instruction<config::instruction_size, config::instruction_depth, config::kpack,
                        Type(config::a_operand_type), Type(config::b_operand_type), config::promotes != 0>;

constexpr int kThreads = config::waves_m * config::waves_n * kWaveSize;
constexpr int kWaveRows = config::block_m / config::waves_m;
constexpr int kWaveColumns = config::block_n / config::waves_n;
constexpr int kStepsM = kWaveRows / Mma::kRows;
constexpr int kStepsN = kWaveColumns / Mma::kColumns;
constexpr int kSlices = config::block_k / Mma::kDepth;
constexpr int kLaneSums = Mma::kLaneRows * Mma::kLaneColumns;

constexpr int kStepRuns = Mma::kLaneColumns / Mma::kRun;
using Columns = LaneColumns<kStepsN * kStepRuns, Mma::kRun, Mma::kColumns / kStepRuns, Mma::kRowLanes>;

using WindowA = Window<Type(config::a_type), !config::trans_a>;
using PlainWindowB = Window<Type(config::b_type), config::trans_b != 0>;
using WindowB = Choose<form::kGated, GatedWindow<PlainWindowB, Columns::Order>, PlainWindowB>;
using TileA = Mma::Tile<Mma::kLeftType, config::block_m, config::block_k, WindowA::kAlongDepth,
                        BankLayout(config::lds_layout)>;
using TileB = Mma::Tile<Mma::kRightType, config::block_n, config::block_k, WindowB::kAlongDepth,
                        BankLayout(config::lds_layout)>;

constexpr int kStageBytes = TileA::kBytes + TileB::kBytes;
static_assert(config::stages * kStageBytes == config::shared_bytes);

using WaveSums = Mma::Sums[kStepsM][kStepsN];

TT_DEVICE int wave_row() { return static_cast<u32>(wave_index()) / config::waves_n * kWaveRows; }
TT_DEVICE int wave_column() { return static_cast<u32>(wave_index()) % config::waves_n * kWaveColumns; }

// Where a lane's sums lie in the block's tile.
struct Lane {
  using Columns = tt::Columns;
  static constexpr int kRows = kStepsM * Mma::kLaneRows;

  static TT_DEVICE int first_row() { return wave_row(); }
  static TT_DEVICE int row(int r) { return r / Mma::kLaneRows * Mma::kRows + Mma::row(r % Mma::kLaneRows); }
  static TT_DEVICE int first_column() { return wave_column() + Mma::first_column(); }
  static TT_DEVICE Mma::Sum sum(const WaveSums& sums, int r, int c) {
    return sums[r / Mma::kLaneRows][c / Mma::kLaneColumns]
               [r % Mma::kLaneRows * Mma::kLaneColumns + c % Mma::kLaneColumns];
  }
};

}  // namespace tt
