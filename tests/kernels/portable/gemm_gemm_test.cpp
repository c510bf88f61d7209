#include <set>

#include "kernels/gemm_gemm/portable/space/resources.hpp"
#include "tests/kernels/device/gemm_gemm_cases.hpp"
#include "tests/kernels/portable/emulated.hpp"
#include "tests/kernels/portable/own_space.hpp"

namespace tiletune::testing {
namespace {

using enum DataType;

struct InstructionPair {
  std::string arch;
  DataType type;
  int first;
  int second;

  std::string name() const { return fmt::format("{}_{}_{}_{}", arch, to_string(type), first, second); }
  friend std::ostream& operator<<(std::ostream& out, const InstructionPair& each) {
    return out << each.name();
  }
};

std::vector<InstructionPair> instruction_pairs() {
  return {{"gfx90a", f32, 16004, 32002},       {"gfx90a", e5m2fnuz, 132008, 116016},
          {"gfx942", f16, 32008, 16016},       {"gfx942", e4m3fnuz, 16032, 32016},
          {"gfx942", e5m2fnuz, 32016, 116016}, {"gfx950", bf16, 16032, 32008},
          {"gfx950", e4m3, 16128, 32064},      {"gfx950", e5m2, 132016, 16128},
          {"gfx1100", f16, 16016, 16016},      {"gfx1201", e4m3, 116016, 16016},
          {"gfx1201", bf16, 16016, 0},         {"gfx906", f16, 0, 0},
          {"sm_90", f16, 16016, 16016},        {"sm_90", e4m3, 16032, 16032},
          {"sm_90", e5m2, 0, 116016},          {"sm_90", f32, 0, 0}};
}

// Any config that applies, whether or not a space would offer it.
std::string random_config(const Target& target, const GemmGemmProblem& problem, const InstructionPair& pair,
                          Dice& dice) {
  while (true) {
    const PortableGemmGemmConfig config{.block_m = dice.among({16, 32, 64}),
                                        .block_n = dice.among({16, 32, 64, 128}),
                                        .block_o = dice.among({32, 64, 128}),
                                        .block_k = dice.among({8, 16, 32, 64, 128}),
                                        .step_n = dice.among({8, 16, 32, 64, 128}),
                                        .waves_m = dice.among({1, 2}),
                                        .waves_n = dice.among({1, 2, 4}),
                                        .first_instruction = pair.first,
                                        .second_instruction = pair.second,
                                        .stages = dice.among({1, 2, 3}),
                                        .split_n = 1};
    if (!portable::why_not(target, problem, config)) return to_string(config);
  }
}

class EmulatedGemmGemm : public NeedsEmulator<::testing::TestWithParam<InstructionPair>> {};

TEST_P(EmulatedGemmGemm, MatchesTheReference) {
  const InstructionPair& pair = GetParam();
  EmulatedGpu gpu(pair.arch);
  Dice dice = dice_for(pair.name());
  const GemmGemmProblem kind = pair_kind(pair.type, dice.between(0, 15));
  const std::string config = random_config(gpu.target(), kind, pair, dice);
  const Padding padding = dice.among({Padding::none, Padding::aligned, Padding::odd});
  const int64_t ragged = dice.among({0, 0, 5});
  gpu.expect_right_in_both_orders(pair_case(
      gpu.target(), sized(kind, 2, 16 + ragged, 144 + ragged, 144 + ragged, 16 + ragged), config, padding));
  // A tenth or more of an E4M3 intermediate saturates here.
  gpu.expect_right(pair_case(
      gpu.target(), sized(kind, 2, 48 + ragged, 16 + ragged, 272 + ragged, 80 + ragged),
      with_field(gemm_gemm_op(), config, "split_n", dice.among({2, 6})), padding, {.intermediate_rms = 300}));
}

INSTANTIATE_TEST_SUITE_P(Pairs, EmulatedGemmGemm, ::testing::ValuesIn(instruction_pairs()),
                         [](const auto& each) { return each.param.name(); });

class PlantedGemmGemmFault : public NeedsEmulator<::testing::TestWithParam<Fault>> {};

// In 8-bit floats, where the tolerance is widest.
TEST_P(PlantedGemmGemmFault, IsCaught) {
  const Fault& fault = GetParam();
  EmulatedGpu sound(fault.arch);
  EmulatedGpu faulty(fault.arch, emulator::replacing("portable_gemm_gemm", fault.text, fault.replacement));
  const Case each =
      pair_case(sound.target(), sized({.type = e4m3fnuz}, 1, 32, 64, 192, 32),
                "attn:v2:1,32,32,32,32,32,1,2,16032,116016,1,3", Padding::none, {.intermediate_rms = 100});
  sound.expect_right_in_both_orders(each);
  EXPECT_TRUE(faulty.finds_wrong_in_either_order(each));
}

INSTANTIATE_TEST_SUITE_P(
    Faults, PlantedGemmGemmFault,
    ::testing::Values(Fault{"Truncation", "gfx942", "bit_cast<u32>(size + shift)",
                            "bit_cast<u32>(size + shift) - (size + shift - shift > size)"},
                      Fault{"EarlySaturation", "gfx942", "? 240 : 448", "? 224 : 448"},
                      Fault{"LastPartLeftOut", "gfx942", "part < parts &&", "part + 1 < parts &&"},
                      Fault{"RowsOfCStayPut", "gfx942", ".from(column, n)", ".from(column, first_n)"},
                      Fault{"NoBarrierBeforeRefill", "gfx942", "if (config::stages == 1) barrier();", ""}),
    [](const auto& each) { return each.param.name; });

TEST(GemmGemmSpace, OffersEachProductItsOwnInstruction) {
  const Target target = target_for({.arch = "gfx942"}).value();
  std::set<std::pair<int, int>> offered;
  for (const std::string& config : portable_space(target, "-t fp8 -g 1 -m 384 -k 768 -n 3072 -gemmO 768")) {
    offered.emplace(field_of(gemm_gemm_op(), config, "first_instruction"),
                    field_of(gemm_gemm_op(), config, "second_instruction"));
  }
  for (const int first : {16032, 32016}) {
    for (const int second : {16032, 32016, 116016})
      EXPECT_TRUE(offered.contains({first, second})) << first << second;
  }
}

TEST(GemmGemmSpace, HasAConfigForEveryArchTypeAndExtreme) {
  for (const char* arch :
       {"cpu", "gfx906", "gfx90a", "gfx942", "gfx950", "gfx1100", "gfx1201", "sm_86", "sm_90"}) {
    const Target target = target_for({.arch = arch}).value();
    for (const DataType type : {f32, bf16, fp8, e5m2}) {
      const std::string universal = universal_config(target, gemm_gemm_op(), type).value();
      const std::vector<Problem> extremes = extreme_problems(gemm_gemm_op(), type);
      for (const Problem& problem : extremes)
        EXPECT_EQ(why_inapplicable(target, problem, universal).value_or(""), "")
            << arch << to_string(problem);
      for (const Problem& problem : {extremes.front(), extremes.back()})
        EXPECT_TRUE(default_config(target, problem)) << arch << to_string(problem);
    }
  }
}

TEST(GemmGemmSpace, DeclinesIntegersAndFusions) {
  for (const std::string flags : {"-t i8", "-t f4", "-t f16 -supportsSplitK false"})
    EXPECT_TRUE(why_declined(parse_problem(flags + " -g 1 -m 8 -k 8 -n 8 -gemmO 8"))) << flags;
}

}  // namespace
}  // namespace tiletune::testing
