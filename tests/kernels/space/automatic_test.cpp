#include "kernels/space/automatic.hpp"

#include <fmt/format.h>
#include <gmock/gmock.h>

#include <random>

#include "kernels/space/space.hpp"
#include "schemas/ops/attention.hpp"
#include "schemas/ops/gemm.hpp"
#include "tests/support/configs.hpp"

namespace tiletune::testing {
namespace {

using ::testing::ElementsAre;

const Target kH100 = target_for({"sm_90", 132}).value();
const std::string kPlain = "v1:2,64,64,128,1,0,0,0,6,3,32,0,0,0,1,2,0,0,2";
const std::string kAnySplit = "v1:2,64,64,128,1,0,0,0,6,0,32,0,0,0,1,2,0,0,2";
const std::string kAnySplitAndCluster = "v1:2,64,64,128,1,0,0,0,6,0,32,0,0,0,0,0,0,0,2";

Problem gemm(int m, int n, int k, std::string_view flags = "") {
  return parse_problem(fmt::format("-t bf16 -transB true -g 1 -m {} -n {} -k {} {}", m, n, k, flags));
}

Problem attention(int batch, int queries, int keys, std::string_view flags = "") {
  return parse_problem(
      fmt::format("-t bf16 -transK true -g {} -num_heads_q 16 -num_heads_kv 4 -seq_len_q {} -seq_len_k {} "
                  "-head_dim_qk 128 -head_dim_v 128 {}",
                  batch, queries, keys, flags));
}

// Small, large and long problems, in a few forms.
std::vector<Problem> varied_problems() {
  std::vector<Problem> problems;
  for (const char* flags : {"", "-bias true", "-groups 4"}) {
    problems.insert(problems.end(),
                    {gemm(8, 64, 64, flags), gemm(96, 192, 20000, flags), gemm(3000, 5000, 1024, flags)});
  }
  for (const char* flags : {"", "-causal true", "-with-attn-bias true", "-causal true -page_size 16"}) {
    problems.insert(problems.end(), {attention(1, 1, 9000, flags), attention(300, 1, 512, flags),
                                     attention(3, 2000, 2000, flags)});
  }
  return problems;
}

TEST(AutomaticConfig, HasZerosForTheSplitAndThenForTheCluster) {
  EXPECT_THAT(automatic_forms(kPlain, gemm_op()), ElementsAre(kAnySplit, kAnySplitAndCluster));
  EXPECT_FALSE(is_automatic(kPlain, gemm_op()));
  EXPECT_FALSE(is_automatic("v1:2,0", gemm_op()));
  EXPECT_TRUE(is_automatic(kAnySplit, gemm_op()));
  EXPECT_THAT(automatic_forms("v1:0,48,64,64,6,2,0,0,0,0,0,0,0,0,0,0,0,0,0", gemm_op()), ElementsAre());
}

TEST(AutomaticConfig, StandsForThoseThatAgreeInItsOtherFields) {
  const std::string other_cluster = with_field(gemm_op(), kPlain, "cluster_n", 4);
  EXPECT_TRUE(may_settle_to(kAnySplit, kPlain, gemm_op()));
  EXPECT_FALSE(may_settle_to(kAnySplit, other_cluster, gemm_op()));
  EXPECT_TRUE(may_settle_to(kAnySplitAndCluster, other_cluster, gemm_op()));
  EXPECT_FALSE(may_settle_to(kPlain, kPlain, gemm_op()));
}

TEST(AutomaticConfig, SplitsOnlyWhereTheTilesAreTooFew) {
  for (const char* arch : {"sm_90", "sm_80", "gfx942", "gfx950", "gfx1201"}) {
    const Target target = target_for({.arch = arch}).value();
    const auto parts = [&](const Problem& from, const Problem& on, std::string_view field) {
      const Op op = op_of(on);
      const std::string entry = with_field(op, default_config(target, from).value(), field, 0);
      return field_of(op, settled_perfconfig(target, on, entry), field);
    };
    EXPECT_GT(parts(gemm(1024, 1024, 1024), gemm(128, 128, 65536), "split_k"), 3) << arch;
    EXPECT_EQ(parts(gemm(1024, 1024, 1024), gemm(8192, 8192, 1024), "split_k"), 1) << arch;
    EXPECT_GT(parts(attention(8, 1, 4096), attention(1, 1, 65536), "split_kv"), 3) << arch;
    EXPECT_EQ(parts(attention(8, 1, 4096), attention(4096, 1, 128), "split_kv"), 1) << arch;
  }
}

TEST(AutomaticConfig, OfLatentAttentionHasAClusterWhereTheHeadsFillTwoTiles) {
  const std::string entry = automatic_forms("attn:v2:4,64,64,1,1", attention_op()).at(0);
  const auto with_heads = [&](int heads) {
    const std::string line = fmt::format(
        "-t bf16 -transK true -g 8 -num_heads_q {} -num_heads_kv 1 -seq_len_q 1 -seq_len_k 4096 "
        "-head_dim_qk 576 -head_dim_v 512 -shared_kv true",
        heads);
    return settled_perfconfig(kH100, parse_problem(line), entry);
  };
  EXPECT_EQ(with_heads(64), "attn:v2:4,64,64,1,1");
  EXPECT_EQ(with_heads(128), "attn:v2:4,64,64,2,1");
}

TEST(AutomaticConfig, AppliesWhereverOneOfItsPlainConfigsIsInTheSpace) {
  for (const char* arch : {"sm_90", "gfx942", "gfx1201"}) {
    const Target target = target_for({.arch = arch}).value();
    for (const Problem& problem : varied_problems()) {
      const Op op = op_of(problem);
      const std::vector<std::string> space = config_space(target, problem);
      ASSERT_FALSE(space.empty()) << to_string(problem);
      for (const std::string& plain : space) {
        for (const std::string& entry : automatic_forms(plain, op)) {
          SCOPED_TRACE(fmt::format("{} on {}: {}", entry, arch, to_string(problem)));
          const std::string chosen = settled_perfconfig(target, problem, entry);
          ASSERT_EQ(why_inapplicable(target, problem, entry), std::nullopt);
          ASSERT_FALSE(is_automatic(chosen, op));
          ASSERT_TRUE(may_settle_to(entry, chosen, op));
        }
      }
    }
  }
}

TEST(AutomaticConfig, WithAnyOtherValuesIsSettledAndJudgedAsItsPlainConfig) {
  std::mt19937 random(19);  // NOLINT(bugprone-random-generator-seed)
  const std::vector<int> values{0, 1, 2, 3, 4, 8, 16, 64, 65, 128, 256, 1 << 20};
  for (const char* arch : {"sm_90", "gfx950"}) {
    const Target target = target_for({.arch = arch}).value();
    for (const Problem& problem : varied_problems()) {
      const Op op = op_of(problem);
      const std::vector<std::string> space = config_space(target, problem);
      for (int draw = 0; draw < 200; ++draw) {
        BuiltinConfig config = parse_builtin_config(space[random() % space.size()], op);
        config.values[random() % config.values.size()] = values[random() % values.size()];
        for (const std::string& entry : automatic_forms(canonical_text(config), op)) {
          const std::string chosen = settled_perfconfig(target, problem, entry);
          ASSERT_TRUE(may_settle_to(entry, chosen, op) && !is_automatic(chosen, op)) << entry;
          ASSERT_EQ(why_inapplicable(target, problem, entry), why_inapplicable(target, problem, chosen));
        }
      }
    }
  }
}

TEST(AutomaticConfig, OfAnotherArchsFamilyIsRefusedForThatReason) {
  const Target target = target_for({.arch = "gfx942"}).value();
  EXPECT_THAT(why_inapplicable(target, gemm(64, 64, 64), kAnySplit).value_or(""),
              ::testing::HasSubstr("does not run on gfx942"));
}

TEST(ExtremeProblems, RuleOutEveryStatedSplit) {
  const std::vector<Problem> extremes = extreme_problems(attention_op(), DataType::bf16);
  const std::string entry = "attn:v1:1,128,64,64,4,16016,16016,1,0,1,0,0,0,0";
  EXPECT_TRUE(runs_problems(kH100, extremes, entry));
  EXPECT_FALSE(runs_problems(kH100, extremes, with_field(attention_op(), entry, "split_kv", 16)));
}

}  // namespace
}  // namespace tiletune::testing
