#include "kernels/space/space.hpp"

#include <limits>
#include <set>
#include <span>

#include "kernels/attention/portable/space/resources.hpp"
#include "kernels/gemm/portable/space/resources.hpp"
#include "kernels/gemm/tiled/space/tile_counts.hpp"
#include "tests/kernels/portable/emulated.hpp"

namespace tiletune::testing {
namespace {

std::vector<Target> targets() {
  std::vector<Target> all;
  for (const char* arch :
       {"gfx906", "gfx90a", "gfx942", "gfx950", "gfx1030", "gfx1100", "gfx1201", "sm_75", "sm_86", "sm_90"}) {
    all.push_back(target_for({.arch = arch}).value());
  }
  return all;
}

int64_t any_length(Dice& dice) {
  return dice.among<int64_t>({1, dice.between(1, 300), dice.between(1, 70'000), 2'000'000'000});
}

template <class ProblemType, class Config>
void expect_covered(const FamilySpace<ProblemType, Config>& space, const Target& target,
                    const ProblemType& problem, DataType type) {
  SCOPED_TRACE(target.arch + " " + to_string(Problem(problem)));
  EXPECT_EQ(space.why_not(target, problem, space.universal(target, type)).value_or(""), "");
  const std::vector<Config> candidates = space.candidates(target, problem);
  ASSERT_FALSE(candidates.empty());
  EXPECT_EQ(space.why_not(target, problem, candidates.front()).value_or(""), "");
}

TEST(PortableSpaces, HaveADefaultAndAUniversalConfigForEveryProblem) {
  Dice dice = dice_for("spaces");
  for (const Target& target : targets()) {
    std::vector<GemmProblem> kinds = gemm_kinds();
    std::ranges::copy(gemm_forms(), std::back_inserter(kinds));
    for (GemmProblem kind : kinds) {
      kind.trans_a = !kind.is_grouped() && dice.one_in(2);
      kind.trans_b = dice.one_in(2);
      expect_covered(PortableGemmFamily::space, target,
                     sized(kind, any_length(dice), any_length(dice), any_length(dice), any_length(dice)),
                     kind.a_type);
    }
    for (AttentionProblem kind : attention_kinds()) {
      for (const int64_t width : {dice.between(1, 576), int64_t{576}}) {
        kind.dim_qk = width;
        kind.dim_v = dice.between(1, 576);
        kind.g = any_length(dice);
        kind.heads_q = any_length(dice);
        kind.with_bias = dice.one_in(2);
        expect_covered(PortableAttentionFamily::space, target,
                       sized(kind, any_length(dice), any_length(dice)), kind.type);
      }
    }
    for (AttentionProblem form : attention_forms()) {
      form = on_arch(Problem(form), target.arch).as<AttentionProblem>();
      form.g = dice.between(1, 300);
      expect_covered(PortableAttentionFamily::space, target,
                     sized(form, dice.among({1, 3, 2000}), dice.between(1, 70'000)), form.type);
    }
  }
}

template <class ProblemType, class Config>
void expect_wild_values_refused(const FamilySpace<ProblemType, Config>& space) {
  for (const Target& target : targets()) {
    for (const auto& field : space.fields) {
      for (const int value : {-1, 999, std::numeric_limits<int>::min(), std::numeric_limits<int>::max()}) {
        Config config = space.universal(target, DataType::f16);
        config.*field.member = value;
        EXPECT_TRUE(space.why_not(target, ProblemType{}, config))
            << target.arch << ' ' << field.facts.name << ' ' << value;
      }
    }
  }
}

TEST(PortableSpaces, RefuseWildValuesInEveryField) {
  expect_wild_values_refused(PortableGemmFamily::space);
  expect_wild_values_refused(PortableAttentionFamily::space);
}

TEST(PortableSpaces, RespectEachChipsSharedMemory) {
  const PortableGemmConfig two_large_stages{256, 256, 64, 2, 4, 32, 1, 2, 1, 8, 0, 0, 1};
  const GemmProblem problem = sized({.trans_b = true}, 1, 4096, 4096, 4096);
  EXPECT_FALSE(portable::why_not(target_for({"gfx950"}).value(), problem, two_large_stages));
  EXPECT_EQ(portable::why_not(target_for({"gfx942"}).value(), problem, two_large_stages),
            "it needs 131072 bytes of shared memory, and gfx942 has 65536");
}

TEST(PortableSpaces, CountAGroupedGemmsTiles) {
  const auto rows = [](int64_t m, int64_t groups) {
    const GemmProblem problem = sized({.groups = groups}, 1, m, 64, 64);
    return std::pair{tiled::usual_tile_rows(problem, 64), tiled::most_tile_rows(problem, 64)};
  };
  using Rows = std::pair<int64_t, int64_t>;
  EXPECT_EQ(rows(129, 0), Rows(3, 3));
  EXPECT_EQ(rows(128, 1), Rows(2, 2));
  EXPECT_EQ(rows(5, 128), Rows(5, 5));
  EXPECT_EQ(rows(512, 128), Rows(128, 134));
  EXPECT_EQ(rows(8192, 8), Rows(132, 135));
}

TEST(PortableSpaces, TuneEveryGemmFieldOnGfx942) {
  const auto configs =
      portable::gemm_candidates(target_for({"gfx942"}).value(), sized({}, 1, 2048, 3072, 8192));
  for (const auto& field : PortableGemmFamily::space.fields) {
    EXPECT_TRUE(std::ranges::any_of(configs, [&](const PortableGemmConfig& each) {
      return each.*field.member != configs[0].*field.member;
    })) << field.facts.name;
  }
}

// A block with only some of the output's columns repeats the first product.
TEST(PortableSpaces, GiveABlockWholeHeadsOf128OnMatrixUnits) {
  const AttentionProblem prefill{.g = 128, .seq_q = 4096, .seq_k = 4096, .dim_qk = 128, .dim_v = 128};
  for (const Target& target : targets()) {
    if (portable::matrix_unit(target) == MatrixUnit::none) continue;
    EXPECT_EQ(portable::attention_candidates(target, prefill).front().block_dv, 0) << target.arch;
  }
}

TEST(PortableSpaces, TuneBothOfAttentionsInstructions) {
  const AttentionProblem problem{.type = DataType::e4m3fnuz,
                                 .out_type = DataType::bf16,
                                 .seq_q = 1024,
                                 .seq_k = 1024,
                                 .dim_qk = 64,
                                 .dim_v = 64};
  std::set<std::pair<int, int>> pairs;
  for (const PortableAttentionConfig& config :
       portable::attention_candidates(target_for({"gfx942"}).value(), problem)) {
    pairs.emplace(config.qk_instruction, config.pv_instruction);
  }
  EXPECT_EQ(pairs, (std::set<std::pair<int, int>>{
                       {16032, 16032}, {16032, 116016}, {32016, 32016}, {32016, 132008}}));
}

}  // namespace
}  // namespace tiletune::testing
