#include <fmt/format.h>
#include <gtest/gtest.h>

#include <nlohmann/json.hpp>
#include <sstream>

#include "tests/kernels/hip/shell.hpp"

// The targets of docs/loop-measures.md, for the defaults as the real compilers build them.
namespace tiletune::testing {
namespace {

struct Toolchain {
  std::string arch;
  bool is_hiprtc;

  std::string name() const { return arch + (is_hiprtc ? "_hiprtc" : "_clang"); }
  friend std::ostream& operator<<(std::ostream& out, const Toolchain& each) { return out << each.name(); }
};

class CdnaDefaults : public ::testing::TestWithParam<Toolchain> {
 protected:
  void SetUp() override {
    if (!has_llvm()) GTEST_SKIP() << "this needs clang 22 and LLVM's tools";
    if (GetParam().is_hiprtc && !has_real_rocm()) GTEST_SKIP() << "run scripts/fetch-hiprtc";
  }

  static bool is_cdna4() { return GetParam().arch == "gfx950"; }

  // The measures of the default's loop, once those that every loop must meet are checked.
  nlohmann::json clean_loop(const std::string& line) const {
    const Outcome outcome = cli_.run({"compile", "--arch", GetParam().arch, "--problem", line, "--out",
                                      cli_.path_of("kernel.co"), "--json"});
    const nlohmann::json figures = nlohmann::json::parse(outcome.output);
    EXPECT_TRUE(outcome.says(GetParam().is_hiprtc ? "hiprtc-6.3" : "clang-22")) << outcome.output;
    EXPECT_TRUE(outcome.says("\"entry\":\"cdna_")) << outcome.output;
    EXPECT_EQ(figures.at("spilled_bytes"), 0);
    nlohmann::json loop = figures.at("loop");
    EXPECT_GT(loop.at("buffer_ops"), 0);
    // Block scales are loaded through pointers, so that they may have any strides.
    EXPECT_EQ(loop.at("global_ops") > 0, line.find("-scales block") != std::string::npos);
    for (const char* absent : {"flat_ops", "scratch_ops", "accvgpr_moves", "half_rate_mfma"})
      EXPECT_EQ(loop.at(absent), 0) << absent;
    return loop;
  }

  void expect_large_gemm(const std::string& line, double most_valu_share, double most_lds_share = 0.65,
                         int longest_gap = 40) const {
    SCOPED_TRACE(line);
    const nlohmann::json loop = clean_loop(line);
    EXPECT_LE(loop.at("valu_share"), most_valu_share);
    EXPECT_EQ(loop.at("compare_select"), 0);
    EXPECT_GE(loop.at("load_cover"), 1000);
    EXPECT_LE(loop.at("lds_share"), most_lds_share);
    EXPECT_LE(loop.at("longest_gap"), longest_gap);
    EXPECT_LE(loop.at("vmcnt0_waits"), is_cdna4() ? 0 : 1);
    EXPECT_EQ(loop.at("lds_writes") == 0, is_cdna4());
  }

  // By one block alone, since a small grid may leave a CU no more.
  void expect_deep_prefetch(const std::string& line) const {
    SCOPED_TRACE(line);
    const nlohmann::json loop = clean_loop(line);
    EXPECT_GE(loop.at("inflight_bytes").get<int>() / loop.at("blocks_per_cu").get<int>(), 32 << 10);
    EXPECT_EQ(loop.at("vmcnt0_waits"), 0);
  }

