#include "db/train/tables.hpp"

#include <fmt/ranges.h>
#include <gtest/gtest.h>

#include <algorithm>

#include "db/select/learned/embedded_tables.hpp"
#include "db/train/table_folder.hpp"
#include "kernels/space/space.hpp"
#include "schemas/ops/gemm.hpp"
#include "tests/db/train/made_up.hpp"

namespace tiletune::testing {
namespace {

const std::string kTable = "rocmlir-gfx942-64cu-gemm-f16.table";

std::vector<Dataset> datasets_of(const std::string& results) {
  ImportedResults imported(results);
  return {load_dataset(imported.store, imported.series())};
}

class Tables : public ::testing::Test {
 protected:
  void generate(const std::vector<Dataset>& datasets) {
    carry_out(plan_tables(folder.path(), datasets, 0.05), folder.path());
  }
  std::string faults() {
    return fmt::format("{}", fmt::join(check_tables(folder.path(), std::nullopt).faults, "\n"));
  }
  size_t slowdowns(const std::string& results) {
    return plan_tables(folder.path(), datasets_of(results), 0.05).changes.at(0).slowdowns.size();
  }

  void edit(const std::string& name, std::string text, const std::string& old, const std::string& with) {
    folder.write(name, text.replace(text.find(old), old.size(), with));
  }

