#include <gtest/gtest.h>

#include <algorithm>

#include "kernels/space/space.hpp"
#include "tests/kernels/device/tested_device.hpp"

// Faults in a gemm's bias, gating, block scales and groups. A right kernel commits each of them when it is
// given a spoiled copy of one input.
namespace tiletune::testing {
namespace {

using enum DataType;

// Every family of the device must be right on the problem, and be found wrong with the copy. `spoil` gets the
// input's first `count` elements, which must be all of them.
template <class Element, class Pointer, class Spoil>
void expect_caught(const GemmProblem& problem, const GemmSetup& setup, Pointer GemmOperands::* input,
                   size_t count, Spoil spoil, const std::string& symptom) {
  Workspace& workspace = tested_workspace();
  Device& device = workspace.device();
  GemmVerifier verifier(workspace, problem, setup);
  const size_t bytes = count * sizeof(Element);
  std::vector<Element> elements(count);
  device.copy(elements.data(), verifier.operands(0).*input, bytes, workspace.stream());
  workspace.synchronize();
  spoil(elements);
  const DeviceBuffer copy(device, bytes);
  device.copy(copy.data<Element>(), elements.data(), bytes, workspace.stream());
  workspace.synchronize();
  GemmOperands spoiled = verifier.operands(0);
  spoiled.*input = copy.data<Element>();

  int tested = 0;
  for (const Family family : {"cpu", "portable", "hopper", "cdna"}) {
    if (!family_named(gemm_op(), family).runs_on(tested_target())) continue;
    const std::string config = family_configs(family, tested_target(), problem).at(0);
    const auto launcher = prepare(device, problem, config, verifier.layout());
    const auto fault_with = [&](const GemmOperands& operands) {
      const auto launch = [&](int, const Scratch& scratch, Stream stream) {
        launcher->launch(operands, scratch, stream);
      };
      return verifier.check({launcher->scratch_bytes(), launch}).fault.value_or("right");
    };
    EXPECT_EQ(fault_with(verifier.operands(0)), "right") << config;
    EXPECT_PRED_FORMAT2(::testing::IsSubstring, symptom, fault_with(spoiled)) << config;
    ++tested;
  }
  EXPECT_GT(tested, 0);
}

GemmProblem linear_layer(const Epilogue& epilogue) {
  return sized({.a_type = bf16, .b_type = bf16, .out_type = bf16, .trans_b = true, .epilogue = epilogue}, 1,
               48, 96, 256);
}

TEST(BrokenGemmForm, ABiasOffByOneColumnIsCaught) {
  const GemmProblem problem = linear_layer({.bias = true, .activation = Activation::gelu_tanh});
  expect_caught<uint16_t>(
      problem, {}, &GemmOperands::bias, problem.n,
      [](auto& bias) { std::ranges::rotate(bias, bias.begin() + 1); }, "elements of D are wrong");
}

TEST(BrokenGemmForm, GateAndValueSwappedAreCaught) {
  const GemmProblem problem = linear_layer({.activation = Activation::silu, .gated = true});
  expect_caught<uint16_t>(
      problem, {}, &GemmOperands::b, problem.n * problem.k,
      [](auto& weights) { std::ranges::rotate(weights, weights.begin() + std::ssize(weights) / 2); },
      "elements of D are wrong");
}

TEST(BrokenGemmForm, AWrongScaleBlockIsCaught) {
  const DataType fp8 = on_arch(parse_data_type("fp8"), tested_target().arch);
  const GemmProblem problem =
      sized({.a_type = fp8, .b_type = fp8, .out_type = bf16, .trans_b = true, .scales = Scales::block}, 1, 32,
            256, 512);
  const auto swap_last_blocks_of_k = [](auto& scales) { std::swap(scales.end()[-1], scales.end()[-2]); };
  expect_caught<float>(problem, {}, &GemmOperands::scale_a, 32 * 4, swap_last_blocks_of_k, "row 31,");
  expect_caught<float>(problem, {}, &GemmOperands::scale_b, 2 * 4, swap_last_blocks_of_k,
                       "elements of D are wrong");
}

TEST(BrokenGemmForm, AGroupsLastRowIsCaught) {
  GemmProblem problem = linear_layer({});
  problem.groups = 3;
  const auto expect_moved_end_caught = [&](int group, int rows, const std::string& symptom) {
    expect_caught<int32_t>(
        problem, {.group_ends = {17, 30, 41}}, &GemmOperands::group_ends, 3,
        [&](auto& ends) { ends[group] += rows; }, symptom);
  };
  expect_moved_end_caught(0, -1, "row 16,");  // It gets the next group's B.
  expect_moved_end_caught(2, -1, "row 40,");  // It is not written.
  expect_moved_end_caught(2, 1, "D");         // One row too many is.
}

}  // namespace
}  // namespace tiletune::testing
