#include "kernels/gemm/cdna/space/space.hpp"
#include "kernels/gemm/launch.hpp"
#include "kernels/space/builtin_config.hpp"
#include "tests/kernels/portable/gemm_forms.hpp"

namespace tiletune::testing {
namespace {

using enum DataType;

struct Loop {
  std::string arch;
  DataType type;
  bool teams;

  std::string name() const {
    return arch + "_" + std::string(to_string(type)) + (teams ? "_teams" : "_ring");
  }
  friend std::ostream& operator<<(std::ostream& out, const Loop& loop) { return out << loop.name(); }
};

std::vector<Loop> loops() {
  std::vector<Loop> all;
  for (const bool teams : {true, false}) {
    for (const DataType type : {f16, bf16, i8}) {
      all.push_back({"gfx942", type, teams});
      all.push_back({"gfx950", type, teams});
    }
    all.push_back({"gfx942", e4m3fnuz, teams});
    all.push_back({"gfx950", e4m3, teams});
  }
  return all;
}

// Any config that applies, whether or not a space would offer it.
CdnaGemmConfig random_config(const Target& target, const GemmProblem& problem, bool teams, Dice& dice) {
  while (true) {
    const CdnaGemmConfig config{.block_m = dice.among({16, 32, 48, 64, 80, 96, 128, 160, 192, 224, 256}),
                                .block_n = dice.among({16, 32, 48, 64, 80, 96, 128, 160, 192, 224, 256}),
                                .block_k = dice.among({64, 128, 192, 256, 512}),
                                .waves_m = dice.among({1, 2, 4, 8}),
                                .waves_n = dice.among({1, 2, 4, 8}),
                                .teams = teams ? 1 : 0,
                                .stages = dice.among({1, 2, 3, 4, 5}),
                                .split_k = dice.among({1, 1, 2, 5}),
                                .group_m = dice.among({1, 3, 8}),
                                .xcd_order = dice.among({0, 1})};
    if (!cdna_gemm::why_not(target, problem, config)) return config;
  }
}

class EmulatedCdnaGemm : public NeedsEmulator<::testing::TestWithParam<Loop>> {};

// Sizes that are multiples of 16 are read in place, and the others are copied. One step of K is fewer than
// any loop loads ahead.
TEST_P(EmulatedCdnaGemm, MatchesTheReferenceOnAllTransposes) {
  EmulatedGpu gpu(GetParam().arch);
  Dice dice = dice_for(GetParam().name());
  for (int transposes = 0; transposes < 4; ++transposes) {
    const GemmProblem kind = random_gemm_kind(GetParam().type, transposes, dice);
    const CdnaGemmConfig config = random_config(gpu.target(), kind, GetParam().teams, dice);
    const Padding padding = dice.among({Padding::none, Padding::aligned, Padding::odd});
    const uint64_t seed = dice.between(1, 1'000'000);
    const int64_t steps = dice.between(3, 8);
    for (const GemmProblem& problem :
         {sized(kind, 1, config.block_m + 16, 48, steps * config.block_k + 16),
          sized(kind, 2, 15, config.block_n + 16, config.block_k),
          sized(kind, 1, config.block_m - 1, config.block_n / 32 * 16 + 16, 2 * config.block_k + 43),
          sized(kind, 1, 1, 9, 7)}) {
      gpu.expect_right_in_both_orders(
          gemm_case(gpu.target(), problem, to_string(config), random_setup(problem, padding, seed)));
    }
  }
}

INSTANTIATE_TEST_SUITE_P(Loops, EmulatedCdnaGemm, ::testing::ValuesIn(loops()),
                         [](const auto& each) { return each.param.name(); });

class EmulatedCdnaGemmForms : public NeedsEmulator<::testing::TestWithParam<std::string>> {};

// The forms take turns on the two loops. Block scales change the loops, and so get both.
TEST_P(EmulatedCdnaGemmForms, MatchTheReference) {
  EmulatedGpu gpu(GetParam());
  Dice dice = dice_for(GetParam());
  bool teams = cdna_gemm::loads_directly(gpu.target());
  for (GemmProblem kind : gemm_forms()) {
    if (kind.a_type == f32) continue;
    if (is_fp8(kind.a_type)) kind.a_type = kind.b_type = on_arch(parse_data_type("fp8"), GetParam());
    for (int turn = 0; turn < (kind.scales == Scales::block && !kind.epilogue.bias ? 2 : 1); ++turn) {
      GemmProblem problem = random_form_problem(kind, dice);
      if (cdna_gemm::candidates(gpu.target(), problem).empty()) problem.n = round_up(problem.n, 16);
      teams = !teams;
      expect_form_right(gpu, problem, to_string(random_config(gpu.target(), problem, teams, dice)), dice);
    }
  }
}

TEST_P(EmulatedCdnaGemmForms, SurviveAnyEndsOfGroups) {
  EmulatedGpu gpu(GetParam());
  const std::vector<Case> cases = gemm_group_edges(gpu.target(), {.family = "cdna"});
  ASSERT_GE(cases.size(), 14);
  for (const Case& each : std::span(cases).last(7)) gpu.expect_right(each);
}

INSTANTIATE_TEST_SUITE_P(Chips, EmulatedCdnaGemmForms, ::testing::Values("gfx942", "gfx950"),
                         [](const auto& each) { return each.param; });

class PlantedCdnaFormFault : public NeedsEmulator<::testing::TestWithParam<Fault>> {};

TEST_P(PlantedCdnaFormFault, IsCaught) { expect_form_fault_caught(GetParam(), "cdna"); }

INSTANTIATE_TEST_SUITE_P(Faults, PlantedCdnaFormFault, ::testing::ValuesIn(form_faults("gfx950")),
                         [](const auto& each) { return each.param.name; });

using CdnaGemmOnEmulator = NeedsEmulator<>;

TEST_F(CdnaGemmOnEmulator, AvoidsThePitfalls) {
  EmulatedGpu gpu("gfx950");
  const std::vector<Case> cases = gemm_pitfalls(gpu.target(), {.family = "cdna"});
  EXPECT_GE(cases.size(), 10);
  for (const Case& each : cases) gpu.expect_right(each);
}

TEST_F(CdnaGemmOnEmulator, CopiesAnOperandWhoseStrideIsTooLargeForItsOffsets) {
  const Target target = target_for({.arch = "gfx942"}).value();
  const GemmProblem problem = sized({.trans_b = true}, 1, 256, 256, 64);
  GemmLayout layout = dense_layout(problem);
  const std::string config = family_configs("cdna", target, problem).front();
  EXPECT_EQ(kernel_sources(target, problem, config, layout).size(), 1);
  layout.a.ld = int64_t{1} << 24;
  EXPECT_EQ(kernel_sources(target, problem, config, layout).size(), 2);
}

TEST_F(CdnaGemmOnEmulator, CopiesGatedWeightsWhoseValuesLieTooFarForItsOffsets) {
  const Target target = target_for({.arch = "gfx942"}).value();
  const GemmProblem problem = sized({.trans_b = true, .epilogue = {.gated = true}}, 1, 256, 8192, 64);
  GemmLayout layout = dense_layout(problem);
  const std::string config = family_configs("cdna", target, problem).front();
  layout.b.ld = int64_t{1} << 17;
  EXPECT_EQ(kernel_sources(target, problem, config, layout).size(), 1);
  layout.b.ld = int64_t{1} << 18;
  EXPECT_EQ(kernel_sources(target, problem, config, layout).size(), 2);
}

// The defaults for real chips, on a problem small enough to emulate.
TEST_F(CdnaGemmOnEmulator, HasNoBankConflictsInItsDefaults) {
  for (const char* arch : {"gfx942", "gfx950"}) {
    const Target chip = target_for({.arch = arch}).value();
    EmulatedGpu gpu(arch);
    const DataType fp8 = on_arch(parse_data_type("fp8"), arch);
    for (const GemmProblem& problem : {sized({bf16, bf16, bf16, false, true}, 1, 8192, 8192, 8192),
                                       sized({bf16, bf16, bf16, true, false}, 1, 8192, 8192, 8192),
                                       sized({fp8, fp8, bf16, false, true}, 1, 8192, 8192, 8192),
                                       sized({bf16, bf16, bf16, false, true}, 1, 16, 8192, 8192),
                                       sized({bf16, bf16, bf16, false, false}, 1, 1536, 1536, 1536)}) {
      const std::string config = default_config(chip, problem).value();
      const auto conflicts =
          gpu.bank_conflicts(gemm_case(gpu.target(), sized(problem, 1, 32, 32, 128), config, {}));
      EXPECT_EQ(conflicts.reads, 1) << arch << " " << config;
      EXPECT_EQ(conflicts.writes, cdna_gemm::loads_directly(chip) ? 0 : 1) << arch << " " << config;
    }
  }
}

// Both the writer and the reader lose the swizzle, so the result stays right.
TEST_F(CdnaGemmOnEmulator, ShowsTheBankConflictsOfAnUnswizzledTile) {
  for (const auto& [arch, least] : {std::pair{"gfx942", 4.0}, {"gfx950", 4.0}}) {
    EmulatedGpu gpu(arch, emulator::replacing("cdna_gemm", "return row % 8 ^", "return"));
    const GemmProblem problem = sized({.trans_b = true}, 1, 32, 32, 128);
    const std::string config = family_configs("cdna", gpu.target(), problem).front();
    EXPECT_EQ(gpu.bank_conflicts(gemm_case(gpu.target(), problem, config, {})).reads, least) << arch;
  }
}

struct LoopFault {
  Fault fault;
  bool teams;

