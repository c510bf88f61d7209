#include <fmt/format.h>
#include <gtest/gtest.h>

#include <memory>
#include <string>
#include <vector>

#include "kernels/runtime/compiler.hpp"
#include "kernels/verify/harness.hpp"
#include "tests/kernels/portable/own_space.hpp"

namespace tiletune::testing {
namespace {

// A problem whose default is close to spilling. There is one for each precaution in the kernels and spaces.
struct Squeeze {
  const char* name;
  const char* arch;
  std::string line;

  friend std::ostream& operator<<(std::ostream& out, const Squeeze& each) { return out << each.name; }
};

std::vector<Squeeze> squeezes() {
  const auto attention = [](const char* options, int queries, int width) {
    return fmt::format(
        "{0} -g 4 -num_heads_q 32 -num_heads_kv 8 -seq_len_q {1} -seq_len_k 4096 -head_dim_qk {2} "
        "-head_dim_v {2}",
        options, queries, width);
  };
  const std::string large = "-t e4m3 -transB true -g 1 -m 4096 -n 4096 -k 4096";
  const std::string forms =
      " -out_datatype bf16 -scales block -groups 8 -bias true -activation gelu -gated true -residual true";
  const std::string latent =
      "-t bf16 -g 128 -num_heads_q 128 -seq_len_q 1 -seq_len_k 4096 -head_dim_qk 576 -head_dim_v 512 "
      "-page_size 64 "
      "-shared_kv true";
  return {{"PromotedProductsOnAda", "sm_89", large},
          {"PromotedProductsOnBlackwell", "sm_120", large},
          {"PromotedProductsAndNarrowLoads", "sm_100", "-t e4m3 -transB true -g 1 -m 4095 -n 4097 -k 4093"},
          {"GroupedFmas", "sm_90", "-t f32 -g 1 -m 4096 -n 4096 -k 4096 -groups 8"},
          {"EveryFormOfGemm", "sm_89", large + forms},
          {"EveryFormOfGemmOnRdna", "gfx1201", large + forms},
          {"PromotedProductsOfAPair", "sm_90", "-t e4m3 -m 384 -k 1024 -n 4096 -gemmO 1024"},
          {"WideTilesOfAPair", "gfx942", "-t f16 -m 1024 -k 8192 -n 1024 -gemmO 1024"},
          {"WideTilesOfAPairInF32", "gfx950", "-t f32 -m 1024 -k 8192 -n 1024 -gemmO 1024"},
          {"PromotedScoresOfWideHeads", "sm_90", attention("-t e5m2", 4096, 512)},
          {"FullAccumulators", "gfx950", attention("-t e4m3", 4096, 512)},
          {"PostponedFmas", "gfx1030", attention("-t f32", 4096, 96)},
          {"PostponedWmmas", "gfx1100", attention("-t i8 -transK false -transV true", 4096, 128)},
          {"GemmReadsAhead", "gfx1100", "-t e4m3 -g 1 -m 1024 -n 1024 -k 1024"},
          {"Widening", "gfx1100", "-t e4m3fnuz -g 1 -m 1024 -n 1024 -k 1024"},
          {"AttentionReadsAhead", "gfx1100", attention("-t e4m3", 1, 128)},
          {"PagedPrefill", "sm_80", attention("-t bf16 -page_size 16 -softcap true", 4096, 128)},
          {"NarrowCacheOfWideHeads", "sm_89", attention("-t f16 -page_size 16 -kv_datatype e4m3", 4096, 256)},
          {"LatentCache", "sm_90", latent},
          {"LatentCacheOnCdna", "gfx942", latent}};
}

class PortableDefault : public ::testing::TestWithParam<Squeeze> {};

TEST_P(PortableDefault, DoesNotSpill) {
  const Target target = target_for({.arch = GetParam().arch}).value();
  std::unique_ptr<Compiler> compiler;
  try {
    compiler = make_compiler(target.arch);
  } catch (const CompileError& error) {
    GTEST_SKIP() << error.what();
  }
  const std::string config = portable_space(target, GetParam().line).at(0);
  const Problem problem = on_arch(parse_problem(GetParam().line), target.arch);
  const CodeObject code = compile_cached(*compiler, dense_kernels(target, problem, config).sources.at(0));
  EXPECT_GT(code.registers, 0);
  EXPECT_EQ(code.spilled_bytes, 0) << config;
}

INSTANTIATE_TEST_SUITE_P(Squeezes, PortableDefault, ::testing::ValuesIn(squeezes()),
                         [](const auto& each) { return each.param.name; });

}  // namespace
}  // namespace tiletune::testing
