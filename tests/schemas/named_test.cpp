#include "schemas/ops/named.hpp"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "schemas/config_field.hpp"
#include "schemas/operation.hpp"
#include "schemas/perfconfig.hpp"
#include "schemas/similarity.hpp"
#include "tests/support/refusal.hpp"

namespace tiletune {
namespace {

using ::testing::ElementsAre;
using testing::refuses;

std::string with_flags(size_t count) {
  std::string line = "-op f";
  for (size_t index = 0; index < count; ++index) line += " -k" + std::to_string(index) + " 8";
  return line;
}

TEST(NamedProblem, HasOneTextWhateverTheOrder) {
  const Problem problem =
      parse_problem("-b -op -weight 2.5 -op f.g -a -1 -B #0 -perf_priority 3 -_ x=(1,2) # -c 1");
  EXPECT_EQ(to_string(problem), "-op f.g -B #0 -_ x=(1,2) -a -1 -b -op");
  EXPECT_EQ(parse_problem(to_string(problem)), problem);
  EXPECT_THAT(expand_problem(to_string(problem)), ElementsAre(problem));
  EXPECT_EQ(Problem(NamedProblem("f", {{"n", "0"}})), parse_problem("-op f -n 0"));
  EXPECT_FALSE(is_named(op_of(parse_problem("-t f16 -g 1 -m 1 -n 1 -k 1 # -op f"))));
}

TEST(NamedProblem, OnlyWholeNumbersAreSizes) {
  const NamedProblem problem =
      parse_named_line("-op f -a 0 -b 5000000000 -c -1 -d 1.0 -e 99999999999999999999");
  EXPECT_EQ(problem.size("a"), 0);
  EXPECT_EQ(problem.size("b"), 5'000'000'000);
  for (const char* key : {"c", "d", "e", "f"}) EXPECT_EQ(problem.size(key), std::nullopt) << key;
}

TEST(NamedProblem, RefusalsNameTheCause) {
  const std::string longest(kLongestNamedKey, 'a');
  const std::string value(kLongestNamedValue, 'v');
  EXPECT_NO_THROW(parse_problem("-op " + longest + " -" + longest + " " + value));
  EXPECT_NO_THROW(attributes_of(parse_problem(with_flags(kMostNamedFlags))));
  const std::vector<std::pair<std::string, std::string>> cases{
      {"-op Gemm -m 1", "tiletune has that operation"},
      {"-op " + longest + "a", "longer than 64"},
      {"-op f -" + longest + "a 1", "longer than 64"},
      {"-op f -a v" + value, "longer than 128"},
      {with_flags(kMostNamedFlags + 1), "at most 64 flags"},
      {"-op 2f", "must start with a letter"},
      {"-op f -a-b 1", "only letters"},
      {"-op f -a 1 -a 1", "'-a' is given twice"},
      {"-op f -op g", "'-op' is given twice"},
      {"-op f -a", "'-a' has no value"},
      {"-op=f -a 1", "in pairs"},
      {"-a -op -b 1", "where a value belongs"},
      {"-op f -a \xc3\xa9", "printable ASCII"},
      {"-op f -weight f16", "use another key"}};
  for (const auto& each : cases) EXPECT_TRUE(refuses([&] { parse_problem(each.first); }, {each.second}));
}

TEST(NamedProblem, EachNameIsAnOperation) {
  EXPECT_EQ(parse_op("f"), op_of(parse_problem("-op f")));
  EXPECT_NE(parse_op("f"), parse_op("F"));
  EXPECT_EQ(stored_op(stored_name(parse_op("f"))), parse_op("f"));
  // A later release's operation of that name is another one.
  EXPECT_NE(stored_op("f"), parse_op("f"));
  EXPECT_FALSE(is_known(stored_op("f")));
}

// A table of names would grow with every name that a client makes up.
TEST(NamedProblem, OperationsAreNotKeptInATable) {
  const Op first = parse_op("f");
  const Op second = parse_op("f");
  EXPECT_NE(&first->facts, &second->facts);
}

TEST(NamedProblem, OnlyItsTwinHasOtherTypes) {
  EXPECT_EQ(merge_twin(parse_problem("-op f -t f16 -x bf16 -y f32")),
            parse_problem("-op f -t bf16 -x f16 -y f32"));
  for (const char* line : {"-op f", "-op f -t f64", "-op f -t fp8"}) {
    const Problem problem = parse_problem(line);
    EXPECT_EQ(input_type(problem), DataType::other);
    EXPECT_EQ(on_arch(problem, "gfx942"), problem);
    EXPECT_EQ(merge_twin(problem), std::nullopt);
  }
  EXPECT_TRUE(refuses([] { parse_problem("-t f16 -out_datatype other -g 1 -m 1 -n 1 -k 1"); },
                      {"is not a data type"}));
}

TEST(NamedProblem, SizesAreComparedOnlyUnderTheSameKeys) {
  const DistanceFrom distance(parse_problem("-op f -m 64 -n 8"));
  EXPECT_EQ(distance.to(parse_problem("-op f -m 128 -n 2")), 3);
  EXPECT_EQ(distance.to(parse_problem("-op f -a x -m 64 -n 8")), 3);
  EXPECT_GT(distance.to(parse_problem("-op f -k 64 -m 8")),
            distance.to(parse_problem("-op f -m 1 -n 2000000000")));
}

TEST(UserConfig, ValuesKeepTheirKindsAndSpellings) {
  EXPECT_THAT(user_config_fields("a1=True,b=false,c=-3,d=1e-5,e=tl.float16,f=None,g=inf,h=c10::half"),
              ElementsAre(ConfigField{"a1", true, "True"}, ConfigField{"b", false, "false"},
                          ConfigField{"c", int64_t{-3}}, ConfigField{"d", 1e-5, "1e-5"},
                          ConfigField{"e", "tl.float16"}, ConfigField{"f", "None"}, ConfigField{"g", "inf"},
                          ConfigField{"h", "c10::half"}));
}

TEST(UserConfig, ASplitIsFoundAfterAWord) {
  const auto split_of = [](const std::string& text, const std::vector<std::string>& names) {
    return split_factor({.text = text, .values = perfconfig_integers(text)}, names);
  };
  EXPECT_EQ(split_of("use_tma=True,SPLIT_K=4,block=64", {}), 4);
  EXPECT_EQ(split_of("v1:True,1,64", {"use_tma", "split_k", "block"}), 1);
}

}  // namespace
}  // namespace tiletune
