#include <gtest/gtest.h>

#include <cstdio>
#include <map>
#include <set>

#include "tests/kernels/device/cases.hpp"
#include "tests/support/files.hpp"

namespace tiletune::testing {
namespace {

using enum DataType;
using Sides = std::pair<int, int>;

Sides either_way_round(int rows, int columns) { return std::minmax(rows, columns); }

// In the order of the space. A tile and its transpose take a place each.
bool is_among_first_tiles(const Target& target, const GemmProblem& problem, Sides wanted, size_t count) {
  std::set<Sides> tiles;
  for (const std::string& config : config_space(target, problem)) {
    const Sides tile{field_of(gemm_op(), config, "block_m"), field_of(gemm_op(), config, "block_n")};
    if (tiles.insert(tile).second && tiles.size() > count) break;
    if (either_way_round(tile.first, tile.second) == wanted) return true;
  }
  return false;
}

TEST(CdnaGemmSpace, StartsWithTheTilesThatWinInOtherLibraries) {
  const std::filesystem::path path = shared_data("amd-winning-tiles.tsv");
  if (!std::filesystem::exists(path)) GTEST_SKIP() << "no shared data";
  struct Tally {
    int shapes = 0;
    int first = 0;
    int among_16 = 0;
  };
  std::map<std::string, Tally> tallies;
  std::istringstream lines(read_file(path));
  lines.ignore(1000, '\n');
  GemmProblem problem{bf16, bf16, bf16, false, true};
  for (std::string arch, rest;
       lines >> arch >> problem.m >> problem.n >> problem.k && std::getline(lines, rest);) {
    std::istringstream winner(rest.substr(rest.rfind('(') + 1));
    int rows = 0;
    int columns = 0;
    char comma = 0;
    ASSERT_TRUE(winner >> rows >> comma >> columns) << rest;
    const Target target = target_for({.arch = arch}).value();
    Tally& tally = tallies[arch];
    ++tally.shapes;
    tally.first += is_among_first_tiles(target, problem, either_way_round(rows, columns), 1) ? 1 : 0;
    tally.among_16 += is_among_first_tiles(target, problem, either_way_round(rows, columns), 16) ? 1 : 0;
  }
  EXPECT_EQ(tallies.size(), 2);
  for (const auto& [arch, tally] : tallies) {
    std::printf("%s: of %d winners, %d are the default and %d among the first 16 tiles\n", arch.c_str(),
                tally.shapes, tally.first, tally.among_16);
    EXPECT_GE(4 * tally.among_16, 3 * tally.shapes) << arch;
  }
}

TEST(CdnaGemmSpace, LeavesToThePortableFamilyWhatACopyWouldSlow) {
  const Target target = target_for({.arch = "gfx942"}).value();
  const auto default_family = [&](const GemmProblem& problem) {
    return family_of(gemm_op(), default_config(target, problem).value());
  };
  EXPECT_EQ(default_family(sized({}, 1, 16, 4096, 4096)), "cdna");
  EXPECT_EQ(default_family(sized({}, 1, 4095, 4095, 4095)), "cdna");
  EXPECT_EQ(default_family(sized({}, 1, 16, 4095, 4096)), "portable");
  EXPECT_EQ(default_family(sized({}, 1, 127, 127, 127)), "portable");
  EXPECT_EQ(default_family(sized({f32, f32, f32}, 1, 4096, 4096, 4096)), "portable");
  EXPECT_EQ(default_family(sized({e4m3, e4m3, bf16, false, true}, 1, 4096, 4096, 4096)), "portable");
}

TEST(CdnaGemmSpace, SizesAGroupedGemmsTilesForItsMeanGroup) {
  const Target target = target_for({.arch = "gfx950"}).value();
  const auto rows = [&](int64_t groups) {
    const GemmProblem problem = sized({.trans_b = true, .groups = groups}, 1, 2048, 8192, 4096);
    return field_of(gemm_op(), default_config(target, problem).value(), "block_m");
  };
  EXPECT_GT(rows(2), 64);
  EXPECT_LE(rows(256), 32);
}

TEST(CdnaGemmSpace, TakesTheWeightsOfLargeModels) {
  const Target target = target_for({.arch = "gfx942"}).value();
  const auto is_taken = [&](const GemmProblem& problem) {
    return !family_configs("cdna", target, problem).empty();
  };
  EXPECT_TRUE(is_taken(sized({.trans_b = true, .groups = 384}, 1, 4096, 4096, 7168)));
  const GemmProblem gated{.trans_b = true, .epilogue = {.gated = true}};
  EXPECT_TRUE(is_taken(sized(gated, 1, 4096, 106496, 16384)));
  EXPECT_FALSE(is_taken(sized(gated, 1, 4096, 131072, 16384)));
}

TEST(CdnaGemmSpace, HasAConfigForEveryShapeAndSurvivesAnyFields) {
  Dice dice(1);
  for (const char* arch : {"gfx942", "gfx950"}) {
    const Target target = target_for({.arch = arch}).value();
    for (int round = 0; round < 200; ++round) {
      const auto length = [&] { return dice.between(1, int64_t{1} << dice.between(1, 15)); };
      const GemmProblem problem =
          sized(random_gemm_kind(dice.among({f16, i8}), round % 4, dice), 1, length(), length(), length());
      const std::vector<std::string> configs = family_configs("cdna", target, problem);
      ASSERT_FALSE(configs.empty()) << arch << " " << to_string(Problem(problem));
      for (const FieldFacts& field : family_named(gemm_op(), "cdna").fields) {
        const std::string broken = with_field(gemm_op(), configs.front(), field.name, 1 << 20);
        EXPECT_TRUE(why_inapplicable(target, problem, broken)) << broken;
      }
    }
  }
}

}  // namespace
}  // namespace tiletune::testing
