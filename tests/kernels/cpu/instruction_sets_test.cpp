#include <gtest/gtest.h>

#include <bit>
#include <cmath>
#include <numeric>
#include <vector>

#include "kernels/attention/cpu/softmax.hpp"
#include "kernels/gemm/cpu/blocks.hpp"
#include "kernels/numbers/codec.hpp"

namespace tiletune::cpu {
namespace {

// The other tests reach only the best of them.
std::vector<Isa> supported_isas() {
  std::vector<Isa> isas{Isa::baseline, Isa::avx2, Isa::avx512};
  std::erase_if(isas, [](Isa isa) { return isa > best_isa(); });
  return isas;
}

void expect_exact_product(const MicroKernel& kernel) {
  constexpr BlockShape kShape{.rows = 11, .columns = 70, .depth = 9};
  std::vector<float> a(kShape.rows * kShape.depth);
  std::vector<float> b(kShape.depth * kShape.columns);
  std::iota(a.begin(), a.end(), -40);
  std::iota(b.begin(), b.end(), -300);
  std::vector<float> left(left_floats(kernel, kShape.rows, kShape.depth));
  std::vector<float> right(right_floats(kernel, kShape.depth, kShape.columns));
  std::vector<float> product(sums_floats(kernel, kShape.rows, kShape.columns), std::nanf(""));
  const Sums sums{product.data(), sums_ld(kernel, kShape.columns)};

  const LeftBlock block = pack_left(kernel, {a.data(), DataType::f32, kShape.depth, false}, kShape.rows,
                                    kShape.depth, left.data());
  pack_right(kernel, {b.data(), DataType::f32, kShape.depth, true}, kShape.depth, kShape.columns,
             right.data());
  for (const bool add : {false, true}) multiply(kernel, block, right.data(), kShape, sums, add);

  for (int row = 0; row < kShape.rows; ++row) {
    for (int column = 0; column < kShape.columns; ++column) {
      const float* terms = &a[row * kShape.depth];
      ASSERT_EQ(sums.row(row)[column],
                2 * std::inner_product(terms, terms + kShape.depth, &b[column * kShape.depth], 0.0F));
    }
  }
}

TEST(InstructionSets, EveryRegisterTileMultipliesExactly) {
  for (const Isa isa : supported_isas()) {
    for (const RegisterTile tile : kRegisterTiles) expect_exact_product(micro_kernel(tile, isa));
  }
}

TEST(InstructionSets, SixteenBitConversionsAgreeWithTheCodecs) {
  std::vector<uint16_t> codes(65535);
  std::iota(codes.begin(), codes.end(), 0);
  std::vector<float> values(codes.size());
  std::vector<uint16_t> narrowed(codes.size());
  for (const Isa isa : supported_isas()) {
    for (const DataType type : {DataType::f16, DataType::bf16}) {
      widener(type, isa)(codes.data(), std::ssize(codes), values.data());
      for (const uint16_t code : codes) {
        const float expected = decode_float(type, code);
        ASSERT_TRUE(values[code] == expected || (std::isnan(values[code]) && std::isnan(expected))) << code;
        values[code] = std::isfinite(expected) ? expected * 1.25F : 0;
      }
      narrower(type, isa)(values.data(), std::ssize(codes), narrowed.data());
      for (const uint16_t code : codes) ASSERT_EQ(narrowed[code], encode_float(type, values[code])) << code;
    }
  }
}

TEST(InstructionSets, TheSoftmaxIsAccurateAndKeepsMaskedScoresOut) {
  constexpr int kCount = 4 * kWidestVector;
  const auto score = [](int i) { return i == 1 ? -HUGE_VALF : 3 - 0.25F * static_cast<float>(i); };
  for (const Isa isa : supported_isas()) {
    RunningSoftmax running;
    std::vector<float> scores(kCount, -HUGE_VALF);
    softmax_step(isa)(running, scores.data(), kCount);
    EXPECT_EQ(running.total, 0);
    for (int i = 0; i < kCount; ++i) scores[i] = score(i);
    EXPECT_EQ(softmax_step(isa)(running, scores.data(), kCount), 0);
    for (int i = 0; i < kCount; ++i) EXPECT_NEAR(scores[i], std::exp(score(i) - 3), 2e-6 * scores[i]) << i;
    EXPECT_NEAR(running.total, std::accumulate(scores.begin(), scores.end(), 0.0), 1e-5);
  }
}

TEST(InstructionSets, TheCapIsAccurateNearZeroAndFarBeyondIt) {
  std::vector<float> scores(32 * kWidestVector);
  for (int i = 0; i < std::ssize(scores); ++i)
    scores[i] = static_cast<float>((i % 2 == 0 ? 1e-9 : -1e-9) * std::pow(1.1, i));
  for (const Isa isa : supported_isas()) {
    for (const float limit : {0.01F, 50.0F, 1e30F}) {
      std::vector<float> capped = scores;
      cap_step(isa)(capped.data(), static_cast<int>(capped.size()), limit);
      for (size_t i = 0; i < scores.size(); ++i)
        EXPECT_NEAR(capped[i] / (limit * std::tanh(double{scores[i]} / limit)), 1, 1e-6) << scores[i];
    }
  }
}

TEST(InstructionSets, I8RoundsToEvenAndSaturates) {
  const std::vector<float> values{0.5F, 1.5F, -2.5F, 126.6F, 1e9F, -1e9F};
  std::vector<int8_t> narrowed(values.size());
  narrower(DataType::i8)(values.data(), std::ssize(values), narrowed.data());
  EXPECT_EQ(narrowed, (std::vector<int8_t>{0, 2, -2, 127, 127, -128}));
}

}  // namespace
}  // namespace tiletune::cpu
