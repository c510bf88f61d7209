#include "db/formats/problem_list.hpp"

#include <fmt/format.h>

#include "tests/db/formats/resaved.hpp"
#include "tests/support/files.hpp"
#include "tests/support/refusal.hpp"

namespace tiletune {
namespace {

using testing::refuses;

TEST(ProblemList, ReadsTheSameHoweverItWasSaved) {
  std::string clean = "# sizes\n";
  for (int m = 1; m < 1200; ++m)
    clean += fmt::format("-t f16 -transA false -transB true -g 1 -m {} -n 8 -k 8\n", m % 1000 + 1);
  const auto expected = read_problems(memory_input("list", clean));
  ASSERT_EQ(expected.size(), 1000);
  for (const auto& [how, text] : testing::resaved(clean))
    EXPECT_EQ(read_problems(memory_input("list", text)), expected) << how;
}

TEST(ProblemList, NamesTheFileAndTheLine) {
  for (const auto& each : testing::resaved("# sizes\n-t f16 -g 1 -m 0 -n 8 -k 8\n")) {
    EXPECT_TRUE(refuses([&] { read_problems(memory_input("list", each.second)); },
                        {each.first == "blank rows" ? "list:3: " : "list:2: ", "-m must"}))
        << each.first;
  }
  EXPECT_TRUE(refuses([] { read_problem_files({"/no/such/list"}); }, {"/no/such/list: No such file"}));
  EXPECT_TRUE(refuses([] { read_problems(memory_input("list.gz", gzipped("# nothing\n").substr(0, 16))); },
                      {"list.gz: ", "cut short"}));
}

TEST(ProblemList, AddsUpTheWeightsOfRepeats) {
  const std::string gemm = "-t f16 -transA false -transB true -m 4 -n 8 -k 8";
  const std::string named = "-op norm -Weight -weight";
  const std::string list =
      fmt::format("{0} -weight 2.5\n{1} -weight 0\n{0}\n-perf_priority 3 {0} -g 1\n", gemm, named) +
      fmt::format("gfx942 304 {0} -perf_priority 9 -WEIGHT=1e2\n{1} # -weight 7\n", gemm, named);
  const std::vector<WeightedProblem> expected{{parse_problem(gemm), 106.5}, {parse_problem(named), 1}};
  EXPECT_EQ(read_workload(memory_input("list", list)).problems(), expected);
  std::string printed;
  for (const auto& [problem, weight] : expected) printed += weighted_line(to_string(problem), weight) + '\n';
  EXPECT_EQ(read_workload(memory_input("list", printed)).problems(), expected);

  for (const char* bad : {"-1", "nan", "inf", "1e16", "1,5", "often"}) {
    EXPECT_TRUE(refuses([&] { read_workload(memory_input("list", gemm + " -weight " + bad)); },
                        {"list:1: -weight must be a number", bad}));
  }
}

TEST(ProblemList, ReadsUpstreamsLists) {
  if (!std::filesystem::exists(testing::shared_data("rocmlir"))) GTEST_SKIP() << "no shared data";
  const auto count = [](const std::string& name) {
    return read_problem_files({testing::shared_data("rocmlir/" + name)}).size();
  };
  EXPECT_EQ(count("tier1-gemm-configs"), 172);
  EXPECT_EQ(count("conv-lines-sample"), 5);
  EXPECT_EQ(count("migraphx-problem-keys.txt"), 3);
  for (const char* name : {"tier1-attention-configs", "tier1-attention-configs.rocmlirTriton",
                           "tier1-gemmgemm-configs", "gemm-configs-untyped"}) {
    EXPECT_GT(count(name), 10) << name;
  }
}

}  // namespace
}  // namespace tiletune
