#include <gmock/gmock.h>

#include <algorithm>

#include "db/formats/snapshot/snapshot.hpp"
#include "db/train/boosting.hpp"
#include "db/train/contenders.hpp"
#include "db/train/curve.hpp"
#include "db/train/make_ranker.hpp"
#include "db/train/train.hpp"
#include "kernels/space/automatic.hpp"
#include "kernels/space/space.hpp"
#include "schemas/ops/attention.hpp"
#include "schemas/ops/gemm.hpp"
#include "tests/db/train/made_up.hpp"
#include "tests/support/configs.hpp"

namespace tiletune::testing {
namespace {

using ::testing::Contains;
using ::testing::Each;
using ::testing::Not;
using ::testing::Truly;

const DeviceKey kDevice{"sm_90", 100, 1, "made up"};
const Target kTarget = target_for(kDevice).value();

bool settles(const std::string& perfconfig) { return is_automatic(perfconfig, gemm_op()); }

Problem gemm(int m, int n, int k) {
  return parse_problem(fmt::format("-t bf16 -transB true -g 1 -m {} -n {} -k {}", m, n, k));
}

// A made-up device, on which a config takes as long as its estimate says.
void add_time(Dataset& dataset, MeasuredProblem& measured, const std::string& perfconfig) {
  if (!runs_problem(kTarget, measured.problem, perfconfig)) return;
  const uint32_t index =
      std::ranges::find(dataset.configs, perfconfig, &DatasetConfig::text) - dataset.configs.begin();
  if (index == dataset.configs.size()) dataset.configs.push_back({perfconfig, perfconfig});
  if (std::ranges::count(measured.results, index, &MeasuredConfig::config) > 0) return;
  measured.results.push_back(
      {index, Status::ok, estimated_cycles(kTarget, measured.problem, perfconfig).value_or(1e9)});
  std::ranges::stable_sort(measured.results, {}, &MeasuredConfig::nanoseconds);
}

// Problems that each want another split, after training and timing in turn until nothing is left to time.
const Dataset& crossed_dataset() {
  static const Dataset crossed = [] {
    Dataset dataset{.setup = {.build = kernel_revision(kTarget, gemm_op()) + "+made-up", .device = kDevice},
                    .op = gemm_op()};
    for (int index = 0; index < 18; ++index) {
      MeasuredProblem& measured = dataset.problems.emplace_back(
          MeasuredProblem{gemm(64 * (1 + index % 6), 128 << (index / 6), 30'000 + 64 * index), true});
      for (const std::string& perfconfig : leading_configs(kTarget, measured.problem, 6))
        add_time(dataset, measured, perfconfig);
    }
    for (int round = 0; round < 3; ++round) {
      const EfficiencyMatrix matrix = efficiency_matrix(dataset, {DataType::bf16});
      for (const std::string& entry : make_ranker(matrix, train_forest(matrix)).untimed) {
        for (MeasuredProblem& measured : dataset.problems)
          add_time(dataset, measured, settled_perfconfig(kTarget, measured.problem, entry));
      }
    }
    return dataset;
  }();
  return crossed;
}

class AutomaticLists : public ::testing::Test {
 protected:
  AutomaticLists() { train_models(imported.store); }

  std::vector<std::string> list() {
    return imported.selector.quick_tune(&imported.store, query, gemm_op(), DataType::bf16)
        .value()
        .perfconfigs;
  }

  ImportedResults imported{snapshot_header() + snapshot_text(crossed_dataset())};
  Query query{.device = kDevice};
  const Problem unseen = gemm(100, 200, 50'000);
};

TEST_F(AutomaticLists, AnEntryIsJudgedByTheTimesOfWhatItSettlesTo) {
  const std::vector<std::string> entries = list();
  ASSERT_TRUE(settles(entries.front()));
  Curve curve(entries.size());
  curve.add(efficiency_matrix(crossed_dataset(), {DataType::bf16}), entries);
  EXPECT_EQ(curve.at(4).measured, 1.0);
  EXPECT_GT(curve.at(4).mean, 0.95);
  const Series series = imported.series();
  EXPECT_NEAR(stored_curve({imported.store, series}, {DataType::bf16}, entries).at(4).mean, curve.at(4).mean,
              1e-4);
}

TEST_F(AutomaticLists, AProblemsRankingHasOnlyPlainConfigs) {
  const auto ranked = imported.selector.ranked(&imported.store, query, unseen, 1000).value().perfconfigs;
  EXPECT_THAT(ranked, Each(Not(Truly(settles))));
  EXPECT_THAT(ranked, Contains(settled_perfconfig(kTarget, unseen, list().front())));
}

TEST_F(AutomaticLists, ItsEntriesServeAsCandidatesOnAnyNumberOfCus) {
  query.candidates = {list().front()};
  for (const int cus : {kDevice.cus, 37}) {
    query.device = {"sm_90", cus};
    const ConfigList ranked = imported.selector.ranked(&imported.store, query, unseen, 10).value();
    EXPECT_EQ(ranked.perfconfigs, *query.candidates);
    EXPECT_EQ(ranked.from.device, kDevice);
  }
}

TEST_F(AutomaticLists, ACallerMayHavePlainConfigsAlone) {
  query.without_automatic = true;
  const std::vector<std::string> plain = list();
  EXPECT_THAT(plain, Each(Not(Truly(settles))));
  EXPECT_GT(plain.size(), 4);
  query.without_automatic = false;
  query.candidates = plain;
  EXPECT_THAT(list(), ::testing::UnorderedElementsAreArray(plain));
}

TEST_F(AutomaticLists, AnEntryGoesIfItMaySettleToAWrongConfig) {
  const std::string entry = list().front();
  Dataset more{
      .setup = crossed_dataset().setup, .op = gemm_op(), .problems = {{unseen, false, {{0, Status::wrong}}}}};
  const std::string wrong = settled_perfconfig(kTarget, unseen, entry);
  more.configs = {{wrong, wrong}};
  import_results(imported.store, memory_input("more", snapshot_header() + snapshot_text(more)));
  EXPECT_THAT(list(), Not(Contains(entry)));
  train_models(imported.store);
  for (const std::string& other : list()) EXPECT_FALSE(may_settle_to(other, wrong, gemm_op())) << other;
}

TEST(ImportedAutomaticConfig, IsJudgedByItsOwnTimes) {
  const std::string entry = "v1:2,64,64,128,1,0,0,0,6,0,32,0,0,0,1,1,0,0,2";
  const std::string plain = "v1:2,128,128,64,2,0,0,0,6,1,8,0,0,0,1,1,2,0,2";
  const Dataset dataset{.setup = {.device = kDevice},
                        .op = gemm_op(),
                        .configs = {{entry}, {plain}},
                        .problems = {{gemm(64, 64, 30'000), true, {{0, Status::ok, 10}, {1, Status::ok, 50}}},
                                     {gemm(128, 64, 30'000), true, {{1, Status::ok, 50}}}}};
  const EfficiencyMatrix matrix = efficiency_matrix(dataset, {DataType::bf16});
  const Ranker ranker = make_ranker(matrix, {});
  EXPECT_EQ(ranker.configs.at(0).text, entry);
  EXPECT_EQ(ranker.untimed, std::vector{entry});
  EXPECT_EQ(ListJudge(dataset, {&entry, 1}).outcomes(matrix.rows.at(0)), Outcomes{1.0F});
}

TEST(Contenders, ANeighbourDiffersInOneFieldAndKeepsTheAutomaticOnes) {
  const std::string entry = "attn:v1:1,16,64,0,4,16016,16016,2,0,1,0,0,0,0";
  const auto with = [&](std::string_view field, int value) {
    return with_field(attention_op(), entry, field, value);
  };
  const ConfigTexts known{entry, "attn:v1:1,16,64,64,4,16016,16016,3,8,1,0,0,0,0", "attn:v2:4,64,64,1,1"};
  const ConfigTexts neighbours = neighbours_of({&entry, 1}, known, attention_op());
  EXPECT_THAT(neighbours,
              ::testing::IsSupersetOf({with("block_dv", 64), with("block_dv", 128), with("stages", 3)}));
  EXPECT_THAT(neighbours, Not(Contains(with("split_kv", 8))));
  EXPECT_THAT(neighbours, Not(Contains(with("block_q", 64))));
}

}  // namespace
}  // namespace tiletune::testing