  TemporaryDirectory folder;
};

TEST_F(Tables, TheCheckSeesEveryChange) {
  EXPECT_EQ(faults(), "");
  generate(datasets_of(made_up_results(4)));
  EXPECT_EQ(faults(), "");
  const std::string table = read_file(folder / kTable);
  for (const auto& [old, with] :
       {std::pair{"list\tv4:", "candidate\tv4:"}, {"\ntree\t", "\nbush\t"}, {"-k 256\tv4:", "-k 257\tv4:"}}) {
    edit(kTable, table, old, with);
    EXPECT_NE(faults(), "") << with;
  }
  folder.write(kTable, table.substr(0, table.rfind("tree\t")));
  EXPECT_NE(faults().find("not what its snapshot and its model give"), std::string::npos);

  folder.write(kTable, table);
  edit("rocmlir-gfx942.snapshot.gz", read_snapshots(folder.path()).begin()->second.text, "\t0=", "\t0=1");
  EXPECT_NE(faults().find("another snapshot"), std::string::npos);
  carry_out(plan_tables(folder.path(), std::nullopt, 0.05), folder.path());
  EXPECT_EQ(faults(), "");
  std::filesystem::remove(folder / kTable);
  EXPECT_NE(faults().find("missing"), std::string::npos);
}

TEST_F(Tables, RegenerationSeesSlowdownsAndLeavesOtherArchesAlone) {
  generate(datasets_of(made_up_results(3)));
  EXPECT_EQ(slowdowns(made_up_results(3, "gfx942", 1.04)), 0);
  EXPECT_EQ(slowdowns(made_up_results(3, "gfx942", 1.06)), 9);
  EXPECT_GT(slowdowns(made_up_results(1)), 0);
  const std::string table = read_file(folder / kTable);
  generate(datasets_of(made_up_results(2, "gfx950")));
  EXPECT_EQ(read_file(folder / kTable), table);
  EXPECT_EQ(check_tables(folder.path(), std::nullopt).table_count, 2);
  EXPECT_EQ(faults(), "");
}

TEST_F(Tables, TheGateGivesNoFigureForADroppedProblemWhosePredictionHasNoTime) {
  generate(datasets_of(kDebugHeader + debug_row("f16", 64, 64, made_up_config(16, 16), 200)));
  const auto elsewhere = datasets_of(kDebugHeader + debug_row("f16", 128, 64, made_up_config(128, 128), 1));
  const std::vector<Finding> slowdowns = plan_tables(folder.path(), elsewhere, 0.05).changes.at(0).slowdowns;
  ASSERT_EQ(slowdowns.size(), 1);
  EXPECT_EQ(slowdowns[0].text, "no longer measured, and no config now predicted has a time for it");
}

TEST_F(Tables, AConfigThatCannotBeBuiltFails) {
  const DeviceKey cpu{"cpu", 1, 1};
  const Problem problem = parse_problem("-t f32 -g 1 -m 64 -n 64 -k 64");
  const auto dataset = [&](const std::string& perfconfig) {
    return std::vector<Dataset>{{.setup = {.build = "0+gcc", .device = cpu},
                                 .op = gemm_op(),
                                 .configs = {{perfconfig, perfconfig}},
                                 .problems = {{problem, true, {{0, Status::ok, 1}}}}}};
  };
  const std::string good = *default_config(*target_for(cpu), problem);
  EXPECT_THROW(generate(dataset("v1:2" + good.substr(4))), std::runtime_error);
  generate(dataset(good));
  EXPECT_EQ(check_tables(folder.path(), std::nullopt).stale.size(), 1);
}

TEST_F(Tables, TheBuiltinKernelsRankTheProblemsOwnSpace) {
  const DeviceKey cpu{"cpu", 1, 1};
  const auto problem_of = [](int m) {
    return parse_problem(fmt::format("-t f32 -g 1 -m {} -n 64 -k 64", m));
  };
  // Whatever the shape, the second config of its space is the fastest.
  Dataset dataset{
      .setup = {.build = fmt::format("{}+gcc", kernel_revision(*target_for(cpu), gemm_op())), .device = cpu},
      .op = gemm_op()};
  for (int m = 100; m < 120; ++m) {
    MeasuredProblem& measured = dataset.problems.emplace_back(MeasuredProblem{problem_of(m), true});
    auto space = leading_configs(*target_for(cpu), measured.problem, 4);
    std::swap(space.at(0), space.at(1));
    for (const std::string& perfconfig : space) {
      const auto index =
          std::ranges::find(dataset.configs, perfconfig, &DatasetConfig::text) - dataset.configs.begin();
      if (index == std::ssize(dataset.configs)) dataset.configs.push_back({perfconfig, perfconfig});
      measured.results.push_back(
          {static_cast<uint32_t>(index), Status::ok, measured.results.empty() ? 1.0 : 2.0});
    }
  }
  generate({dataset});
  const std::string text = read_tables(folder.path()).begin()->second;
  const std::vector<EmbeddedFile> files{{"cpu", text}};
  const Problem unseen = problem_of(121);
  const auto answer = EmbeddedTables(files).answer({.device = cpu}, gemm_op(), DataType::f32, &unseen);
  EXPECT_EQ(answer->perfconfigs.at(0), leading_configs(*target_for(cpu), unseen, 2).at(1));
  EXPECT_FALSE(answer->from.stale);
}

TEST_F(Tables, AnswersSayWhereTheyCameFrom) {
  generate(datasets_of(made_up_results(3) + debug_row("bf16", 7, 7, made_up_config(48, 48), 1)));
  const auto texts = read_tables(folder.path());
  std::vector<EmbeddedFile> files{{"damaged", "# tiletune ranker v0\n"}};
  for (const auto& [name, text] : texts) files.push_back({name, text});
  const EmbeddedTables tables(files);
  const auto ask = [&](const DeviceKey& device, const std::string& flags, bool merge = true) {
    const Problem problem = parse_problem(flags + " -g 1 -k 256");
    return tables.answer({.kernels = "rocmlir", .device = device, .merge = merge}, gemm_op(),
                         input_type(problem), &problem);
  };
  EXPECT_EQ(ask({"gfx942"}, "-t f16 -m 16 -n 64")->from.match, Match::exact);
  EXPECT_EQ(ask({"gfx942"}, "-t bf16 -m 16 -n 64")->from.match, Match::merged);
  EXPECT_EQ(ask({"gfx942"}, "-t bf16 -m 16 -n 64", false)->perfconfigs, std::vector{made_up_config(48, 48)});
  EXPECT_EQ(ask({"gfx942"}, "-t f16 -m 17 -n 64")->from.match, Match::predicted);
  EXPECT_EQ(ask({"gfx942"}, "-t f16 -m 17 -n 64")->perfconfigs.at(0), made_up_config(16, 16));
  EXPECT_EQ(ask({"gfx942", 80}, "-t f16 -m 16 -n 64")->from.match, Match::fallback);
  EXPECT_FALSE(ask({"gfx1100"}, "-t f16 -m 16 -n 64"));
  EXPECT_FALSE(ask({"gfx942"}, "-t f32 -m 16 -n 64"));

  const auto measured = [&](const std::string& flags) {
    const Query query{.kernels = "rocmlir", .device = {"gfx942"}, .measured_only = true};
    return Selector(tables).best(nullptr, query, parse_problem(flags + " -g 1 -k 256"));
  };
  EXPECT_EQ(measured("-t f16 -m 16 -n 64").value().from.match, Match::exact);
  EXPECT_EQ(measured("-t bf16 -m 16 -n 64").value().from.match, Match::merged);
  EXPECT_FALSE(measured("-t f16 -m 17 -n 64"));
}

}  // namespace
}  // namespace tiletune::testing
