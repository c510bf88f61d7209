#include <gtest/gtest.h>

#include <random>

#include "kernels/gemm/hopper/route.hpp"
#include "kernels/gemm/launch.hpp"
#include "kernels/space/space.hpp"
#include "tests/support/configs.hpp"

namespace tiletune {
namespace {

using testing::family_of;
using testing::field_of;

Target h100() { return target_for({.arch = "sm_90"}).value(); }

std::string_view family_of_default(const std::string& line) {
  const Problem problem = parse_problem(line);
  const std::string config = default_config(h100(), problem).value();
  return family_of(op_of(problem), config);
}

constexpr const char* kCube = " -g 1 -m 4096 -n 4096 -k 4096";
constexpr const char* kHeads = " -g 2 -seq_len_q 2048 -seq_len_k 2048 -head_dim_qk 128 -head_dim_v 128";

TEST(HopperSpace, TakesWhatWgmmaComputesExactly) {
  for (const std::string type : {"f16", "bf16", "i8", "e4m3", "e5m2"}) {
    EXPECT_EQ(family_of_default("-t " + type + kCube), "hopper") << type;
  }
  for (const std::string type : {"f32", "e4m3fnuz"}) {
    EXPECT_EQ(family_of_default("-t " + type + kCube), "portable") << type;
  }
  EXPECT_EQ(family_of_default(std::string("-t bf16") + kHeads), "hopper");
}

TEST(HopperSpace, GivesWayWhereARepackWouldCostMoreThanTheProduct) {
  for (const char* line : {"-t f16 -g 1 -m 127 -n 41 -k 43", "-t bf16 -g 16 -m 197 -n 64 -k 197",
                           "-t i8 -g 1 -m 64 -n 64 -k 64"}) {
    const Problem problem = parse_problem(line);
    EXPECT_EQ(family_of(gemm_op(), leading_configs(h100(), problem, SIZE_MAX).back()), "portable") << line;
    EXPECT_EQ(family_of(gemm_op(), config_space(h100(), problem).back()), "hopper") << line;
  }
  for (const char* line : {"-t f16 -g 1 -m 127 -n 40 -k 48", "-t f16 -g 1 -m 4095 -n 4097 -k 4093"})
    EXPECT_EQ(family_of_default(line), "hopper") << line;
}

TEST(HopperSpace, IsInTheOrderOfAnEstimateThatOtherConfigsLack) {
  for (const std::string& line : {std::string("-t f16") + kCube, std::string("-t fp8") + kHeads,
                                  std::string("-t i8 -transB true -g 3 -m 5 -n 3000 -k 9008")}) {
    const Problem problem = parse_problem(line);
    double previous = 0;
    for (const std::string& config : config_space(h100(), problem)) {
      const auto cycles = estimated_cycles(h100(), problem, config);
      ASSERT_EQ(cycles.has_value(), config.find("v1:2,") != std::string::npos) << config;
      if (!cycles) continue;
      EXPECT_GE(*cycles, previous) << config;
      previous = *cycles;
    }
    EXPECT_GT(previous, 0) << line;
  }
  EXPECT_FALSE(estimated_cycles(h100(), parse_problem(std::string("-t f16") + kCube),
                                "v1:2,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0"));
}

TEST(HopperSpace, SplitsTheKeysOfAShortLastRoundOnly) {
  const auto splits = [](int heads) {
    const Problem problem =
        parse_problem("-t bf16 -seq_len_q 384 -seq_len_k 8192 -head_dim_qk 128 -head_dim_v 128 -g " +
                      std::to_string(heads));
    return field_of(op_of(problem), default_config(h100(), problem).value(), "split_kv") > 1;
  };
  EXPECT_FALSE(splits(132));
  EXPECT_TRUE(splits(134));
}

// Perfconfigs come from users, so a field may hold anything that parses.
TEST(HopperSpace, RefusesWildFields) {
  for (const char* sizes : {kCube, kHeads}) {
    const Problem problem = parse_problem(std::string("-t f16") + sizes);
    const std::string sound = default_config(h100(), problem).value();
    for (const FieldFacts& field : testing::family_named(op_of(problem), "hopper").fields) {
      for (const int value : {0, 1, 3, 7, 65536, 1 << 20}) {
        const std::string config = testing::with_field(op_of(problem), sound, field.name, value);
        const bool refused = why_inapplicable(h100(), problem, config).has_value();
        EXPECT_TRUE(refused || value <= 7 || field.name == "group_m") << field.name << " " << value;
      }
    }
  }
}

TEST(HopperSpace, RefusesAnInstructionThatPtxasCannotPlace) {
  const Problem gemm = parse_problem(std::string("-t f16") + kCube);
  EXPECT_TRUE(why_inapplicable(h100(), gemm, "v1:2,192,256,64,3,0,0,0,2,1,32,0,0,0,1,1,0,0,0"));
  EXPECT_FALSE(why_inapplicable(h100(), gemm, "v1:2,192,192,64,3,0,0,0,2,1,32,0,0,0,1,1,0,0,0"));
  const Problem attention =
      parse_problem("-t f16 -g 1 -seq_len_q 300 -seq_len_k 3000 -head_dim_qk 8 -head_dim_v 8");
  EXPECT_TRUE(why_inapplicable(h100(), attention, "attn:v1:2,192,224,0,3,1,1,2,3,0,0,2,1,0"));
}

TEST(HopperSpace, EveryCandidateHasBoxesThatTmaTakes) {
  std::seed_seq seed{2};
  std::mt19937 random(seed);
  const auto length = [&] { return static_cast<int64_t>(1 + random() % (1U << random() % 15)); };
  for (int i = 0; i < 30; ++i) {
    const DataType type = i % 3 == 0 ? DataType::e4m3 : DataType::f16;
    const GemmProblem problem{.a_type = type,
                              .b_type = type,
                              .trans_a = random() % 2 == 0,
                              .trans_b = random() % 2 == 0,
                              .m = length(),
                              .n = length(),
                              .k = length()};
    for (const std::string& text : config_space(h100(), problem)) {
      if (family_of(gemm_op(), text) != "hopper") continue;
      const auto config = parse_config<HopperGemmConfig>(text);
      const HopperRoute route(problem, config, dense_layout(problem));
      for (const HopperOperand* operand : {&route.rows, &route.columns}) {
        const cuda::TiledTensor& tensor = operand->tensor;
        ASSERT_TRUE(tensor.fits_tma(16) && tensor.box[1] % 8 == 0 && tensor.box[1] <= 256)
            << text << " " << to_string(problem);
      }
    }
  }
}

TEST(HopperRoute, RepacksOnlyWhatItMust) {
  const HopperGemmConfig config{.block_m = 128,
                                .block_n = 128,
                                .block_k = 128,
                                .consumers = 2,
                                .stages = 3,
                                .split_k = 1,
                                .group_m = 1,
                                .cluster_m = 1,
                                .cluster_n = 1};
  const auto repacks = [&](const std::string& line, int b_alignment = 16) {
    const auto problem = parse_problem(line).as<GemmProblem>();
    GemmLayout layout = dense_layout(problem);
    layout.b.alignment = b_alignment;
    const HopperRoute route(problem, config, layout);
    return std::pair(route.rows.repack.has_value(), route.columns.repack.has_value());
  };
  EXPECT_EQ(repacks("-t f16 -g 1 -m 129 -n 136 -k 72"), std::pair(false, false));
  EXPECT_EQ(repacks("-t f16 -g 1 -m 129 -n 136 -k 71"), std::pair(true, false));
  EXPECT_EQ(repacks("-t f16 -g 1 -m 1 -n 136 -k 71"), std::pair(false, false));
  EXPECT_EQ(repacks("-t f16 -g 1 -m 129 -n 136 -k 72", 2), std::pair(false, true));
  EXPECT_EQ(repacks("-t i8 -g 1 -m 128 -n 128 -k 128"), std::pair(false, true));
}

}  // namespace
}  // namespace tiletune
