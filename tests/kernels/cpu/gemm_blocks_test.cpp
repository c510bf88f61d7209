#include <fmt/format.h>
#include <gtest/gtest.h>

#include "kernels/space/cpu_tiles.hpp"
#include "tests/kernels/device/cases.hpp"

namespace tiletune::testing {
namespace {

// The space's blocks are round, but a given config's may straddle the scales' blocks, the groups and the
// border between gates and values.
TEST(CpuGemm, EveryFormIsRightWithAnyBlocks) {
  const auto device = open_device("cpu");
  Workspace workspace(*device);
  Dice dice(1);
  for (GemmProblem kind : gemm_forms()) {
    for (const int block_k : {7, 100, 129, 1024}) {
      const RegisterTile tile = kRegisterTiles.at(dice.between(0, std::ssize(kRegisterTiles) - 1));
      const int block_m = dice.among({1, 13, 4096});
      const int block_n = dice.among({3, 50, 200, 4096});
      const std::string config =
          fmt::format("v2:0,{},{},{},{},{}", block_m, block_n, block_k, tile.rows, tile.vectors);
      kind.trans_b = dice.one_in(2);
      const GemmProblem problem = sized(kind, kind.is_grouped() ? 1 : 2, 21, 278, 270);
      const GemmSetup setup = random_setup(problem, Padding::odd, dice.between(1, 1000));
      const Case each = gemm_case(device->info().target, problem, config, setup);
      EXPECT_EQ(each.check(workspace).fault, std::nullopt) << each.label;
    }
  }
}

}  // namespace
}  // namespace tiletune::testing
