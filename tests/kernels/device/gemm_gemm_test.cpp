#include <gtest/gtest.h>

#include <cmath>
#include <numeric>

#include "kernels/numbers/codec.hpp"
#include "tests/kernels/device/gemm_gemm_cases.hpp"
#include "tests/kernels/device/tested_device.hpp"

// Every device has one gemm_gemm family.
namespace tiletune::testing {
namespace {

using enum DataType;

constexpr DataType kPairTypes[] = {f32, f16, bf16, e4m3, e5m2, e4m3fnuz, e5m2fnuz};

Family pair_family() { return tested_workspace().on_host() ? "cpu" : "portable"; }

std::string universal_pair_config(DataType type) {
  return universal_config(tested_target(), gemm_gemm_op(), type).value();
}

TEST(GemmGemm, Spread) {
  const Spread spread = tested_spread(pair_family());
  Dice dice(spread.seed);
  std::vector<Case> cases;
  for (const DataType type : kPairTypes) {
    int64_t transposes = dice.between(0, 15);
    for (const Padding padding : {Padding::none, Padding::aligned, Padding::odd, Padding::none}) {
      const auto length = [&] { return dice.length(spread.longest); };
      transposes ^= padding == Padding::odd ? dice.between(0, 15) : 15;
      const GemmGemmProblem problem =
          sized(pair_kind(type, transposes), dice.between(1, 3), length(), length(), 2 * length(), length());
      const auto config = draw_config(spread.family, tested_target(), problem, problem, dice);
      cases.push_back(pair_case(tested_target(), problem, config.value(), padding, {.seed = spread.seed}));
    }
  }
  expect_right(cases);
}

// With one column, an intermediate that rounds the other way than the reference's shifts a whole row.
TEST(GemmGemm, EdgesOfTheReference) {
  std::vector<Case> cases;
  for (const DataType type : {f16, bf16, e4m3}) {
    const GemmGemmProblem kind{.type = type};
    const auto add = [&](const GemmGemmProblem& problem, const GemmGemmSetup& setup) {
      cases.push_back(pair_case(tested_target(), problem, universal_pair_config(type), Padding::odd, setup));
    };
    add(sized(kind, 20, 500, 300, 1, 64), {});
    add(sized(kind, 1, 1, 1, 1, 1), {});
    for (const int64_t lines : {7, 40})
      add(sized(kind, 5, 17, 9, 32, 8), {.most_intermediate_bytes = lines * 128});
  }
  expect_right(cases);
}

// A holds every value of the type, and B and C are a single 1, so D shows the intermediate itself.
TEST(GemmGemm, RoundsTheIntermediateToNearestEvenAndSaturates) {
  Workspace& workspace = tested_workspace();
  Device& device = workspace.device();
  for (const DataType type : {e4m3, e5m2, e4m3fnuz, e5m2fnuz}) {
    std::vector<uint8_t> codes(257, encode_float(type, 1));
    std::iota(codes.begin(), codes.end() - 1, 0);
    const DeviceBuffer inputs(device, codes.size());
    const DeviceBuffer output(device, 256 * sizeof(float));
    device.copy(inputs.data(), codes.data(), codes.size(), workspace.stream());
    const GemmGemmProblem problem{.type = type, .m = 256};
    const auto launcher =
        GemmGemmDispatch::prepare(device, problem, universal_pair_config(type), dense_layout(problem));
    // These make ties, subnormals and overflows.
    for (const float scale : {1.5F, 1.0625F, 0.3F, 0x1p-5F, 40.0F}) {
      launcher->launch({inputs.data(), inputs.data() + 256, inputs.data() + 256, output.data(), scale, 2},
                       workspace.scratch(launcher->scratch_bytes()), workspace.stream());
      std::vector<float> got(256);
      device.copy(got.data(), output.data(), output.size(), workspace.stream());
      workspace.synchronize();
      for (uint32_t code = 0; code < 256; ++code) {
        const float expected = 2 * decode_float(type, encode_float(type, scale * decode_float(type, code)));
        EXPECT_TRUE(std::isnan(expected) ? std::isnan(got[code]) : got[code] == expected)
            << to_string(type) << ": " << scale << " times code " << code << " gave " << got[code];
      }
    }
  }
}

// A right kernel goes wrong when it is told another problem, or other scales.
TEST(BrokenGemmGemm, IsCaught) {
  for (const DataType type : {f32, f16, bf16, e4m3, e5m2}) {
    SCOPED_TRACE(to_string(type));
    const GemmGemmProblem problem = sized({.type = type}, 1, 48, 768, 1024, 64);
    GemmGemmVerifier verifier(tested_workspace(), problem, {});
    const auto is_wrong = [&](const GemmGemmProblem& told, float moved_scale = 1) {
      const auto launcher = GemmGemmDispatch::prepare(tested_workspace().device(), told,
                                                      universal_pair_config(type), verifier.layout());
      GemmGemmOperands operands = verifier.operands(0);
      operands.intermediate_scale *= moved_scale;
      operands.output_scale /= moved_scale;
      const auto launch = [&](int, const Scratch& scratch, Stream stream) {
        launcher->launch(operands, scratch, stream);
      };
      return verifier.check({launcher->scratch_bytes(), launch}).fault.has_value();
    };
    EXPECT_FALSE(is_wrong(problem));
    EXPECT_TRUE(is_wrong(sized(problem, 1, 48, 767, 1024, 64)));
    EXPECT_TRUE(is_wrong(sized(problem, 1, 48, 768, 1023, 64)));
    EXPECT_TRUE(is_wrong(sized(problem, 1, 48, 768, 1024, 63)));
    // Only the intermediate's rounding tells this from the right result.
    if (is_fp8(type)) {
      EXPECT_TRUE(is_wrong(problem, 1.3F));
    }
  }
}

}  // namespace
}  // namespace tiletune::testing
