#include <algorithm>

#include "db/train/inc_lists.hpp"
#include "tests/db/train/made_up.hpp"
#include "tests/support/refusal.hpp"

namespace tiletune::testing {
namespace {

const std::string kSmall = made_up_config(16, 16);
const std::string kLarge = made_up_config(128, 128);

// Includes the file under each of its macros, as rocMLIR does.
constexpr std::string_view kIncluder = R"(
using size_t = decltype(sizeof 0);
using StringRef = const char*;
struct PopulateParams {
#define NonAccel_DECLARATIONS_GEN
#include "lists.inc"
#undef NonAccel_DECLARATIONS_GEN
};
struct PopulateParamsXDL {
#define XDL_DECLARATIONS_GEN
#include "lists.inc"
#undef XDL_DECLARATIONS_GEN
};
struct PopulateParamsWmma {
#define Wmma_DECLARATIONS_GEN
#include "lists.inc"
#undef Wmma_DECLARATIONS_GEN
};
struct PopulateParamsGemmGemm {
#define GemmGemm_DECLARATIONS_GEN
#include "lists.inc"
#undef GemmGemm_DECLARATIONS_GEN
};
#define NonAccel_DEFINITIONS_GEN
#define XDL_DEFINITIONS_GEN
#define Wmma_DEFINITIONS_GEN
#define GemmGemm_DEFINITIONS_GEN
#include "lists.inc"
#undef NonAccel_DEFINITIONS_GEN
#undef XDL_DEFINITIONS_GEN
#undef Wmma_DEFINITIONS_GEN
#undef GemmGemm_DEFINITIONS_GEN
struct Row { StringRef key; struct { const StringRef* first; size_t count; } list; };
const Row rows[] = {
#define NonAccel_LOOKUP_TABLE_GEN
#define Accel_LOOKUP_TABLE_GEN
#define GemmGemm_LOOKUP_TABLE_GEN
#include "lists.inc"
};
int main() {
  for (const Row& row : rows) {
    if (row.list.first[row.list.count - 1] == nullptr) return 1;
  }
  return sizeof(rows) / sizeof(Row) != ROW_COUNT;
}
)";

bool compiles_and_runs(const IncFile& file) {
  const TemporaryDirectory folder;
  folder.write("lists.inc", file.text());
  folder.write("main.cpp", std::string(kIncluder));
  const std::string command = fmt::format("cd '{}' && '{}' -Wall -Werror -DROW_COUNT={} main.cpp && ./a.out",
                                          folder.path().string(), TILETUNE_CXX, file.lists().size());
  return std::system(command.c_str()) == 0;  // NOLINT(bugprone-command-processor)
}

IncFile updated(IncFile file, const std::string& results, IncOptions options = {}) {
  ImportedResults imported(results);
  options.exported.filter.kernels = "rocmlir";
  update_inc(imported.store, imported.selector, options, file);
  return IncFile(memory_input("lists.inc", file.text()));
}

IncList list_of(const IncFile& file, const IncKey& key) {
  const auto lists = file.lists();
  return lists.at(std::ranges::find(lists, key, &IncList::key) - lists.begin());
}

TEST(Inc, CompilesUnderEachMacro) {
  const IncFile file =
      updated(IncFile(false), made_up_results(2) + debug_row("f16", 8, 8, kSmall, 1, "gfx1100") +
                                  debug_row("f32", 8, 8, "v3:64,64,32,16,2,2,1,1,2", 1, "gfx1100") +
                                  debug_row("fp8", 8, 8, kSmall, 1) +
                                  "# arch\tnumCUs\ttestVector\tperfConfig\n"
                                  "gfx942\t64\t-t i8 -g 1 -seq_len_q 8 -seq_len_k 8 -head_dim_qk 8 "
                                  "-head_dim_v 8\tattn:v1:32,32,32,8,32,16,8,1\n");
  EXPECT_EQ(file.lists().size(), 7);
  EXPECT_EQ(list_of(file, {"gfx942", "attention", "i8"}).array, "initParametersI8AttentionGfx942");
  EXPECT_EQ(list_of(file, {"gfx942", "gemm", "bf16"}).array, "initParametersF16GemmGfx942");
  EXPECT_NE(file.text().find("// BEGIN_GEMM_NonAccel_f32_gfx1100_DEFS\nconst StringRef "
                             "PopulateParams::initParametersF32GemmGfx1100[] = {\n"
                             "    \"v3:64,64,32,16,2,2,1,1,2\"\n};\n// END_GEMM_NonAccel_f32_gfx1100_DEFS\n"),
            std::string::npos)
      << file.text();
  EXPECT_TRUE(inc_faults(file, "rocmlir", 30).empty());
  EXPECT_TRUE(compiles_and_runs(file));
}

TEST(Inc, AnUpdateChangesOnlyItsOwnLists) {
  const std::string other = kDebugHeader + debug_row("i8", 8, 8, kLarge, 1, "gfx950");
  const std::string apart = debug_row("f16", 8, 8, kSmall, 1) + debug_row("bf16", 8, 8, kLarge, 1);
  const IncFile before = updated(IncFile(false), other + apart, {.merge = false});
  EXPECT_EQ(list_of(before, {"gfx942", "gemm", "bf16"}).perfconfigs, std::vector{kLarge});
  EXPECT_EQ(updated(before, other).text(), before.text());

  const IncFile merged = updated(before, made_up_results(2));
  EXPECT_EQ(list_of(merged, {"gfx942", "gemm", "bf16"}).array, "initParametersF16GemmGfx942");
  EXPECT_EQ(merged.text().find("bf16_gfx942"), std::string::npos) << merged.text();
  EXPECT_EQ(list_of(merged, {"gfx950", "gemm", "i8"}).perfconfigs, std::vector{kLarge});
  EXPECT_TRUE(compiles_and_runs(merged));

  const IncFile parted = updated(merged, kDebugHeader + apart, {.merge = false});
  EXPECT_EQ(list_of(parted, {"gfx942", "gemm", "bf16"}).perfconfigs, std::vector{kLarge});
  EXPECT_EQ(parted.text().find("alias"), std::string::npos);
}

TEST(Inc, AUsersTextStaysText) {
  IncFile file(false);
  const std::vector<std::string> odd{R"("}; #error \)", "// ?\?/"};
  file.set_list({"my-chip\"", "gemm", "f16"}, "XDL", odd);
  EXPECT_EQ(file.lists().at(0).perfconfigs, odd);
  EXPECT_TRUE(compiles_and_runs(file));
}

TEST(Inc, TheCheckAndTheGateFindFaults) {
  const IncFile good = updated(IncFile(false), made_up_results(2));
  const auto fault_after = [&](const std::string& old, const std::string& with) {
    std::string text = good.text();
    return inc_faults(IncFile(memory_input("lists.inc", text.replace(text.find(old), old.size(), with))),
                      "rocmlir", 30)
        .at(0);
  };
  EXPECT_NE(fault_after("Gfx942 = ", "Gfx942 = 1").find("declares 1"), std::string::npos);
  EXPECT_NE(fault_after("\"v4:", "\"v5:").find("v5 is unknown"), std::string::npos);
  EXPECT_TRUE(refuses([] { IncFile(memory_input("notes", "int x;")); }, {"notes: is not"}));
  EXPECT_TRUE(refuses([] { updated(IncFile(true), made_up_results(1)); }, {"XDL_DEFINITIONS_GEN"}));

  ImportedResults imported(made_up_results(2));
  const std::vector datasets{load_dataset(imported.store, imported.series())};
  const IncFile shortened = updated(good, made_up_results(2), {.size = 1});
  EXPECT_FALSE(inc_changes(good, shortened, datasets, 0.05).at(0).slowdowns.empty());
  EXPECT_TRUE(inc_changes(shortened, good, datasets, 0.05).at(0).slowdowns.empty());
  EXPECT_FALSE(inc_changes(good, shortened, datasets, 0.05).at(0).is_unjudged);
  EXPECT_TRUE(inc_changes(good, shortened, {}, 0.05).at(0).is_unjudged);
}

TEST(Inc, AListsCurveCoversItsTwinUnlessTheTypesAreKeptApart) {
  const std::string results = made_up_results(2) + debug_row("bf16", 7, 7, made_up_config(48, 48), 1);
  ImportedResults imported(results);
  const std::vector datasets{load_dataset(imported.store, imported.series())};
  const auto problems_judged = [&](bool merge) {
    std::vector<size_t> counts;
    for (const ListChange& change :
         inc_changes(IncFile(false), updated(IncFile(false), results), datasets, 0.05, merge))
      counts.push_back(change.new_curve.at(1).problems);
    std::ranges::sort(counts);
    return counts;
  };
  EXPECT_EQ(problems_judged(true), (std::vector<size_t>{5, 5}));
  EXPECT_EQ(problems_judged(false), (std::vector<size_t>{1, 4}));
}

TEST(Inc, ACoverComesFromTheBuildThatHasTheType) {
  ImportedResults imported(kDebugHeader);
  for (const auto& [type, build] : {std::pair{"f16", "one"}, {"i8", "two"}})
    import_results(imported.store, memory_input("file", kDebugHeader + debug_row(type, 8, 8, kSmall, 1)),
                   {{.build = build}});
  IncFile file(false);
  update_inc(imported.store, imported.selector, {.exported = {{"rocmlir"}}, .cover = 0.93}, file);
  EXPECT_EQ(list_of(file, {"gfx942", "gemm", "f16"}).perfconfigs, std::vector{kSmall});
}

}  // namespace
}  // namespace tiletune::testing
