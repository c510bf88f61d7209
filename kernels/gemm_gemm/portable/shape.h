#pragma once

#include "kernels/arch/instruction.h"
#include "kernels/arch/tile_copy.h"
#include "kernels/gemm_gemm/portable/params.h"

// What follows from the constants in `config`, which plan.cpp writes ahead of this text.
namespace tt {

using Params = PortableGemmGemmParams;

constexpr Type kInType = Type(config::type);
constexpr Type kOutType = Type(config::out_type);
constexpr int kThreads = config::waves_m * config::waves_n * kWaveSize;

// One of the two products: block_m by kColumns sums, to which a step adds kStepDepth terms. The waves share
// out the rows and the columns.
template <int kSize, int kDepth, int kPack, Type kOperand, int kColumns, int kStepDepth>
struct Product {
  using Mma = Instruction<kSize, kDepth, kPack, kOperand, kOperand, true>;

  static constexpr int kStep = kStepDepth;
  static constexpr int kWaveRows = config::block_m / config::waves_m;
  static constexpr int kWaveColumns = kColumns / config::waves_n;
  static constexpr int kRowSteps = kWaveRows / Mma::kRows;
  static constexpr int kColumnSteps = kWaveColumns / Mma::kColumns;

  using Sums = typename Mma::Sums[kRowSteps][kColumnSteps];

  template <int kTileRows, int kTileDepth, bool kSourceAlongDepth>
  using Tile = typename Mma::template Tile<kOperand, kTileRows, kTileDepth, kSourceAlongDepth,
                                           kSize == 0                     ? BankLayout::padded
                                           : TT_AMD && !kSourceAlongDepth ? BankLayout::skewed
                                                                          : BankLayout::swizzled>;

  static TT_DEVICE int wave_row() { return static_cast<u32>(wave_index()) / config::waves_n * kWaveRows; }
  static TT_DEVICE int wave_column() {
    return static_cast<u32>(wave_index()) % config::waves_n * kWaveColumns;
  }

  // Calls `use(lane, step, run)` for each run of the lane's sums along a row. The run starts at the sum of
  // the two places, which have no bit in common.
  template <class Use>
  static TT_DEVICE void for_each_run(const Sums& sums, Use use) {
    constexpr int kRun = smaller(Mma::kRun, 4);
    TT_UNROLL
    for (int index = 0; index < kRowSteps * Mma::kLaneRows; ++index) {
      const int i = index / Mma::kLaneRows;
      const int r = index % Mma::kLaneRows;
      TT_UNROLL
      for (int first = 0; first < kColumnSteps * Mma::kLaneColumns; first += kRun) {
        const int j = first / Mma::kLaneColumns;
        const int c = first % Mma::kLaneColumns;
        Array<float, kRun> run;
        TT_UNROLL
        for (int e = 0; e < kRun; ++e) run[e] = sums[i][j][r * Mma::kLaneColumns + c + e];
        use(Place{wave_row() + Mma::row(r), wave_column() + Mma::first_column()},
            Place{i * Mma::kRows, j * Mma::kColumns + Mma::column_offset(c)}, run);
      }
    }
  }
};

using First = Product<config::first_size, config::first_depth, config::first_pack, Type(config::first_type),
                      config::block_n, config::block_k>;
using Second = Product<config::second_size, config::second_depth, config::second_pack,
                       Type(config::second_type), config::block_o, config::step_n>;

using WindowA = Window<kInType, !config::trans_a>;
using WindowB = Window<kInType, config::trans_b != 0>;
using WindowC = Window<kInType, config::trans_c != 0>;

using TileA = First::Tile<config::block_m, config::block_k, WindowA::kAlongDepth>;
using TileB = First::Tile<config::block_n, config::block_k, WindowB::kAlongDepth>;
using TileC = Second::Tile<config::block_o, config::step_n, WindowC::kAlongDepth>;
using Intermediate = Second::Tile<config::block_m, config::block_n, true>;

// Shared memory holds the intermediate, and then a ring of stages that the products use in turn.
constexpr int kFirstBytes = TileA::kBytes + TileB::kBytes;
constexpr int kStageBytes = kFirstBytes > TileC::kBytes ? kFirstBytes : TileC::kBytes;
static_assert(config::shared_bytes == Intermediate::kBytes + config::stages * kStageBytes);

}  // namespace tt
