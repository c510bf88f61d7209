#include "schemas/similarity.hpp"

#include <gmock/gmock.h>

#include "schemas/operation.hpp"

namespace tiletune {
namespace {

Problem gemm(const std::string& flags) { return parse_problem("-t f16 -g 1 -n 4096 -k 1024 " + flags); }

TEST(Similarity, DoublingAnOutputDimensionIsADistanceOfOne) {
  const DistanceFrom distance(gemm("-m 64"));
  EXPECT_EQ(distance.to(gemm("-m 64")), 0);
  EXPECT_EQ(distance.to(gemm("-m 128")), 1);
  EXPECT_EQ(distance.to(gemm("-m 16 -transB true")), 3);
}

TEST(Similarity, SeesFusionsInEveryOperationThatHasThem) {
  for (const std::string line :
       {"-t f16 -g 1 -m 8 -n 8 -k 8", "-t f16 -g 1 -seq_len_q 8 -seq_len_k 8 -head_dim_qk 8 -head_dim_v 8",
        "convfp16 -f NCHW -I NCHW -O NCHW -n 1 -c 8 -H 8 -W 8 -k 8 -y 1 -x 1",
        "-t f16 -g 1 -m 8 -n 8 -k 8 -gemmO 8"}) {
    const DistanceFrom distance(parse_problem(line + " -outputFusions=relu"));
    EXPECT_EQ(distance.to(parse_problem(line + " -outputFusions=relu")), 0) << line;
    for (const char* other : {"", " -outputFusions=add", " -inputFusions=relu"})
      EXPECT_GT(distance.to(parse_problem(line + other)), 1) << line << other;
  }
}

TEST(Similarity, ALayerIsTheSameAtAnyBatchSize) {
  EXPECT_EQ(layer_key(gemm("-m 1")), layer_key(gemm("-m 4096")));
  EXPECT_NE(layer_key(gemm("-m 1")), layer_key(parse_problem("-t f16 -g 1 -m 1 -n 4096 -k 2048")));
}

TEST(Similarity, OnlyRunTimeSizesShareCompiledKernels) {
  EXPECT_EQ(compilation_key(gemm("-m 1")), compilation_key(gemm("-m 777")));
  EXPECT_NE(compilation_key(gemm("-m 1")), compilation_key(gemm("-m 1 -transA true")));
  const std::string heads = "-t f16 -g 1 -seq_len_q 8 -seq_len_k 8 -head_dim_qk 64 -head_dim_v ";
  EXPECT_NE(compilation_key(parse_problem(heads + "64")), compilation_key(parse_problem(heads + "128")));
}

// Stored rankers know their inputs by position, so a new one must come after these.
TEST(Operations, TheRankersInputsKeepTheirPlaces) {
  const auto inputs = [](const Problem& problem) {
    std::string names;
    for (const Attribute& each : attributes_of(problem)) {
      if ((each.traits & Attribute::kNotRanked) == 0) names.append(each.name).push_back(' ');
    }
    return names;
  };
  const std::string fusions =
      "input_fusions output_fusions forbids_split_k shares_scale_and_bias dequantization_inputs ";
  const std::string of_gemm =
      "trans_a trans_b output_bytes fast_accum scales a_alignment b_alignment output_alignment block_scaled "
      "trans_out " +
      fusions;
  EXPECT_THAT(inputs(gemm("-m 1")), ::testing::StartsWith(of_gemm));
  EXPECT_THAT(inputs(gemm("-m 1 -gemmO 8")), ::testing::StartsWith(of_gemm));
  EXPECT_THAT(inputs(parse_problem("-t f16 -g 1 -seq_len_q 8 -seq_len_k 8 -head_dim_qk 8 -head_dim_v 8")),
              ::testing::StartsWith("trans_q_and_out trans_k trans_v causal dim_qk heads_per_key_head "
                                    "score_inputs split_kv window " +
                                    fusions));
}

TEST(Operations, SampleProblemsAreTheirOwnAndReadBack) {
  size_t count = 0;
  for (const Op& op : operations()) {
    for (const Problem& problem : extreme_problems(op, DataType::f16)) {
      EXPECT_EQ(op_of(problem), op);
      EXPECT_EQ(parse_problem(to_string(problem)), problem);
      EXPECT_GT(work_of(problem).bytes, 0);
      ++count;
    }
  }
  EXPECT_GT(count, 0);
}

}  // namespace
}  // namespace tiletune
