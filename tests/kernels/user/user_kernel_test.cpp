#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cmath>
#include <nlohmann/json.hpp>
#include <set>

#include "kernels/user/translation_unit.hpp"
#include "tests/support/files.hpp"
#include "tests/support/refusal.hpp"

namespace tiletune::user {
namespace {

using Json = nlohmann::ordered_json;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::Not;
using tiletune::testing::refuses;
using tiletune::testing::TemporaryDirectory;

Expression expression_of(const std::string& text) { return {"grid", text, {{"n", "mode"}, {"max", "f16"}}}; }
Variables with_n(double n) { return {{"n", n}, {"mode", word_code("max")}}; }

TEST(Expression, ComputesWholeNumbersExactly) {
  for (const auto& [text, n, expected] :
       std::vector<std::tuple<std::string, double, int64_t>>{{"ceil_div(n, 64)", 128, 2},
                                                             {"ceil_div(n, 64)", 129, 3},
                                                             {"ceil_div(n, 3)", 0x1p53 - 1, 3002399751580331},
                                                             {"2 * n / 49", 49, 2},
                                                             {"n * n", 3e6, 9'000'000'000'000},
                                                             {"1 + n % 4 * 2", 7, 7},
                                                             {"floor(n / 2)", 7, 3},
                                                             {"2 ^ ceil(log2(n))", 0x1p29, 1 << 29},
                                                             {"min(n, 5, 9) + max(n, 1)", 7, 12},
                                                             {"sizeof('f16')", 0, 2},
                                                             {"mode == 'max' && !(n != 3) ? 10 : 20", 3, 10},
                                                             {"mode != 'f16' || false", 0, 1},
                                                             {"n == 0 || 8 % n == 0", 0, 1},
                                                             {"(n <= 1) + (n >= 1)", 1, 2}}) {
    EXPECT_EQ(expression_of(text).whole_number(with_n(n), 0), expected) << text;
  }
}

TEST(Expression, RefusesWhatIsNoSize) {
  for (const auto& [text, cause] :
       std::map<std::string, std::string>{{"n / 4", "is 1.5 with n=6, and must be a whole number"},
                                          {"5 - n", "is -1 with n=6, and must be at least 1"},
                                          {"n ^ 21", "below 2^53"},
                                          {"n ^ 30 % 7", "finite"},
                                          {"ceil_div(n, 0)", "finite"},
                                          {"mode", "whole number"},
                                          {"m + 1", "m is unknown here; use n, mode"},
                                          {"n = 6", "write =="},
                                          {"n, 2", "comma"},
                                          {"n +", "syntax"},
                                          {"", "syntax"},
                                          {"n // 2", "syntax"},
                                          {"cdiv(n, 2)", "syntax"},
                                          {"mode == 'min'", "the value 'min'"},
                                          {"mode == 'max", "quote"},
                                          {"\"n\"", "syntax"}}) {
    const std::string written = text;
    EXPECT_TRUE(refuses([&] { expression_of(written).whole_number(with_n(6), 1); }, {"grid: ", cause}))
        << text;
  }
}

class Described : public ::testing::Test {
 protected:
  Described() { folder_.write("scale.hip", "// The source.\n"); }

  // The patch is merged as in RFC 7386, and `x` into the second argument.
  const Description& describe(const std::string& patch = "{}", const std::string& x = "{}") {
    Json json = Json::parse(R"json({
      "op": "scale", "source": "scale.hip", "kernel": "scale<T, BLOCK>", "types": ["f16", "f32"], "sizes": ["n"],
      "labels": {"mode": ["plain", "fancy"], "eps": [1e-5, 0.5]},
      "parameters": {"BLOCK": [128, 64, 2048], "FAST": [false, true], "WAY": ["up", "down"]},
      "constraints": ["!FAST || WAY == 'up'"], "grid": "ceil_div(n, BLOCK)", "block": "BLOCK",
      "arguments": [{"name": "y", "type": "T", "shape": ["n"], "role": "out"}, {"name": "x", "type": "T", "shape": ["n"]}],
      "reference": {"config": {"BLOCK": 64}}, "tolerance": {"relative": 0.01}})json");
    json["arguments"][1].merge_patch(Json::parse(x));
    json.merge_patch(Json::parse(patch));
    return description_ = read_description(folder_.write("scale.json", json.dump()));
  }

