#include <gtest/gtest.h>

#include "kernels/space/space.hpp"
#include "kernels/verify/harness.hpp"

namespace tiletune {
namespace {

std::vector<KernelSource> default_sources(const Problem& problem) {
  const Target target = target_for({.arch = "sm_90"}).value();
  const std::string config = default_config(target, problem).value();
  return dense_kernels(target, problem, config).sources;
}

class HopperDefault : public ::testing::TestWithParam<const char*> {};

TEST_P(HopperDefault, CompilesWithoutSpillsOrSerialization) {
  std::unique_ptr<Compiler> compiler;
  try {
    compiler = make_compiler("sm_90");
  } catch (const CompileError& error) {
    GTEST_SKIP() << error.what();
  }
  const std::vector<KernelSource> sources = default_sources(parse_problem(GetParam()));
  EXPECT_TRUE(sources.front().entry.starts_with("hopper_"));
  for (const KernelSource& source : sources) {
    const CodeObject code = compiler->compile(source);
    EXPECT_GT(code.registers, 0) << source.entry;
    EXPECT_EQ(code.spilled_bytes, 0) << source.entry;
    EXPECT_FALSE(code.serialized) << source.entry;
  }
}

INSTANTIATE_TEST_SUITE_P(
    Problems, HopperDefault,
    ::testing::Values(
        "-t bf16 -transB true -g 1 -m 4096 -n 4096 -k 4096",
        "-t f16 -transA true -g 2 -m 2047 -n 3001 -k 1001", "-t f16 -transB true -g 1 -m 128 -n 128 -k 65536",
        "-t i8 -g 1 -m 16 -n 2048 -k 8192",
        "-t e4m3 -out_datatype bf16 -transB true -scales row -g 1 -m 4096 -n 4096 -k 4096",
        "-t bf16 -transB true -g 1 -m 4096 -n 4096 -k 1024 -bias true -activation gelu -residual true",
        "-t f16 -transB true -g 1 -m 8192 -n 4096 -k 1024 -bias true -residual true",
        "-t e4m3 -out_datatype bf16 -transB true -scales block -g 1 -m 8192 -n 4096 -k 4096",
        "-t bf16 -transB true -g 1 -m 16 -n 8192 -k 4096 -activation silu -gated true",
        "-t e4m3 -out_datatype bf16 -transB true -scales block -g 1 -m 8192 -n 4096 -k 4096 -groups 8",
        "-t bf16 -causal true -g 32 -seq_len_q 4096 -seq_len_k 4096 -head_dim_qk 128 -head_dim_v 128",
        "-t e4m3 -g 8 -seq_len_q 4096 -seq_len_k 16384 -head_dim_qk 64 -head_dim_v 64",
        "-t f16 -g 8 -seq_len_q 512 -seq_len_k 512 -head_dim_qk 64 -head_dim_v 64 -with-attn-bias true",
        "-t bf16 -causal true -g 8 -num_heads_q 8 -seq_len_q 512 -seq_len_k 4096 -head_dim_qk 128 "
        "-head_dim_v 128 "
        "-page_size 16 -softcap true -sinks true",
        "-t bf16 -causal true -g 8 -num_heads_q 32 -num_heads_kv 8 -seq_len_q 1 -seq_len_k 4096 -head_dim_qk "
        "128 "
        "-head_dim_v 128 -page_size 16 -kv_datatype e4m3",
        "-t bf16 -causal true -g 8 -num_heads_q 128 -seq_len_q 1 -seq_len_k 4096 -head_dim_qk 576 "
        "-head_dim_v 512 "
        "-page_size 64 -shared_kv true",
        "-t f16 -causal true -g 8 -num_heads_q 16 -seq_len_q 2 -seq_len_k 4096 -head_dim_qk 576 -head_dim_v "
        "512 "
        "-page_size 16 -shared_kv true -return_lse true"));

}  // namespace
}  // namespace tiletune
