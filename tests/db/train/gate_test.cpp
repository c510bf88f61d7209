#include "db/train/gate.hpp"

#include <gtest/gtest.h>

#include "db/train/make_ranker.hpp"
#include "schemas/ops/gemm.hpp"

namespace tiletune::testing {
namespace {

using Strings = std::vector<std::string>;

Dataset one_problem(const std::string& method, double scale) {
  return {.setup = {.kernels = "mine", .method = method},
          .op = gemm_op(),
          .configs = {{"best"}, {"close"}, {"failing"}, {"slow"}},
          .problems = {{parse_problem("-t f16 -g 1 -m 64 -n 64 -k 64"),
                        true,
                        {{0, Status::ok, 100 * scale},
                         {1, Status::ok, 102 * scale},
                         {3, Status::ok, 200 * scale},
                         {2, Status::failed}}}}};
}

// Those that stop the change start with "!".
std::string findings(const ListChange& change) {
  std::string text;
  for (const Finding& finding : change.slowdowns) text += '!' + finding.text;
  for (const Finding& finding : change.undecided) text += finding.text;
  return text;
}

std::string findings(const Strings& before, const Strings& after) {
  const Dataset dataset = one_problem("cold", 1);
  ListChange change;
  compare_lists(efficiency_matrix(dataset, {DataType::f16}), before, after, 0.05, change);
  return findings(change);
}

TEST(Gate, GivesAFigureOnlyWhereThereAreTwoTimes) {
  EXPECT_EQ(findings({"best"}, {"close"}), "");
  EXPECT_EQ(findings({"best"}, {"slow"}), "!the list is 100% slower");
  EXPECT_EQ(findings({"best"}, {"failing"}), "!every config of the list that was tried fails");
  EXPECT_EQ(findings({"failing"}, {"failing"}), "");
  EXPECT_EQ(findings({"best"}, {"slow", "untimed"}),
            "!the list's timed entries are 100% slower, and 1 had no time");
  EXPECT_EQ(findings({"best"}, {"untimed"}), "not judged: no entry of the list was timed");
}

TEST(Gate, AnUntimedOldEntryNeitherMakesUpASlowdownNorHidesOne) {
  EXPECT_EQ(findings({"untimed"}, {"close"}), "");
  EXPECT_EQ(findings({"untimed", "slow"}, {"slow", "untimed"}), "");
  EXPECT_EQ(findings({"untimed", "slow"}, {"slow"}),
            "not judged: the list reaches 0.50, and 1 of the dropped entries had no time");
  EXPECT_EQ(findings({"untimed", "best"}, {"slow"}), "!the list is 100% slower");
}

TEST(Gate, WinnersAreComparedWithinOneTimingMethod) {
  const auto table_of = [](const Dataset& dataset) {
    const EfficiencyMatrix matrix = efficiency_matrix(dataset, {DataType::f16});
    Ranker ranker = make_ranker(matrix, {});
    add_winners(matrix, ranker);
    return Predictor(parse_ranker(ranker_text(ranker)));
  };
  const auto retimed = [&](const std::string& method) {
    const Predictor before = table_of(one_problem("cold", 1));
    const Predictor after = table_of(one_problem(method, 3));
    return compare_tables(&before, &after, nullptr, nullptr, 0.05);
  };
  EXPECT_EQ(findings(retimed("cold")), "!the winner is 200% slower");
  EXPECT_FALSE(retimed("cold").methods);
  EXPECT_EQ(findings(retimed("warm")), "");
  EXPECT_EQ(retimed("warm").methods.value().second, "warm");
}

}  // namespace
}  // namespace tiletune::testing