 private:
  Cli cli_{{GetParam().is_hiprtc ? "ROCM_PATH=" + real_rocm() : "TILETUNE_CLANG=" + kClang}};
};

TEST_P(CdnaDefaults, OfLargeGemmsMeetTheTargets) {
  for (const char* types : {"-t bf16", "-t fp8 -out_datatype bf16"}) {
    for (const int side : {4096, 8192})
      expect_large_gemm(fmt::format("{0} -transB true -g 1 -m {1} -n {1} -k {1}", types, side), 0.02);
  }
}

// CDNA3 has no transposing read, so each operand that is not contiguous in K costs it 16 permutations a step.
TEST_P(CdnaDefaults, OfLargeGemmsMeetTheTargetsInOtherLayouts) {
  expect_large_gemm("-t bf16 -g 1 -m 8192 -n 8192 -k 8192", is_cdna4() ? 0.02 : 0.04);
  expect_large_gemm("-t bf16 -transA true -g 1 -m 8192 -n 8192 -k 8192", is_cdna4() ? 0.02 : 0.08);
}

TEST_P(CdnaDefaults, OfFusedAndGroupedGemmsMeetThePlainTargets) {
  const std::string sizes = " -transB true -g 1 -m 8192 -n 28672 -k 4096";
  expect_large_gemm("-t bf16 -groups 8 -bias true -activation gelu_tanh -residual true" + sizes, 0.02);
  expect_large_gemm("-t i8 -out_datatype bf16 -scales row -activation silu -gated true" + sizes, 0.02);
}

// Scaling takes five vector instructions for each product of 16x16x128, and gfx950's product can hide six.
TEST_P(CdnaDefaults, OfBlockScaledGemmsMeetTheirTargets) {
  const std::string kind = "-t fp8 -out_datatype bf16 -scales block -transB true -g 1 ";
  for (const char* rest :
       {"-m 8192 -n 8192 -k 8192", "-m 8192 -n 28672 -k 4096 -groups 8 -activation silu -gated true"})
    expect_large_gemm(kind + rest, is_cdna4() ? 0.7 : 0.35, is_cdna4() ? 0.75 : 0.65, 64);
  expect_deep_prefetch(kind + "-m 512 -n 1536 -k 2048 -groups 128");
}

TEST_P(CdnaDefaults, OfSkinnyGemmsKeepMemoryBusy) {
  expect_deep_prefetch("-t bf16 -transB true -g 1 -m 1 -n 4096 -k 14336");
  expect_deep_prefetch("-t bf16 -transB true -g 1 -m 64 -n 28672 -k 4096");
  expect_deep_prefetch("-t f16 -g 1 -m 16 -n 8192 -k 8192");
  expect_deep_prefetch("-t fp8 -out_datatype bf16 -transB true -g 1 -m 32 -n 6144 -k 4096");
}

std::string attention_line(int batch, int queries, int dimension, bool causal) {
  return fmt::format(
      "-t bf16 -causal {3} -g {0} -num_heads_q 32 -num_heads_kv 8 -seq_len_q {1} -seq_len_k 8192 "
      "-head_dim_qk {2} "
      "-head_dim_v {2}",
      batch, queries, dimension, causal);
}

TEST_P(CdnaDefaults, OfPrefillMeetTheTargets) {
  const std::string causal = attention_line(4, 8192, 128, true);
  for (const std::string& line : {attention_line(4, 8192, 128, false), causal,
                                  causal + " -packed true -sinks true", causal + " -page_size 16"}) {
    SCOPED_TRACE(line);
    const nlohmann::json loop = clean_loop(line);
    EXPECT_LE(loop.at("valu_share"), is_cdna4() ? 0.9 : 1.0);
    EXPECT_GE(loop.at("load_cover"), 1000);
    EXPECT_LE(loop.at("longest_gap"), 70);
    EXPECT_EQ(loop.at("waves_per_simd"), 2);
    // The softmax asks once a step whether to rescale, and a trip has two steps.
    EXPECT_LE(loop.at("compare_select"), 2);
  }
}

TEST_P(CdnaDefaults, OfDecodingKeepMemoryBusy) {
  expect_deep_prefetch(attention_line(16, 1, 128, false));
  expect_deep_prefetch(attention_line(1, 1, 64, false));
  expect_deep_prefetch(attention_line(64, 1, 128, true) + " -page_size 16");
  expect_deep_prefetch(attention_line(8, 4, 64, true) + " -page_size 64 -softcap true -sinks true");
}

// A deep ring spills scalar registers, and restores its descriptors by vector instructions.
TEST(CdnaDirectLoads, WaitOutAnyVectorWriteOfTheirDescriptor) {
  if (!has_llvm()) GTEST_SKIP() << "this needs clang 22 and LLVM's tools";
  const Cli cli({"TILETUNE_CLANG=" + kClang});
  const std::string file = cli.path_of("kernel.co");
  cli.run({"compile", "--arch", "gfx950", "--out", file, "--problem",
           "-t bf16 -transB true -g 1 -m 4 -n 2048 -k 192", "v2:3,16,16,64,1,1,0,15,1,8,1"});
  std::istringstream lines(run_words({kDisassembler, "--disassemble", file}).output);
  int loads = 0;
  int waited = 0;
  for (std::string line; std::getline(lines, line);) {
    if (line.find("offen lds") != std::string::npos) {
      ++loads;
      EXPECT_GE(waited, 5) << line;
    }
    const size_t nop = line.find("s_nop ");
    waited += 1 + (nop != std::string::npos ? std::stoi(line.substr(nop + 6)) : 0);
    if (line.find("v_readlane") != std::string::npos || line.find("v_readfirstlane") != std::string::npos)
      waited = 0;
  }
  EXPECT_GT(loads, 0);
}

INSTANTIATE_TEST_SUITE_P(Toolchains, CdnaDefaults,
                         ::testing::Values(Toolchain{"gfx942", false}, Toolchain{"gfx942", true},
                                           Toolchain{"gfx950", false}),
                         [](const auto& each) { return each.param.name(); });

}  // namespace
}  // namespace tiletune::testing
