#include "kernels/gemm/portable/family.hpp"
#include "kernels/gemm/portable/space/resources.hpp"
#include "tests/kernels/portable/gemm_forms.hpp"

namespace tiletune::testing {
namespace {

using enum DataType;

std::vector<Trait> traits() {
  std::vector<Trait> all;
  const auto add = [&](const char* arch, std::initializer_list<int> sizes,
                       std::initializer_list<DataType> types) {
    for (const int size : sizes) {
      for (const DataType type : types) all.push_back({arch, size, type});
    }
  };
  add("gfx90a", {16, 32}, {f32, bf16, i8});
  add("gfx90a", {16}, {e5m2fnuz});
  add("gfx942", {16, 32}, {f16, i8, e4m3fnuz});
  add("gfx950", {16, 32}, {f16, bf16, i8, e4m3});
  add("gfx1100", {16}, {f16, bf16, i8});
  add("gfx1201", {16}, {f16, bf16, i8, e4m3});
  add("sm_90", {16}, {f16, bf16, i8, e4m3, e4m3fnuz});
  add("sm_90", {0}, {f32});
  add("gfx1030", {0}, {i8});
  add("gfx906", {0}, {f16});
  return all;
}

// Any config that applies, whether or not a space would offer it.
PortableGemmConfig random_config(const Target& target, const GemmProblem& problem, int size, Dice& dice) {
  while (true) {
    const PortableGemmConfig config{.block_m = dice.among({16, 32, 48, 64, 96, 128}),
                                    .block_n = dice.among({16, 32, 48, 64, 96, 128}),
                                    .block_k = dice.among({8, 16, 32, 64, 96, 128}),
                                    .waves_m = dice.among({1, 2, 4}),
                                    .waves_n = dice.among({1, 2, 4}),
                                    .instruction_rows = size,
                                    .kpack = dice.among({1, 2, 4}),
                                    .stages = dice.among({1, 2, 3, 4}),
                                    .split_k = dice.among({1, 1, 2, 5}),
                                    .group_m = dice.among({1, 3, 8}),
                                    .xcd_order = dice.among({0, 1}),
                                    .lds_layout = dice.among({0, 1, 2})};
    if (!portable::why_not(target, problem, config)) return config;
  }
}

class EmulatedGemm : public NeedsEmulator<::testing::TestWithParam<Trait>> {};

// Two transposes get ragged shapes and narrow loads, and two get wide loads and tiles that overhang.
TEST_P(EmulatedGemm, MatchesTheReferenceOnAllTransposes) {
  EmulatedGpu gpu(GetParam().arch);
  Dice dice = dice_for(GetParam().name());
  const int first_ragged = dice.among({0, 1});
  for (int transposes = 0; transposes < 4; ++transposes) {
    const GemmProblem kind = random_gemm_kind(GetParam().type, transposes, dice);
    const bool ragged = (transposes == 0 || transposes == 3) == (first_ragged == 0);
    const int64_t grain = dice.among({16, 16, 4});
    const auto shapes = ragged ? std::vector{sized(kind, 1, 127, 41, 43), sized(kind, 1, 1, 9, 299)}
                               : std::vector{sized(kind, 2, 128 + grain, 64 + grain, 320 + grain)};
    const PortableGemmConfig config = random_config(gpu.target(), shapes[0], GetParam().size, dice);
    const Padding padding = ragged ? Padding::odd : dice.among({Padding::none, Padding::aligned});
    const uint64_t seed = dice.between(1, 1'000'000);
    for (const GemmProblem& problem : shapes) {
      gpu.expect_right(
          gemm_case(gpu.target(), problem, to_string(config), random_setup(problem, padding, seed)));
    }
  }
}

INSTANTIATE_TEST_SUITE_P(Traits, EmulatedGemm, ::testing::ValuesIn(traits()),
                         [](const auto& each) { return each.param.name(); });

class EmulatedGemmForms : public NeedsEmulator<::testing::TestWithParam<Vendor>> {};

// The forms take turns on the vendor's instructions.
TEST_P(EmulatedGemmForms, MatchTheReference) {
  using Unit = std::pair<const char*, int>;
  const std::vector<Unit> units =
      GetParam() == Vendor::amd
          ? std::vector<Unit>{{"gfx942", 16}, {"gfx950", 32}, {"gfx1201", 16}, {"gfx906", 0}, {"gfx1100", 16}}
          : std::vector<Unit>{{"sm_90", 16}};
  Dice dice = dice_for(units[0].first);
  size_t turn = dice.between(0, 4);
  for (const GemmProblem& kind : gemm_forms()) {
    const auto& [arch, size] = units[turn++ % units.size()];
    EmulatedGpu gpu(arch);
    const GemmProblem problem = random_form_problem(kind, dice);
    const bool has_size = !portable::instructions_for(gpu.target(), size, kind.a_type, kind.b_type).empty();
    expect_form_right(gpu, problem,
                      to_string(random_config(gpu.target(), problem, has_size ? size : 0, dice)), dice);
  }
}

TEST_P(EmulatedGemmForms, SurviveAnyEndsOfGroups) {
  EmulatedGpu gpu(GetParam() == Vendor::amd ? "gfx942" : "sm_90");
  const std::vector<Case> cases = gemm_group_edges(gpu.target(), {.family = "portable"});
  ASSERT_GE(cases.size(), 14);
  for (const Case& each : std::span(cases).first(7)) gpu.expect_right(each);
}

INSTANTIATE_TEST_SUITE_P(Vendors, EmulatedGemmForms, ::testing::Values(Vendor::amd, Vendor::nvidia),
                         [](const auto& each) { return each.param == Vendor::amd ? "amd" : "nvidia"; });

using EmulatedGating = NeedsEmulator<>;

// A wave that is one instruction wide finds each gate's value in another lane.
TEST_F(EmulatedGating, WorksInTheNarrowestWaves) {
  const GemmProblem problem =
      sized({.epilogue = {.bias = true, .activation = Activation::silu, .gated = true}}, 1, 40, 2 * 72, 48);
  for (const auto& [arch, size, width] :
       {std::tuple{"gfx90a", 16, 16}, {"gfx1201", 16, 16}, {"gfx906", 0, 32}, {"sm_90", 0, 16}}) {
    EmulatedGpu gpu(arch);
    const PortableGemmConfig config{32, 2 * width, 16, 1, 2, size, 1, 2, 1, 8};
    gpu.expect_right(gemm_case(gpu.target(), problem, to_string(config), {}));
  }
}

class PlantedGemmFormFault : public NeedsEmulator<::testing::TestWithParam<Fault>> {};

TEST_P(PlantedGemmFormFault, IsCaught) { expect_form_fault_caught(GetParam(), "portable"); }

INSTANTIATE_TEST_SUITE_P(Faults, PlantedGemmFormFault, ::testing::ValuesIn(form_faults("sm_90")),
                         [](const auto& each) { return each.param.name; });

using EmulatedGemmPitfalls = NeedsEmulator<>;

TEST_F(EmulatedGemmPitfalls, AreAvoidedOnGfx942) {
  EmulatedGpu gpu("gfx942");
  for (const Case& each : gemm_pitfalls(gpu.target(), {.family = "portable"})) gpu.expect_right(each);
}

class PlantedGemmFault : public NeedsEmulator<::testing::TestWithParam<Fault>> {};

TEST_P(PlantedGemmFault, IsCaught) {
  const Fault& fault = GetParam();
  const GemmProblem problem = sized({.trans_b = true}, 1, 64, 64, 256);
  EmulatedGpu sound(fault.arch);
  EmulatedGpu faulty(fault.arch, emulator::replacing("portable_gemm", fault.text, fault.replacement));
  const Case each = gemm_case(sound.target(), problem,
                              to_string(PortableGemmFamily::space.universal(sound.target(), f16)), {});
  sound.expect_right(each);
  EXPECT_TRUE(faulty.finds_wrong(each));
}

INSTANTIATE_TEST_SUITE_P(
    Faults, PlantedGemmFault,
    ::testing::Values(Fault{"WrongMfmaLayout", "gfx942", "group() * kRun", "(group() ^ 1) * kRun"},
                      Fault{"WrongWmmaLayout", "gfx1100", "row(0) % 2 * 8 + row(0) / 2", "row(0)"},
                      Fault{"MissingBarrier", "gfx942", "barrier();\n        write = read;", "write = read;"},
                      Fault{"MissingWait", "sm_90", "        wait_for_copy_groups<kAhead - 1>();", ""}),
    [](const auto& each) { return each.param.name; });

}  // namespace
}  // namespace tiletune::testing