  Instance instance(const std::string& flags = "-t f16 -n 1000 -mode plain -eps 0.00001") const {
    return {description_, parse_problem("-op scale " + flags), target_for({.arch = "sm_90"}).value()};
  }

  TemporaryDirectory folder_;
  Description description_;
};

TEST_F(Described, TheSpaceStartsWithTheFirstValuesAndKeepsToTheDevice) {
  describe();
  EXPECT_THAT(instance().space(), ElementsAre("BLOCK=128,FAST=false,WAY=up", "BLOCK=128,FAST=false,WAY=down",
                                              "BLOCK=128,FAST=true,WAY=up", "BLOCK=64,FAST=false,WAY=up",
                                              "BLOCK=64,FAST=false,WAY=down", "BLOCK=64,FAST=true,WAY=up"));
  EXPECT_EQ(instance().to_string(instance().reference_config()), "BLOCK=64,FAST=false,WAY=up");
  describe(R"({"shared_bytes": "BLOCK * 2048"})");
  EXPECT_EQ(instance().space().size(), 3);
  describe(R"({"grid": [1, "n * 100"]})");
  EXPECT_TRUE(instance().space().empty());
  EXPECT_THAT(instance().why_no_config(), HasSubstr("grid is 1 x 100000 x 1, which is too large for sm_90"));
}

TEST_F(Described, AMistakeNamesItsField) {
  for (const auto& mistake : std::map<std::string, std::string>{
           {R"({"blocks": 1})", "blocks: there is no such field"},
           {R"({"op": "gemm"})", "op: "},
           {R"({"op": 3})", "op: it must be a string"},
           {R"({"grid": null})", "grid: it is missing"},
           {R"({"grid": [1, 1, 1, 1]})", "grid: it must have 1 to 3 entries"},
           {R"({"block": [1, {}]})", "block[1]: it must be a number"},
           {R"({"block": "BLOCK - 100"})", "block: 'BLOCK - 100' is -36 with BLOCK=64"},
           {R"({"shared_bytes": -1})", "shared_bytes: '-1' is -1"},
           {R"({"source": "other.hip"})", "source: "},
           {R"({"source": "."})", "source: "},
           {R"({"kernel": "scale<n>"})", "kernel: n is a size"},
           {R"({"kernel": "scale;"})", "kernel: it must be a kernel's name"},
           {R"({"types": ["f16", "half"]})", "types[1]: 'half' is not f32"},
           {R"({"types": null})", "arguments[0].type: T needs"},
           {R"({"sizes": ["n", "weight"]})", "sizes[1]: -weight has a meaning"},
           {R"({"parameters": {"n": [1]}})", "parameters.n: the name n is taken"},
           {R"({"parameters": {"BLOCK": []}})", "parameters.BLOCK: it has no value"},
           {R"({"parameters": {"BLOCK": [64, 64]}})", "parameters.BLOCK[1]: 64 is given twice"},
           {R"({"parameters": {"WAY": ["up", "a,b"]}})", "parameters.WAY[1]: it must be a number, a boolean"},
           {R"({"constraints": ["1", "BLOK > 1"]})", "constraints[1]: in 'BLOK > 1', BLOK is unknown"},
           {R"({"flops": "BLOCK"})", "flops: in 'BLOCK', BLOCK is unknown here"},
           {R"({"arguments": []})", "arguments: none has the role out"},
           {R"({"reference": {"config": null}})", "reference: it needs a kernel or a config"},
           {R"({"reference": {"config": {"BLOCK": 32}}})", "reference.config.BLOCK: it is not among"},
           {R"({"reference": {"kernel": "slow"}})", "reference.grid: it is missing"},
           {R"({"tolerance": null})", "tolerance: it is missing"},
           {R"({"tolerance": {"absolute": -1}})", "tolerance.absolute: '-1' is -1"}}) {
    EXPECT_TRUE(
        refuses([&] { describe(mistake.first), instance().space(); }, {"scale.json: " + mistake.second}))
        << mistake.first;
  }
  for (const auto& mistake : std::map<std::string, std::string>{
           {R"({"shape": null})", ": a buffer needs a shape"},
           {R"({"shape": ["n", "n / 3"]})", ".shape[1]: 'n / 3' is 333.3"},
           {R"({"shape": ["n ^ 3", "n ^ 3"]})",
            ".shape[1]: 'n ^ 3' is 1000000000 with n=1000, and must be small"},
           {R"({"role": "output"})", ".role: 'output' is not in, out, inout or scratch"},
           {R"({"role": "out", "fill": 0})", ".fill: an output is poisoned"},
           {R"({"type": "i32"})", ": integers need a fill"},
           {R"({"type": "u8", "fill": {"uniform": [0, "n"]}})",
            ".fill.uniform[1]: 'n' is 1000 with n=1000, and must be in the range of u8"},
           {R"({"type": "u8", "fill": {"start": 0, "step": 1}})", ".fill.step: "},
           {R"({"fill": {"uniform": [1, 0]}})", ".fill.uniform[1]: '0' is 0, and must be at least 1"},
           {R"({"fill": 1e6})", ".fill: "},
           {R"({"shape": null, "type": "i32", "value": "n ^ 4"})", ".value: "}}) {
    EXPECT_TRUE(refuses([&] { describe("{}", mistake.first), instance().space(); },
                        {"scale.json: arguments[1]" + mistake.second}))
        << mistake.first;
  }
  for (const auto& mistake :
       std::map<std::string, std::string>{{"{\n\"op\": }", "line 2"},
                                          {R"({"op": "a", "op": "b"})", "'op' is given twice"},
                                          {"[]", "an object"},
                                          {std::string("\xff\xfe{\0}\0", 6), "UTF-16"}}) {
    EXPECT_TRUE(refuses([&] { read_description(folder_.write("bad.json", mistake.first)); },
                        {"bad.json", mistake.second}));
  }
}

TEST_F(Described, OnlyTheDescriptionsValuesReachTheSource) {
  describe();
  const Instance good = instance();
  const KernelSource source =
      translation_unit(good, description_.tuned, good.parse_config("WAY=down,BLOCK=64,FAST=true"));
  EXPECT_EQ(source.user_kernel, "scale<__half, 64>");
  EXPECT_THAT(
      source.text,
      HasSubstr("#define FAST true\n#define WAY down\n#define eps 1e-05\n#define mode plain\n#line 1"));
  EXPECT_THAT(source.text, Not(HasSubstr("#define BLOCK")));
  const Instance larger = instance("-t f16 -n 5 -mode plain -eps 1e-5");
  EXPECT_EQ(
      translation_unit(larger, description_.tuned, larger.parse_config("BLOCK=64,FAST=true,WAY=down")).text,
      source.text);

  EXPECT_TRUE(
      refuses([&] { instance("-t f16 -n 5 -eps 0.5 -mode other"); }, {"-mode plain or fancy, not 'other'"}));
  EXPECT_TRUE(refuses([&] { instance("-t i8 -n 5 -eps 0.5 -mode plain"); }, {"-t f16 or f32"}));
  EXPECT_TRUE(refuses([&] { instance("-t f16 -n many -eps 0.5 -mode plain"); }, {"whole number for -n"}));
  EXPECT_TRUE(refuses([&] { instance("-t f16 -n 5 -eps 0.5 -mode plain -m 1"); }, {"no size or label -m"}));
  EXPECT_TRUE(refuses([&] { good.parse_config("BLOCK=64,FAST=true,WAY=up+1"); }, {"WAY is up or down"}));
  EXPECT_TRUE(refuses([&] { good.parse_config("BLOCK=64,FAST=true"); }, {"does not set WAY"}));
}

TEST_F(Described, TheRevisionIgnoresHowTheFilesWereSaved) {
  const std::string revision = describe().revision;
  const std::string spaced = Json::parse(testing::read_file(folder_ / "scale.json")).dump(2);
  const TemporaryDirectory elsewhere;
  elsewhere.write("scale.hip", "\xEF\xBB\xBF// The source.\r\n");
  EXPECT_EQ(read_description(elsewhere.write("copy.json", "\xEF\xBB\xBF// A note.\r\n" + spaced)).revision,
            revision);
  folder_.write("scale.hip", "// Another source.\n");
  EXPECT_NE(describe().revision, revision);
}

TEST(SourceFile, PastesIncludesWhereThePreprocessorWould) {
  const TemporaryDirectory folder;
  std::filesystem::create_directory(folder / "lib");
  folder.write("lib/a.h", "#pragma once\n#include \"../b.h\"\nA");
  folder.write("b.h", "#include \"lib/a.h\"\nB");
  folder.write("unused.h", "UNUSED");
  const SourceFile file = read_source_file(folder.write("main.hip", R"(char quote = '"'; /* Not this:
#include "unused.h"
*/ const char* start = "/*";
  #  include "lib/a.h" // But this.
// #include "unused.h"
#include <hip/hip_fp16.h>
#include "absent.h")"));
  EXPECT_TRUE(file.includes_f16 && !file.includes_bf16);
  EXPECT_EQ(file.text, R"(#line 1 "main.hip"
char quote = '"'; /* Not this:
#include "unused.h"
*/ const char* start = "/*";
#line 1 "lib/a.h"
#ifndef TILETUNE_ONCE_0
#define TILETUNE_ONCE_0
#line 2 "lib/a.h"
#line 1 "b.h"
#line 2 "b.h"
B
#line 3 "lib/a.h"
A
#endif
#line 5 "main.hip"
// #include "unused.h"
#line 7 "main.hip"
#include "absent.h"
)");
}

TEST(Elements, EveryTypeIsFilledWithinItsRangeAndAnyChangeIsFound) {
  constexpr int kCount = 200;
  for (const ElementType& type : element_types()) {
    SCOPED_TRACE(type.name);
    const double low = type.holds(-2) ? -2 : 0;
    const elements::Pattern pattern{.seed = 5,
                                    .low = low,
                                    .span = 3,
                                    .first = static_cast<int>(low),
                                    .choices = static_cast<int>(2 - low)};
    std::vector<elements::Code> memory(kCount);
    elements::fill({memory.data(), type.format, kCount, 1, 0, pattern}, 0, 1);
    std::set<double> values;
    for (int index = 0; index < kCount; ++index)
      values.insert(elements::decode(type.format, elements::load(memory.data(), type.format.bytes, index)));
    EXPECT_THAT(*values.begin(), ::testing::AllOf(::testing::Ge(low), ::testing::Lt(low + 0.2)));
    EXPECT_THAT(*values.rbegin(), ::testing::AllOf(::testing::Le(1), ::testing::Gt(0.8)));

    const elements::CheckParams check{memory.data(), type.format, kCount, nullptr, pattern};
    EXPECT_EQ(elements::check(check, 0, 1).bad, 0);
    elements::store(memory.data(), type.format.bytes, 7,
                    elements::load(memory.data(), type.format.bytes, 7) ^ 1);
    EXPECT_EQ(elements::check(check, 0, 1).bad, 1);
    EXPECT_EQ(elements::check(check, 0, 1).position, 7);
  }
}

TEST(Elements, TheToleranceIsAbsolutePlusRelative) {
  const auto passes = [](double got, double expected) {
    return elements::check({&got, find_element_type("f64")->format, 1, &expected, {}, 0.1, 1}, 0, 1).bad == 0;
  };
  EXPECT_TRUE(passes(-110.9, -100) && passes(0.9, 0) && passes(-INFINITY, -INFINITY));
  EXPECT_FALSE(passes(-111.1, -100) || passes(1.1, 0) || passes(NAN, 0) || passes(NAN, NAN) ||
               passes(1e300, INFINITY));
}

}  // namespace
}  // namespace tiletune::user
