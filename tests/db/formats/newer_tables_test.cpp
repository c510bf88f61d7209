// Today's lists and tables, and the names in them that no release knows yet.

#include "db/formats/problem_list.hpp"
#include "db/formats/rocmlir/inc_file.hpp"
#include "db/store/spellings.hpp"
#include "kernels/space/perfconfig.hpp"
#include "kernels/space/space.hpp"
#include "schemas/ops/gemm.hpp"
#include "tests/db/formats/newer_samples.hpp"
#include "tests/db/formats/resaved.hpp"
#include "tests/support/refusal.hpp"

namespace tiletune::testing {
namespace {

const std::string kConvSizes = " -n 1 -c 32 -H 8 -W 8 -k 32 -y 1 -x 1 -p 0 -q 0 -u 1 -v 1 -l 1 -j 1 -g 1";
const std::string kListedConv = "convfp16 -F 1 -f NCHW -I NCHW -O NCHW" + kConvSizes;
const std::string kCompiledConv = "convfp16 -F 1 -f GNC01 -I NGC01 -O NGC01" + kConvSizes;

std::vector<Problem> listed(const std::string& text, const UnknownNames& names = {}) {
  return read_problems(memory_input("list", text), {.unknown_names = names});
}

ImportOptions with_names(std::string_view skipped, std::string_view carried) {
  return {.labels = {.unknown_names = {skipped, carried}}};
}

TEST(NewerLists, PrioritiesAndIndicesAreNoPartOfAProblem) {
  const std::string windowed = attention_line("-sliding_window_look_back 127 ");
  const std::string list = gemm_line(64) + " -perf_priority 12\n" +
                           gemm_line(64, "-transO false -perf_priority 1 ") + '\n' + attention_line() +
                           " -last_valid_kv_index 511,7\n" + attention_line("-sliding_window_look_back -1 ") +
                           '\n' + windowed + '\n';
  const std::vector expected{parse_problem(gemm_line(64)), parse_problem(attention_line()),
                             parse_problem(windowed)};
  EXPECT_EQ(listed(list), expected);
  for (const auto& [how, text] : resaved(list)) EXPECT_EQ(listed(text), expected) << how;
  EXPECT_EQ(listed("-perf_priority 3 " + kCompiledConv), std::vector{parse_problem(kCompiledConv)});
  EXPECT_TRUE(
      refuses([] { listed(gemm_line(64) + " -perf_priority high"); }, {"list:1: -perf_priority must"}));
}

TEST(NewerLists, ReadsUpstreams) {
  if (!std::filesystem::exists(shared_data("serving/rocmlir"))) GTEST_SKIP() << "no shared data";
  const auto count = [](const std::string& name) {
    return read_problem_files({shared_data("serving/rocmlir/tier1-" + name)}).size();
  };
  EXPECT_EQ(count("gemm-configs.rocmlirTriton.head"), 5);
  EXPECT_EQ(count("attention-configs.rocmlirTriton.excerpt"), 2);
  EXPECT_EQ(count("conv-configs.rocmlirTriton.excerpt"), 3);
}

TEST(NewerLists, ALookBackIsAWindowOfItsOwn) {
  const Problem problem = parse_problem(attention_line("-sliding_window_look_back 127 "));
  EXPECT_TRUE(to_string(problem).ends_with("-with-attn-bias false -sliding_window_look_back 127"));
  EXPECT_EQ(parse_problem(to_string(problem)), problem);
  EXPECT_NE(problem, parse_problem(attention_line("-sliding_window_size 127 ")));
  EXPECT_TRUE(has(why_declined(problem).value_or(""), "-sliding_window_look_back"));
  EXPECT_TRUE(refuses([&] { parse_problem(to_string(problem) + " -sliding_window_size 4"); }, {"not both"}));
}

TEST(NewerLists, AConvolutionIsOneProblemInEitherSpelling) {
  EXPECT_EQ(listed(kListedConv + '\n' + kCompiledConv), std::vector{parse_problem(kListedConv)});
  EXPECT_EQ(to_string(as_compiler_spells(parse_problem("conv -f NHWC -I NHWC -O NHWC" + kConvSizes))),
            "conv -F 1 -f GN01C -I NG01C -O NG01C" + kConvSizes);
  for (const auto& [stored, asked] : {std::pair{kListedConv, kCompiledConv}, {kCompiledConv, kListedConv}}) {
    Database database({kWinnersHeader + winner(stored, kSmallTile, "1")});
    EXPECT_EQ(with_synonyms(parse_problem(asked)),
              (std::vector{parse_problem(asked), parse_problem(stored)}));
    EXPECT_TRUE(has(database.exported(kMigraphx), kCompiledConv));
  }
}

TEST(NewerTables, ALookBackTellsProblemsApart) {
  Database database({look_back_table()});
  const auto full = results_of(database, attention_line());
  ASSERT_EQ(full.size(), 2);
  EXPECT_EQ(full[0].perfconfig, kLargeAttention);
  EXPECT_DOUBLE_EQ(flops(parse_problem(attention_line())) / *full[0].nanoseconds / 1000, 10);
  EXPECT_EQ(winner_of(database, attention_line("-sliding_window_look_back 31 ")), kSmallAttention);
  const std::string text = database.exported(kDebug);
  EXPECT_TRUE(has(text, "SplitKV\tSlidingWindowLookBack\tWithAttnScale\tWithAttnBias\tTransBias\tG")) << text;
  // The priorities became weights, which a .debug export does not hold.
  std::string without_weights = database.everything();
  const std::string weight = "#weight\t7\n";
  EXPECT_TRUE(has(without_weights, weight));
  while (has(without_weights, weight)) without_weights.erase(without_weights.find(weight), weight.size());
  EXPECT_EQ(Database({text}).everything(), without_weights);
}

TEST(NewerTables, ColumnsThatWereReadBeforeKeepTheImportsId) {
  EXPECT_EQ(Database()
                .import(debug_header("TransO\tPerfPriority\t") + debug_row(64, kSmallTile, "1", "False\t3\t"))
                .id,
            Database().import(debug_header() + debug_row(64, kSmallTile, "1")).id);
}

TEST(NewerTables, ReadTheSameHoweverTheyWereSaved) {
  const std::string winners = kWinnersHeader +
                              winner(gemm_line(64, "-transO false ") + " -supportsSplitK true",
                                     kNamedConfig + ",useBf16x3ForF32=1", "5.5") +
                              winner(attention_line("-sliding_window_look_back 7 "), kSmallAttention, "1.5");
  expect_same_import(look_back_table(), resaved_table(look_back_table()));
  auto files = resaved_table(winners);
  // An imported vector keeps the case of the flags that its canonical text lacks, and so the ID differs.
  Database shouted({files.extract("upper case").mapped()});
  expect_same_import(winners, files);
  Database clean({winners});
  for (const std::string_view format : {kWinners, kDebug, kMigraphx})
    EXPECT_EQ(shouted.exported(format, {{"rocmlir-triton"}}), clean.exported(format, {{"rocmlir-triton"}}));

  const std::string carried = debug_header("NewMode\t") + debug_row(64, kSmallTile, "1.5", "True\t") +
                              debug_row(64, kSmallTile, "2.5", "3.0\t");
  expect_same_import(carried, resaved_table(carried), with_names("", "NewMode"));
}

TEST(NamedPerfconfig, TakesTheNewestField) {
  const ConfigContext context{"rocmlir-triton", "gfx942", gemm_op()};
  const std::string config = kNamedConfig + ",useBf16x3ForF32=1";
  EXPECT_EQ(canonical_perfconfig(config, context), config);
  EXPECT_EQ(canonical_perfconfig(kNamedConfig + ",useBf16x3ForF32=-1", context),
            canonical_perfconfig(kNamedConfig, context));
  EXPECT_FALSE(spelling_up_to(5, config, context));
  EXPECT_TRUE(spelling_up_to(5, kNamedConfig + ",useBf16x3ForF32=-1", context));
  EXPECT_FALSE(adds_with_atomics(config, context));
}

TEST(NamedPerfconfig, CarriesUnknownFields) {
  const ConfigContext context{"rocmlir-triton", "gfx942", gemm_op()};
  const std::string written = kNamedConfig + ",zigZag=Wide,altkpack=0";
  EXPECT_EQ(canonical_perfconfig(written, context), kNamedConfig + ",altkpack=0,zigZag=Wide");
  EXPECT_FALSE(spelling_up_to(5, written, context));
  EXPECT_TRUE(adds_with_atomics(written, context));
  Database database(
      {debug_header() + debug_row(64, written, "2") + debug_row(64, kNamedConfig + ",altkpack=1", "1")});
  EXPECT_EQ(results_of(database, gemm_line(64)).size(), 2);
  EXPECT_TRUE(has(database.exported(kWinners, {{"rocmlir-triton"}}), '\t' + written + '\t'));
  for (const char* bad :
       {"gemm:new=1,NEW=2", "gemm:new=", "gemm:new=a b", "gemm:=1", "gemm:useBf16x3ForF32=on"})
    EXPECT_FALSE(is_readable(bad, context)) << bad;
}

TEST(UnknownFlag, IsNamedWithTheWaysToTakeIt) {
  for (const char* flag : {" -new_mode 2", " -new_mode", " -new_mode=2"}) {
    const std::string list = gemm_line(64) + flag + '\n' + gemm_line(64) + '\n';
    EXPECT_TRUE(refuses([&] { listed(list); }, {"list:1: '-new_mode'", "--skip newmode", "--carry newmode"}));
    EXPECT_EQ(listed(list, {"newmode", ""}), std::vector{parse_problem(gemm_line(64))});
    EXPECT_EQ(listed(list, {"", "other,-new_mode"}).size(), 2);
  }
  EXPECT_TRUE(refuses([] { UnknownNames("a", "A"); }, {"both"}));
}

TEST(UnknownFlag, IsCarriedThroughEveryFormat) {
  const std::string vector = gemm_line(64) + " -new_mode 2";
  const std::string carried = gemm_line(64) + " -x-newmode 2";
  Database database;
  database.import(kWinnersHeader + winner(vector, kSmallTile, "1") + winner(gemm_line(64), kLargeTile, "2"),
                  with_names("", "new_mode"));
  EXPECT_TRUE(why_declined(parse_problem(carried)));
  EXPECT_TRUE(has(database.exported(kWinners), vector + '\t' + kSmallTile));
  EXPECT_TRUE(has(database.exported(kMigraphx), vector + '"'));
  for (const std::string_view format : {kDebug, kSnapshot}) {
    Database copy({database.exported(format)});
    EXPECT_EQ(winner_of(copy, carried), kSmallTile) << format;
    EXPECT_EQ(winner_of(copy, gemm_line(64)), kLargeTile) << format;
  }
}

TEST(UnknownColumn, IsNeverIgnoredWhereItVariesWithinAProblem) {
  const std::string table = debug_header("NewMode\t") + debug_row(64, kLargeTile, "1", "\t") +
                            debug_row(128, kLargeTile, "1", "\t") + debug_row(64, kSmallTile, "9", "2\t");
  for (const bool skip_bad : {false, true}) {
    EXPECT_TRUE(refuses([&] { Database().import(table, {.skip_bad = skip_bad}); },
                        {"file:4: ", "'NewMode'", "--carry newmode"}));
  }
  EXPECT_TRUE(refuses([&] { listed(table); }, {"list:4: ", "'NewMode'"}));
  Database carried;
  carried.import(table, with_names("", "NewMode"));
  EXPECT_EQ(winner_of(carried, gemm_line(64)), kLargeTile);
  EXPECT_EQ(winner_of(carried, gemm_line(64) + " -x-new_mode 2"), kSmallTile);
  Database skipped;
  EXPECT_TRUE(skipped.import(table, with_names("NewMode", "")).warnings.empty());
  EXPECT_EQ(winner_of(skipped, gemm_line(64)), kSmallTile);

  const std::string winners = "# arch\tnumCUs\tnumChiplets\ttestVector\tperfConfig\tTFlops\tNewMode\n" +
                              winner(gemm_line(64), kSmallTile, "1\t1") +
                              winner(gemm_line(64), kLargeTile, "1\t2");
  EXPECT_TRUE(refuses([&] { Database({winners}); }, {"file:3: ", "'NewMode'"}));
}

TEST(UnknownColumn, GetsAWarningWhereItDoesNot) {
  const ImportResult result = Database().import(
      debug_header("NewMode\tMeasurementsMs\t") + debug_row(64, kLargeTile, "1", "1\t5\t") +
      debug_row(64, kSmallTile, "2", "1.0\t6\t") + debug_row(128, kSmallTile, "1", "2\t7\t"));
  EXPECT_EQ(result.counts.added, 3);
  ASSERT_EQ(result.warnings.size(), 1);
  EXPECT_TRUE(has(result.warnings[0], "'NewMode'"));
}

TEST(CutRow, IsRefusedByLineWhereverTheCutShows) {
  const std::string winners =
      kWinnersHeader + winner(gemm_line(1), kNamedConfig, "1.5") + winner(gemm_line(2), kNamedConfig, "2.5");
  const std::string debug =
      debug_header() + debug_row(1, kSmallTile, "1.5") + debug_row(2, kSmallTile, "2.5");
  for (const auto& each : {std::pair{winners, winner(gemm_line(3), kNamedConfig, "123.5")},
                           {debug, debug_row(3, kSmallTile, "123.5")}}) {
    const std::string& row = each.second;
    Database database;
    for (size_t kept = 1; kept < row.size() - 2; ++kept) {
      // An empty last cell is also how a row says that it has no speed.
      if (kept == row.rfind('\t') + 1) continue;
      const std::string text = each.first + row.substr(0, kept);
      EXPECT_TRUE(refuses([&] { database.import(text); }, {"file:4: ", "cut off"})) << row.substr(0, kept);
    }
    EXPECT_EQ(database.import(each.first + row.substr(0, row.rfind('\t')), {.skip_bad = true}).counts.added,
              2);
    const ImportResult whole = Database().import(each.first + row.substr(0, row.size() - 1));
    EXPECT_EQ(whole.counts.added, 3);
    EXPECT_TRUE(has(whole.warnings.at(0), "file:4: the last row has no line ending"));
  }
}

TEST(CutRow, ShowsInALastPerfconfigOrLabel) {
  const std::string start = "gfx942\t" + gemm_line(1) + '\t';
  EXPECT_TRUE(refuses([&] { Database({start + kNamedConfig + '\n' + start + "gemm:mPerBlock=12"}); },
                      {"file:2: ", "fewer fields"}));
  const std::string named =
      "# arch\ttestVector\tperfConfig\tdeviceName\n" + start + kSmallTile + "\tMI300X\n";
  EXPECT_TRUE(refuses([&] { Database({named + start + kSmallTile + "\tMI3"}); }, {"file:3: ", "'MI3'"}));
}

TEST(ExportedCells, AreNoFormulasAndComeBackUnchanged) {
  const Problem problem = parse_problem(gemm_line(64));
  for (const std::string text : {"=1+1", "@SUM(1)", "+1", "-1+cmd|x", "'=1", "''@", "=\"a\"", "'plain"}) {
    const tiletune::Setup setup{text, text, {"gfx942", 304, 8, text}, text};
    const std::vector<Measurement> rows{{problem, text, Status::ok, Role::winner, 1024}};
    Database database;
    database.store.add(setup, {.source = "sweep"}, rows);
    for (const std::string_view format : {kWinners, kDebug, kSnapshot}) {
      const std::string file = database.exported(format, {{text}});
      const std::string cells = replaced(replaced(file, '"', ""), '\n', "\t");
      for (const std::string_view cell : split(cells, '\t'))
        EXPECT_TRUE(cell == gemm_line(64) || cell.find_first_of("=+-@") != 0) << format << ": " << cell;
      Database copy({file});
      const auto catalog = copy.store.catalog();
      ASSERT_NE(catalog->find(setup, gemm_op(), OriginKind::import), nullptr) << format << ": " << text;
      EXPECT_EQ(winner_of(copy, gemm_line(64)), text);
    }
  }
}

TEST(ExportedCells, ATestVectorHoldsNoTextThatASpreadsheetCouldRun) {
  Database database(
      {kWinnersHeader + winner("-perf_config +cmd|'/ccalc'!a0 " + gemm_line(64), kSmallTile, "1")});
  EXPECT_TRUE(has(database.exported(kWinners), '\t' + gemm_line(64) + '\t'));
}

TEST(NewerInc, KeepsTheListsWithoutSplitKApart) {
  const std::string tables = "#ifdef Gemm_NOSPLITK_LOOKUP_TABLE_GEN\n#endif\n" + IncFile(true).text();
  const IncKey key{"gfx942", "gemm", "f16"};
  IncFile first(memory_input("lists.inc", tables));
  first.prefer_no_split_k_tables();
  first.set_list(key, "Gemm", {"whole"});
  EXPECT_TRUE(has(first.text(), "initParametersF16GemmGfx942NoSplitK[]"));

  IncFile second(memory_input("lists.inc", first.text()));
  second.set_list(key, "Gemm", {"split"});
  const std::vector<IncList> lists = second.lists();
  ASSERT_EQ(lists.size(), 2);
  EXPECT_TRUE(lists[0].key.is_no_split_k);
  EXPECT_EQ(lists[0].perfconfigs, std::vector<std::string>{"whole"});
  EXPECT_EQ(lists[1].key, key);
  EXPECT_EQ(lists[1].perfconfigs, std::vector<std::string>{"split"});
}

}  // namespace
}  // namespace tiletune::testing