  friend std::ostream& operator<<(std::ostream& out, const LoopFault& each) { return out << each.fault; }
};

class PlantedCdnaGemmFault : public NeedsEmulator<::testing::TestWithParam<LoopFault>> {};

TEST_P(PlantedCdnaGemmFault, IsCaught) {
  const auto& [fault, teams] = GetParam();
  EmulatedGpu sound(fault.arch);
  EmulatedGpu faulty(fault.arch, emulator::replacing("cdna_gemm", fault.text, fault.replacement));
  const int team_stages = cdna_gemm::loads_directly(sound.target()) ? 2 : 1;
  const CdnaGemmConfig config{.block_m = 64,
                              .block_n = 128,
                              .block_k = 64,
                              .waves_m = 2,
                              .waves_n = teams ? 4 : 2,
                              .teams = teams ? 1 : 0,
                              .stages = teams ? team_stages : 3,
                              .split_k = 1,
                              .group_m = 1};
  const Case each = gemm_case(sound.target(), sized({}, 1, 64, 128, 448), to_string(config), {});
  sound.expect_right_in_both_orders(each);
  EXPECT_TRUE(faulty.finds_wrong_in_either_order(each));
}

constexpr const char* kMoveBarrier = "  wait_for_memory<kLoadsLeft>();\n  bare_barrier();";
constexpr const char* kRingBarrier = "kAnyLoads>();\n    bare_barrier();";

INSTANTIATE_TEST_SUITE_P(
    Faults, PlantedCdnaGemmFault,
    ::testing::Values(
        LoopFault{{"LooseWaitInTeams", "gfx950", "kIsCdna4 ? kStepLoads :", "kIsCdna4 ? kStepLoads + 1 :"},
                  true},
        LoopFault{{"LooseWaitInRing", "gfx950", "kLaterSteps * kStepLoads", "kLaterSteps * kStepLoads + 1"},
                  false},
        LoopFault{{"MissingBarrierInTeamsOnCdna3", "gfx942", kMoveBarrier, "wait_for_memory<kLoadsLeft>();"},
                  true},
        LoopFault{{"MissingBarrierInTeamsOnCdna4", "gfx950", kMoveBarrier, "wait_for_memory<kLoadsLeft>();"},
                  true},
        LoopFault{{"MissingBarrierInRingOnCdna3", "gfx942", kRingBarrier, "kAnyLoads>();"}, false},
        LoopFault{{"MissingBarrierInRingOnCdna4", "gfx950", kRingBarrier, "kAnyLoads>();"}, false},
        LoopFault{{"WrongSwizzle", "gfx950", "(index % kLineChunks ^ swizzle(row))",
                   "(index % kLineChunks ^ row % 4)"},
                  true},
        LoopFault{
            {"WrongSwizzleOfTransposedReads", "gfx950", "chunk ^ 2 * swizzle(line)", "chunk ^ swizzle(line)"},
            false},
        LoopFault{{"WrongSkew", "gfx942", "fragment % 2 * 2", "0"}, false},
        LoopFault{{"NoZerosPastTheEnd", "gfx950", "{next_, whole_steps_ > 0 ? kWholeRange : 0}",
                   "{whole_steps_ > 0 ? next_ : next_ - (1 - whole_steps_) * step_bytes_, kWholeRange}"},
                  true}),
    [](const auto& each) { return each.param.fault.name; });

}  // namespace
}  // namespace tiletune::testing
