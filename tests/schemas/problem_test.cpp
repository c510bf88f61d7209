#include "schemas/problem.hpp"

#include <set>

#include "schemas/device_key.hpp"
#include "tests/support/refusal.hpp"

namespace tiletune {
namespace {

using testing::refuses;

const std::string kSizes = " -g 2 -m 3 -n 5 -k 7";
const std::string kHeads = " -g 2 -seq_len_q 3 -seq_len_k 5 -head_dim_qk 8 -head_dim_v 16";
const std::string kImage = " -n 2 -c 8 -H 9 -W 9 -k 4 -y 3 -x 3";

std::string canonical(const std::string& line) { return to_string(parse_problem(line)); }

TEST(Problem, HasRocmlirsCanonicalText) {
  EXPECT_EQ(canonical("-K 7\t-n 5  -m 3 -g 2 -TRANSB True -t I8 -perf_config v1:1 # note"),
            "-t i8 -out_datatype i32 -transA false -transB true" + kSizes);
  EXPECT_EQ(canonical("-t f16 -current_seq_len 1,2" + kHeads),
            "-t f16 -transQ false -transK true -transV false -transO false -causal false -return_lse false "
            "-split_kv 1 -g 2 -seq_len_q 3 -seq_len_k 5 -num_heads_q 1 -num_heads_kv 1 -head_dim_qk 8 "
            "-head_dim_v 16 -with-attn-scale false -with-attn-bias false");
  EXPECT_EQ(canonical("convfp8_fp8 -m conv -t 1 -f kcyx -I NCHW -O nkhw" + kImage),
            "convfp8 -F 1 -f NCHW -I NCHW -O NCHW" + kImage + " -p 0 -q 0 -u 1 -v 1 -l 1 -j 1 -g 1");
  EXPECT_EQ(parse_problem("-t fp8_fp8" + kSizes), parse_problem("-t fp8" + kSizes));
}

TEST(Problem, EveryFieldMakesANewKeyThatReadsBack) {
  std::vector<std::string> lines{"-t fp8_bf8" + kSizes,
                                 "-t bf8_fp8" + kSizes,
                                 "-t e4m3fnuz" + kSizes,
                                 "-t f16 -gemmO 4" + kSizes,
                                 "-t f16 -gemmO 4 -f NCHW -I NCHW" + kImage,
                                 "conv -F 2 -f NCHW -I NCHW -O NCHW" + kImage};
  for (const char* flag : {"", "-transA 1", "-transB 1", "-transO 1", "-out_datatype f16", "-fast_accum true",
                           "-scales row", "-scaledGemm", "-scaledGemm -scale_b_dtype f8E8M0FNU",
                           "-scaledGemm -transScaleA 1", "-scaledGemm -transScaleB 1"}) {
    lines.push_back("-t fp8 " + (flag + kSizes));
  }
  for (const char* flag : {"", "-transQ 1", "-transK 0", "-transV 1", "-transO 1", "-causal 1",
                           "-causal 1 -causal_align bottom", "-return_lse 1", "-return_lse 1 -split_kv 2",
                           "-num_heads_q 2", "-num_heads_kv 2", "-with-attn-scale 1", "-with-attn-bias 1",
                           "-with-attn-bias 1 -transBias 1", "-sliding_window_size 4", "-out_datatype f16"}) {
    lines.push_back("-t fp8 " + (flag + kHeads));
  }
  std::set<std::string> texts;
  for (const std::string& line : lines) {
    EXPECT_TRUE(texts.insert(canonical(line)).second) << line;
    EXPECT_EQ(parse_problem(canonical(line)), parse_problem(line)) << line;
    EXPECT_EQ(expand_problem(canonical(line)).size(), 1) << line;
  }
}

TEST(Problem, AnOmittedTypeOrTransposeExpandsInAList) {
  EXPECT_EQ(expand_problem("-t f16" + kSizes).size(), 4);
  EXPECT_EQ(expand_problem(kSizes).size(), 5 * 4);
  EXPECT_EQ(expand_problem(kSizes, "gfx90a:xnack-").size(), 4 * 4);
  EXPECT_EQ(expand_problem(kSizes, "gfx950").size(), 6 * 4);
  EXPECT_EQ(expand_problem(kHeads).size(), 4 * 16);
  EXPECT_EQ(expand_problem(kHeads, "gfx1100").size(), 3 * 16);
  EXPECT_EQ(expand_problem(kImage).size(), (3 * 3 + 2) * 8);
}

TEST(Problem, WhatIsAmbiguousIsRefusedWithItsCause) {
  const std::vector<std::pair<std::string, std::string>> cases{
      {"-t f16 -transA yes please" + kSizes, "'please'"},
      {"-t f16 -transA yes" + kSizes, "-transA must be true or false"},
      {"-t f16 -g 1 -m 0 -n 1 -k 1", "-m must be"},
      {"-t f16 -g 1 -m 2147483648 -n 1 -k 1", "-m must be"},
      {"-t f16 -g 1 -m -4 -n 1 -k 1", "-m must be"},
      {"-t f16 -g 1 -m 1e3 -n 1 -k 1", "-m must be"},
      {"-t f16 -g 1 -m 1 -n 1", "lacks -k"},
      {"-t f16 -g 1 -m 1 -n 1 -k", "'-k' has no value"},
      {kSizes, "lacks -t"},
      {"-t f17" + kSizes, "'f17' is not a data type"},
      {"-t f16_bf16" + kSizes, "paired"},
      {"-t f16 -m 4" + kSizes, "-m is given twice"},
      {"-t f16 -colour red" + kSizes, "'-colour' is not a flag"},
      {"-t f16 -fast_accum 1" + kSizes, "8-bit"},
      {"-t f16 -split_kv 2" + kHeads, "-return_lse"},
      {"model.mlir", "MLIR file"},
      {" ", "empty"}};
  for (const auto& each : cases)
    EXPECT_TRUE(refuses([&] { parse_problem(each.first); }, {each.second})) << each.first;
}

// The IDs of imports depend on this order.
TEST(Problem, FusedPairsSortByTheirText) {
  const auto pair = [](const char* flags) { return parse_problem(std::string("-t f16 -gemmO 4 ") + flags); };
  EXPECT_LT(pair("-m 10 -k 1 -n 1"), pair("-m 9 -k 1 -n 1"));
  EXPECT_LT(pair("-m 1 -k 1 -n 2"), pair("-m 1 -k 2 -n 1"));
  EXPECT_LT(pair("-m 2 -k 1 -n 1"), pair("-m 1 -k 1 -n 1 -transO true"));
}

TEST(Problem, CountsFlopsAsRocmlirDoes) {
  EXPECT_EQ(flops(parse_problem("-t f16" + kSizes)), 2 * 2 * 3 * 5 * 7);
  EXPECT_EQ(flops(parse_problem("-t f16 -causal 1 -num_heads_q 4" + kHeads)), 2 * 2 * 4 * 3 * 5 * (8 + 16));
  EXPECT_EQ(flops(parse_problem("-t f16 -gemmO 4" + kSizes)), 2 * 2 * 3 * 5 * (7 + 4));
  EXPECT_EQ(flops(parse_problem("conv -f NCHW -I NCHW -O NCHW -u 2 -p 1" + kImage)),
            2 * 4 * (2 * 5 * 7) * (8 * 9));
}

TEST(Problem, TwinsAndOwnEightBitFloats) {
  EXPECT_EQ(merge_twin(parse_problem("-t f16 -out_datatype f32" + kSizes)),
            parse_problem("-t bf16 -out_datatype f32" + kSizes));
  EXPECT_EQ(merge_twin(parse_problem("convfp16 -f NCHW -I NCHW -O NCHW" + kImage)),
            parse_problem("convbfp16 -f NCHW -I NCHW -O NCHW" + kImage));
  EXPECT_FALSE(merge_twin(parse_problem("-t f32" + kSizes)));
  EXPECT_EQ(on_arch(parse_problem("-t fp8_bf8" + kSizes), "gfx942"),
            parse_problem("-t e4m3fnuz_e5m2fnuz" + kSizes));
}

TEST(DeviceKey, AnArchHasOneName) {
  EXPECT_EQ(canonical_arch("amdgcn-amd-amdhsa:GFX942:sramecc+:xnack-"), "gfx942");
  EXPECT_EQ(canonical_arch("gfx90c"), "gfx90c");
  EXPECT_EQ(canonical_arch("sm_90a"), "sm_90");
  EXPECT_EQ(canonical_arch(" CPU "), "cpu");
}

}  // namespace
}  // namespace tiletune
