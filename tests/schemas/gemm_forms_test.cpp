#include <set>

#include "schemas/ops/gemm.hpp"
#include "tests/support/refusal.hpp"

namespace tiletune {
namespace {

const std::string kShape = " -g 1 -m 30 -n 50 -k 70";
const std::string kTransposesAndShape = " -transA false -transB false" + kShape;

std::string text_of(const std::string& flags) { return to_string(parse_problem(flags + kShape)); }

std::set<DataType> types_of(const std::string& flags) {
  std::set<DataType> types;
  for (const Problem& problem : expand_problem(flags + kShape))
    types.insert(problem.as<GemmProblem>().a_type);
  return types;
}

TEST(GemmForms, TheirFlagsPrintLastAndInOneOrder) {
  EXPECT_EQ(
      text_of("-groups 8 -residual 1 -GATED true -activation=gelu_tanh -bias true -scales block -t fp8"),
      "-t fp8 -out_datatype f32" + kTransposesAndShape +
          " -scales block -bias true -activation gelu_tanh -gated true -residual true -groups 8");
  EXPECT_EQ(text_of("-t i8 -scales row"), "-t i8 -out_datatype f32" + kTransposesAndShape + " -scales row");
}

TEST(GemmForms, FlagsThatAreOffLeaveTheEarlierText) {
  const std::string off = "-bias false -activation none -gated false -residual false ";
  EXPECT_EQ(text_of(off + "-t f16 -scales tensor"), "-t f16 -out_datatype f16" + kTransposesAndShape);
  EXPECT_EQ(text_of(off + "-t i8"), "-t i8 -out_datatype i32" + kTransposesAndShape);
  EXPECT_EQ(text_of(off + "-t e4m3 -scales row -fast_accum true"),
            "-t e4m3 -out_datatype f32" + kTransposesAndShape + " -fast_accum true -scales row");
}

TEST(GemmForms, EachMakesANewKeyThatReadsBack) {
  std::set<std::string> texts;
  for (const std::string flags :
       {"", "-bias true", "-activation relu", "-activation gelu", "-activation gelu_tanh", "-activation silu",
        "-gated true", "-residual true", "-scales row", "-scales block", "-groups 1", "-groups 2"}) {
    const std::string line = "-t fp8 " + flags;
    const std::string text = text_of(line);
    EXPECT_TRUE(texts.insert(text).second) << flags;
    EXPECT_EQ(expand_problem(text), std::vector{parse_problem(line + kShape)}) << flags;
  }
}

TEST(GemmForms, AListExpandsToWhatMakesSense) {
  using enum DataType;
  EXPECT_EQ(types_of("-bias true"), (std::set{f32, f16, bf16, fp8}));
  EXPECT_EQ(types_of("-groups 4"), (std::set{f32, f16, bf16, i8, fp8}));
  EXPECT_EQ(types_of("-scales block"), std::set{fp8});
  EXPECT_EQ(types_of("-scales row"), std::set{fp8});
  EXPECT_EQ(expand_problem("-t f16 -gated true" + kShape).size(), 4);
  const std::vector<Problem> grouped = expand_problem("-t f16 -groups 4" + kShape);
  EXPECT_EQ(grouped.size(), 2);
  for (const Problem& problem : grouped) EXPECT_FALSE(problem.as<GemmProblem>().trans_a);
}

TEST(GemmForms, GatesAndValuesBothCountAndEachRowCountsOnce) {
  for (const char* flags : {"-t f16 -gated true", "-t f16 -groups 8"})
    EXPECT_EQ(flops(parse_problem(flags + kShape)), 2 * 30 * 50 * 70) << flags;
}

TEST(GemmForms, ContradictionsAreRefusedWithTheirCause) {
  const std::vector<std::pair<std::string, std::string>> cases{
      {"-t f16 -activation tanh" + kShape, "-activation"},
      {"-t f16 -bias 2" + kShape, "-bias must be true or false"},
      {"-t f16 -gated true -g 1 -m 4 -n 5 -k 4", "-gated true needs an even -n, not 5"},
      {"-t f16 -gated true -g 1 -m 4 -k 4", "lacks -n"},
      {"-t f16 -scales block" + kShape, "-scales block is for 8-bit floats"},
      {"-t i8 -scales block" + kShape, "-scales block is for 8-bit floats"},
      {"-t fp8 -scales block -fast_accum true" + kShape, "cannot go with -fast_accum"},
      {"-t bf16 -scales row" + kShape, "-scales row is for 8-bit floats and i8"},
      {"-t i8 -scales row -out_datatype i32" + kShape, "another -out_datatype"},
      {"-t i8 -bias true" + kShape, "need a floating-point output"},
      {"-t f16 -groups 0" + kShape, "-groups must be"},
      {"-t f16 -groups 2 -g 3 -m 4 -n 4 -k 4", "-groups needs -g 1"}};
  for (const auto& each : cases)
    EXPECT_TRUE(testing::refuses([&] { parse_problem(each.first); }, {each.second})) << each.first;
}

}  // namespace
}  // namespace tiletune
