#pragma once

#include "kernels/gemm/launch.hpp"
#include "tests/kernels/portable/emulated.hpp"

// What the emulated tests of both GPU families do with the forms of gemm.
namespace tiletune::testing {

// One of `gemm_forms`, with random transposes. Its sides are ragged, or multiples of 16.
inline GemmProblem random_form_problem(GemmProblem kind, Dice& dice) {
  kind.trans_a = !kind.is_grouped() && dice.one_in(3);
  kind.trans_b = !dice.one_in(3);
  const auto odd = [&] { return dice.among({0, 0, 4, 7}); };
  return sized(kind, dice.between(1, 2), 80 + odd(), (kind.epilogue.gated ? 2 : 1) * (144 + odd()),
               400 + odd());
}

// On that problem, and on one of the same source that is less than a step of K.
inline void expect_form_right(EmulatedGpu& gpu, const GemmProblem& problem, const std::string& config,
                              Dice& dice) {
  const Padding padding = dice.among({Padding::none, Padding::aligned, Padding::odd});
  const uint64_t seed = dice.between(1, 1'000'000);
  const auto case_of = [&](const GemmProblem& each) {
    return gemm_case(gpu.target(), each, config, random_setup(each, padding, seed));
  };
  // Only block scales can add to what the waves share.
  problem.scales == Scales::block ? gpu.expect_right_in_both_orders(case_of(problem))
                                  : gpu.expect_right(case_of(problem));
  gpu.expect_right(case_of(sized(problem, problem.g, problem.m - 64, problem.n % 32 + 32, problem.k - 384)));
}

// Changes to the source that the families share, each of which must make `all_forms_at_once` wrong.
inline std::vector<Fault> form_faults(const char* arch) {
  return {{"BiasOffByOneColumn", arch, "bias_bits(column)}", "bias_bits(column ^ 1)}"},
          {"GateAndValueSwapped", arch, "activated(gate, value)", "activated(value, gate)"},
          {"WrongScaleBlock", arch, "line * scales.line_stride", "(line & ~1) * scales.line_stride"},
          {"GroupsLastRowLeftOut", arch, "found(rows.end_row)", "larger(found(rows.end_row) - 1, 1)"}};
}

inline GemmProblem all_forms_at_once(const Target& target) {
  const DataType fp8 = on_arch(parse_data_type("fp8"), target.arch);
  return sized({.a_type = fp8,
                .b_type = fp8,
                .out_type = DataType::bf16,
                .trans_b = true,
                .scales = Scales::block,
                .epilogue = {.bias = true, .activation = Activation::silu, .gated = true, .residual = true},
                .groups = 2},
               1, 24, 160, 256);
}

inline void expect_form_fault_caught(const Fault& fault, Family family) {
  EmulatedGpu sound(fault.arch);
  EmulatedGpu faulty(fault.arch,
                     emulator::replacing(std::string(family) + "_gemm", fault.text, fault.replacement));
  const GemmProblem problem = all_forms_at_once(sound.target());
  const Case each =
      gemm_case(sound.target(), problem, family_configs(family, sound.target(), problem).at(0), {});
  sound.expect_right(each);
  EXPECT_TRUE(faulty.finds_wrong(each));
}

}  // namespace tiletune::testing
