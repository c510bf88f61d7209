#include <gtest/gtest.h>

#include <cstddef>
#include <vector>

#include "tests/client/lib/small_gemm.hpp"

namespace tiletune::testing {
namespace {

using Four = std::array<float, 4>;

constexpr uint8_t kE4m3One = 0x38;

Four result_of(SmallGemm& gemm) {
  Gemm(gemm.desc).operator()(gemm.args);
  return gemm.d;
}

void use_fp8(SmallGemm& gemm) { gemm.desc.a.type = gemm.desc.b.type = TILETUNE_E4M3; }

TEST(LibraryForms, TheEpilogueRunsInItsOrder) {
  SmallGemm gemm;
  const std::array<float, 2> bias{-9, 1};
  const Four residual{-1, -2, -3, -4};
  gemm.desc.bias.type = gemm.desc.c.type = TILETUNE_F32;
  gemm.desc.activation = TILETUNE_RELU;
  gemm.desc.residual = 1;
  gemm.args.alpha = 2;
  gemm.args.beta = 1;
  gemm.args.bias = bias.data();
  gemm.args.c = residual.data();
  EXPECT_EQ(result_of(gemm), (Four{0 - 1, 11 - 2, 11 - 3, 23 - 4}));
  gemm.d = {};
  gemm.desc.gated = 1;
  EXPECT_EQ(result_of(gemm), (Four{0 * 11 - 1, 11 * 23 - 2, 0, 0}));
  EXPECT_TRUE(
      Gemm(gemm.desc).problem().ends_with("-k 3 -bias true -activation relu -gated true -residual true"));
}

TEST(LibraryForms, CMayRepeatARowAndLeavesTheProblemPlain) {
  SmallGemm gemm;
  const std::array<float, 2> row{100, 200};
  gemm.desc.c = {.type = TILETUNE_F32, .ld = TILETUNE_BROADCAST};
  gemm.args.c = row.data();
  gemm.args.beta = 1;
  EXPECT_EQ(result_of(gemm), (Four{104, 205, 110, 211}));
  EXPECT_TRUE(Gemm(gemm.desc).problem().ends_with("-k 3"));
}

TEST(LibraryForms, EachGroupHasItsOwnBAndBiasAndLaterRowsStay) {
  SmallGemm gemm;
  const std::array<float, 12> b{1, 0, 0, 1, 1, 1, 1, 0, 0, 0, 0, 1};
  const Four bias{100, 200, 300, 400};
  std::array<int32_t, 2> ends{1, 2};
  gemm.desc.groups = 2;
  gemm.desc.bias.type = TILETUNE_F32;
  gemm.args.b = b.data();
  gemm.args.bias = bias.data();
  gemm.args.group_ends = ends.data();
  EXPECT_EQ(result_of(gemm), (Four{104, 205, 304, 406}));
  ends = {0, 1};
  gemm.desc.bias.batch_stride = TILETUNE_BROADCAST;
  EXPECT_EQ(result_of(gemm), (Four{101, 203, 304, 406}));
}

TEST(LibraryForms, BlockScalesFollowTheirStridesAndAreDenseWithout) {
  constexpr int kN = 129;
  constexpr int kK = 129;
  const std::vector<uint8_t> ones(size_t{kN} * kK, kE4m3One);
  const Four scale_a{1, 2, 3, 4};
  const Four scale_b{1, 10, 100, 1000};
  std::vector<float> d(size_t{2} * kN);
  SmallGemm gemm;
  use_fp8(gemm);
  gemm.desc.n = kN;
  gemm.desc.k = kK;
  gemm.desc.block_scales = 1;
  gemm.args.a = gemm.args.b = ones.data();
  gemm.args.d = d.data();
  gemm.args.scale_a = scale_a.data();
  gemm.args.scale_b = scale_b.data();
  const auto last_element = [&] {
    Gemm(gemm.desc).operator()(gemm.args);
    return d.back();
  };
  EXPECT_EQ(last_element(), 128 * 3 * 10 + 4 * 1000);
  gemm.desc.b.transposed = 1;
  EXPECT_EQ(last_element(), 128 * 3 * 100 + 4 * 1000);
  gemm.desc.scale_a = {.line = 1, .depth = 2};
  gemm.desc.scale_b = {.line = TILETUNE_BROADCAST};
  EXPECT_EQ(last_element(), 128 * 2 * 1 + 4 * 10);
}

TEST(LibraryForms, TheFirstReleasesStructsEndBeforeThem) {
  SmallGemm gemm;
  gemm.desc.size = offsetof(tiletune_gemm_desc, block_scales);
  gemm.args.size = offsetof(tiletune_gemm_args, bias);
  gemm.desc.block_scales = gemm.desc.gated = 1;
  gemm.args.bias = gemm.a.data();
  EXPECT_EQ(result_of(gemm), SmallGemm::kProduct);
}

TEST(LibraryForms, BadArgumentsAreErrorsThatNameThem) {
  const auto with_bias = [](SmallGemm& g, const void* bias) {
    g.desc.bias.type = TILETUNE_F32;
    g.args.bias = bias;
  };
  const auto with_groups = [](SmallGemm& g, const void* ends) {
    g.desc.groups = 1;
    g.args.group_ends = static_cast<const int32_t*>(ends);
  };
  const auto with_scales = [](SmallGemm& g, int32_t rows, int32_t blocks) -> SmallGemm& {
    use_fp8(g);
    g.desc.row_scales = rows;
    g.desc.block_scales = blocks;
    return g;
  };
  const std::vector<std::pair<const char*, std::function<void(SmallGemm&)>>> cases{
      {"activation is 5", [](SmallGemm& g) { g.desc.activation = 5; }},
      {"gated needs an even n, not 1", [](SmallGemm& g) { g.desc.gated = g.desc.n = 1; }},
      {"residual is set, and there is no c", [](SmallGemm& g) { g.desc.residual = 1; }},
      {"beta is 0", [](SmallGemm& g) { g.desc.residual = g.desc.c.type = TILETUNE_F32; }},
      {"bias must have d's type", [](SmallGemm& g) { g.desc.bias.type = TILETUNE_F16; }},
      {"bias is given", [](SmallGemm& g) { g.args.bias = g.a.data(); }},
      {"bias is null", [&](SmallGemm& g) { with_bias(g, nullptr); }},
      {"bias overlaps the output", [&](SmallGemm& g) { with_bias(g, &g.d[2]); }},
      {"groups must be at least 1", [](SmallGemm& g) { g.desc.groups = -1; }},
      {"at most 4096 groups", [](SmallGemm& g) { g.desc.groups = 4097; }},
      {"g must be 1", [](SmallGemm& g) { g.desc.groups = g.desc.g = 2; }},
      {"a must be row-major", [](SmallGemm& g) { g.desc.groups = g.desc.a.transposed = 1; }},
      {"group_ends is given", [](SmallGemm& g) { g.args.group_ends = &g.desc.gated; }},
      {"group_ends is null", [&](SmallGemm& g) { with_groups(g, nullptr); }},
      {"group_ends overlaps the output", [&](SmallGemm& g) { with_groups(g, &g.d[3]); }},
      {"block_scales is only for 8-bit floats", [](SmallGemm& g) { g.desc.block_scales = 1; }},
      {"row_scales is only for 8-bit", [](SmallGemm& g) { g.desc.row_scales = 1; }},
      {"scale_a is only for 8-bit", [](SmallGemm& g) { g.args.scale_a = g.a.data(); }},
      {"scale_b has a batch stride", [](SmallGemm& g) { g.desc.scale_b.batch = 1; }},
      {"row_scales cannot go with block", [&](SmallGemm& g) { with_scales(g, 1, 1); }},
      {"fast_accum cannot go with block", [&](SmallGemm& g) { with_scales(g, 0, 1).desc.fast_accum = 1; }},
      {"scale_a is null", [&](SmallGemm& g) { with_scales(g, 0, 1); }},
      {"scale_a has a line stride", [&](SmallGemm& g) { with_scales(g, 0, 0).desc.scale_a.line = 1; }},
      {"scale_a has a depth stride", [&](SmallGemm& g) { with_scales(g, 1, 0).desc.scale_a.depth = 1; }},
      {"scale_b cannot have the line stride -2",
       [&](SmallGemm& g) { with_scales(g, 1, 0).desc.scale_b.line = -2; }},
      {"scale_b spans more", [&](SmallGemm& g) { with_scales(g, 1, 0).desc.scale_b.line = INT64_MAX; }},
      {"scale_b overlaps the output", [&](SmallGemm& g) { with_scales(g, 1, 0).args.scale_b = &g.d[2]; }}};
  for (const auto& [cause, change] : cases)
    EXPECT_PRED_FORMAT2(::testing::IsSubstring, cause, refusal_of(change));
}

}  // namespace
}  // namespace tiletune::testing
