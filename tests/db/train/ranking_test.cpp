#include <gtest/gtest.h>

#include <algorithm>

#include "db/store/forget.hpp"
#include "db/store/ranker_store.hpp"
#include "db/train/cover.hpp"
#include "db/train/make_ranker.hpp"
#include "db/train/report.hpp"
#include "db/train/set_cover.hpp"
#include "db/train/train.hpp"
#include "kernels/space/perfconfig.hpp"
#include "schemas/ops/gemm.hpp"
#include "tests/db/train/made_up.hpp"

namespace tiletune::testing {
namespace {

using Strings = std::vector<std::string>;
const Query kQuery{.kernels = "rocmlir", .device = {"gfx942"}};
const auto kMatrix = shared_data("matrix/triton-gemm-h100.debug.gz");

Strings list_of(const std::string& results, const TypeGroup& types, DataType type) {
  ImportedResults imported(results);
  const Dataset dataset = load_dataset(imported.store, imported.series());
  return Predictor(make_ranker(efficiency_matrix(dataset, types), {})).list(type);
}

TEST(Ranking, AStoredModelAnswersUntilItsMeasurementsGo) {
  ImportedResults imported(made_up_results(7));
  ASSERT_EQ(train_models(imported.store, {.least_growth = 0}).models.size(), 1);
  EXPECT_TRUE(train_models(imported.store, {.least_growth = 0}).models.empty());
  const std::string text =
      *ranker_text(imported.store, stored_rankers(imported.store, imported.series()).at(0).id);
  EXPECT_EQ(ranker_text(parse_ranker(text)), text);

  for (const auto& [m, n] : {std::pair{20, 300}, {3000, 3000}, {40, 4000}}) {
    const Problem problem = parse_problem(fmt::format("-t bf16 -g 1 -m {} -n {} -k 256", m, n));
    const auto ranked = imported.selector.ranked(&imported.store, kQuery, problem, 4);
    EXPECT_EQ(ranked->from.match, Match::predicted);
    const Strings own = Predictor(parse_ranker(text)).rank(problem);
    EXPECT_EQ(ranked->perfconfigs, Strings(own.begin(), own.begin() + 4));
    const auto tile = perfconfig_integers(own.front());
    double best = 0;
    for (int other = 0; other < 16; ++other)
      best = std::max(best, made_up_speed(m, n, 16 << (other / 4), 16 << (other % 4)));
    EXPECT_GT(made_up_speed(m, n, tile[0], tile[1]), 0.9 * best) << m << "x" << n;
  }

  const std::string bad =
      import_results(imported.store,
                     memory_input("bad", kDebugHeader + debug_row("f16", 1, 1, made_up_config(16, 16), 9)))
          .id;
  forget(imported.store, ForgetBy::import, bad, false);
  EXPECT_TRUE(stored_rankers(imported.store, imported.series()).empty());
}

TEST(StaticList, UnmeasuredDoesNotMeanSlow) {
  const std::string everywhere = made_up_config(32, 32);
  const std::string rarely = made_up_config(64, 64);
  std::string results = kDebugHeader + debug_row("f16", 100, 100, rarely, 10);
  for (int m = 100; m < 104; ++m) results += debug_row("f16", m, 100, everywhere, 5);
  for (int m = 101; m < 104; ++m) results += debug_row("f16", m, 100, made_up_config(m, 16), 10);
  EXPECT_NE(list_of(results, {DataType::f16}, DataType::f16).at(0), everywhere);
}

TEST(StaticList, AGuessDoesNotOutrunTheKernelsOwnEstimate) {
  const std::string wide = "v1:2,128,256,64,2,0,0,0,4,1,8,0,0,0,2,1,1,0,2";
  const std::string narrow = "v1:2,8,64,128,1,0,0,0,6,1,32,0,0,0,1,1,0,1,0";
  Dataset dataset{.setup = {.device = {"sm_90", 132}}, .op = gemm_op(), .configs = {{wide}, {narrow}}};
  const auto add = [&](int m, std::vector<MeasuredConfig> results) {
    dataset.problems.push_back(
        {parse_problem(fmt::format("-t f16 -transB true -g 1 -m {} -n 4096 -k 4096", m)), true,
         std::move(results)});
  };
  add(1, {{.config = 1, .nanoseconds = 10}, {.config = 0, .nanoseconds = 30}});
  for (const int m : {2048, 4096}) add(m, {{.config = 0, .nanoseconds = 100}});
  Tree praises_all;
  praises_all.leaves.fill(kScoreUnit);
  const Ranker ranker = make_ranker(efficiency_matrix(dataset, {DataType::f16}), {praises_all});
  const std::string automatic_wide = "v1:2,128,256,64,2,0,0,0,4,0,8,0,0,0,0,0,1,0,2";
  EXPECT_EQ(Predictor(ranker).list(DataType::f16), (Strings{automatic_wide, narrow}));
}

TEST(StaticList, AtomicsAreOfferedOnlyWhereMeasured) {
  const std::string atomic = made_up_config(32, 32, 4);
  const std::string plain = made_up_config(64, 64);
  const std::string results = kDebugHeader + debug_row("f16", 8, 8, atomic, 10) +
                              debug_row("f16", 8, 8, plain, 8) + debug_row("bf16", 900, 900, plain, 8) +
                              debug_row("f16", 900, 900, plain, 8) + debug_row("f16", 900, 900, atomic, 1);
  EXPECT_EQ(list_of(results, {DataType::f16, DataType::bf16}, DataType::f16), (Strings{plain, atomic}));
  EXPECT_EQ(list_of(results, {DataType::f16, DataType::bf16}, DataType::bf16), Strings{plain});
}

TEST(Cover, IsExactWhereGreedyIsNot) {
  // Member 0 is in most sets, and in no smallest cover.
  EXPECT_EQ(fewest_members({{0, 1}, {0, 1, 3}, {1}, {0, 2}, {0, 2, 4}, {2}}), (std::vector<uint32_t>{1, 2}));
}

TEST(Ranking, ASeriesThatOutgrowsTheLimitLosesItsEarlyModel) {
  ImportedResults imported(made_up_results(5));
  const TrainOptions options{.least_growth = 0, .largest = 500};
  EXPECT_EQ(train_models(imported.store, options).models.size(), 1);
  import_results(imported.store, memory_input("more", made_up_results(6)));
  EXPECT_EQ(train_models(imported.store, options).too_large, 1);
  EXPECT_TRUE(stored_rankers(imported.store, imported.series()).empty());
  train_models(imported.store);
  EXPECT_EQ(train_models(imported.store, options).too_large, 0);
}

TEST(Ranking, ABuiltInModelLearnsFromOtherTypesButNotFromF32OrALeftOutTwin) {
  Dataset dataset{.op = gemm_op()};
  for (const char* type : {"f32", "f16", "bf16", "i8", "e4m3"})
    dataset.problems.push_back({parse_problem(fmt::format("-t {} -g 1 -m 1 -n 1 -k 1", type)), true, {{}}});
  const auto teachers = [&](const TypeGroup& types) {
    return with_related_types(efficiency_matrix(dataset, types)).rows.size();
  };
  EXPECT_EQ(teachers({DataType::i8}), 4);
  EXPECT_EQ(teachers({DataType::f16, DataType::bf16}), 4);
  EXPECT_EQ(teachers({DataType::f16}), 3);
  EXPECT_EQ(teachers({DataType::f32}), 1);
  dataset.setup.kernels = "mine";
  EXPECT_EQ(teachers({DataType::i8}), 1);
}

TEST(Ranking, AModelThatTheFirstReleaseCannotReadIsMarked) {
  const auto format_after_training = [](const std::string& flag) {
    const std::string small = made_up_config(32, 32);
    const std::string large = made_up_config(64, 64);
    std::string text = "# tiletune snapshot v1\nseries\trocmlir\tb\tgfx942\t304\t8\tmade-up\tmade-up\tgemm\n";
    text += fmt::format("config\t{}\nconfig\t{}\n", small, large);
    for (int m = 1; m <= 20; ++m) {
      text += fmt::format("problem\t-t f16 -g 1 -m {} -n 64 -k 64\t0=100\t1=200\n", m);
      text += fmt::format("problem\t-t f16 -g 1 -m {} -n 64 -k 64 {}\t1=100\t0=400\n", m, flag);
    }
    ImportedResults imported(text);
    train_models(imported.store);
    const Problem unseen = parse_problem("-t f16 -g 1 -m 30 -n 64 -k 64 " + flag);
    const Query query{.kernels = "rocmlir", .device = {"gfx942"}};
    EXPECT_EQ(imported.selector.best(&imported.store, query, unseen).value().perfconfig, large) << flag;
    return imported.store.connection().integer("SELECT format FROM trainings");
  };
  EXPECT_EQ(format_after_training("-transA true"), kRankerFormat);
  EXPECT_EQ(format_after_training("-outputFusions=relu"), kWideRankerFormat);
}

TEST(Cover, LeavesOutSplitKBeforeFindingTheBest) {
  const std::string atomic = made_up_config(32, 32, 4);
  const std::string plain = made_up_config(64, 64);
  ImportedResults imported(kDebugHeader + debug_row("f16", 8, 8, atomic, 100) +
                           debug_row("f16", 8, 8, plain, 50) + debug_row("f16", 9, 9, plain, 93) +
                           debug_row("f16", 9, 9, made_up_config(16, 16), 100) +
                           debug_row("f16", 10, 10, plain, 1));
  const auto cover = [&](DataType type, Query query) {
    query.kernels = kQuery.kernels;
    query.device = kQuery.device;
    return cover_list(imported.store, query, gemm_op(), type, 0.93).value_or(ConfigList()).perfconfigs;
  };
  EXPECT_EQ(cover(DataType::f16, {}), (Strings{plain, atomic}));
  EXPECT_EQ(
      cover(DataType::f16, {.accepts = [&](const std::string& perfconfig) { return perfconfig != atomic; }}),
      Strings{plain});
  EXPECT_EQ(cover(DataType::bf16, {}), Strings{plain});
  EXPECT_EQ(cover(DataType::bf16, {.merge = false}), Strings{});
}

TEST(RealMatrix, MeetsTheTargetsOnShapesHeldOut) {
  if (!std::filesystem::exists(kMatrix)) GTEST_SKIP() << "no shared data";
  ImportedResults imported(file_input(kMatrix));
  const Strings cover =
      cover_list(imported.store, {.kernels = "rocmlir-triton", .device = {"sm_90"}, .merge = false},
                 gemm_op(), DataType::f16, 0.93)
          ->perfconfigs;
  EXPECT_EQ(cover.size(), 17);
  const Dataset dataset = load_dataset(imported.store, imported.series());
  Strings newest;
  for (const std::string& perfconfig : cover)
    newest.push_back(canonical_perfconfig(perfconfig, {.kernels = "rocmlir-triton", .op = gemm_op()}));
  ListJudge judge(dataset, newest);
  for (const EfficiencyRow& row : efficiency_matrix(dataset, {DataType::f16}).rows)
    EXPECT_GE(best_known(judge.outcomes(row)), 0.93F);

  const TypesReport report =
      report_series(imported.store, imported.selector, imported.series(), {}).groups.at(0);
  EXPECT_GE(report.held_out.lengths.at(0).ranked.mean, 0.975);
  EXPECT_GE(report.held_out.lengths.at(2).ranked.mean, 0.993);
  EXPECT_GE(report.held_out.lengths.at(3).list.mean, 0.965);
  EXPECT_EQ(report.twin_winner.problems, 66);
}

}  // namespace
}  // namespace tiletune::testing
