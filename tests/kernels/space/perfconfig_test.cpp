
#include "kernels/space/perfconfig.hpp"
#include "base/text.hpp"
#include "schemas/ops/attention.hpp"
#include "schemas/ops/gemm.hpp"
#include "schemas/rocmlir_perfconfig.hpp"
#include "tests/support/files.hpp"
#include "tests/support/refusal.hpp"

namespace tiletune {
namespace {

using testing::refuses;

const ConfigContext kMfma{"rocmlir", "gfx942", gemm_op()};
const ConfigContext kWmma{"rocmlir", "gfx1100", gemm_op()};
const ConfigContext kTriton{"rocmlir-triton", "gfx942", gemm_op()};

std::vector<std::vector<std::string>> shared_rows(const std::string& name) {
  std::vector<std::vector<std::string>> rows;
  const auto path = testing::shared_data("rocmlir/" + name);
  const std::string text = std::filesystem::exists(path) ? testing::read_file(path) : "";
  for (const auto line : split(text, '\n')) {
    const auto cells = split(line, '\t');
    if (!line.empty() && line[0] != '#') rows.emplace_back(cells.begin(), cells.end());
  }
  return rows;
}

TEST(Perfconfig, TheFamilyDecidesTheUpgrade) {
  EXPECT_EQ(canonical_perfconfig("v2:128,128,8,32,16,16,1,1,1", kMfma),
            "v4:128,128,8,32,128,16,16,1,1,2,0,0,1,1");
  EXPECT_EQ(canonical_perfconfig(" V2: 128, 128,8,32,16,16,1,1,0", kWmma),
            "v4:128,128,8,32,16,16,16,1,1,2,0,0,1,1");
  EXPECT_EQ(canonical_perfconfig("64,64,32,16,2,2", {"rocmlir", "gfx1100", gemm_op(), DataType::f32}),
            "v3:64,64,32,16,2,2,1,1,2");
  EXPECT_EQ(canonical_perfconfig("attn:v1:128,64,256,2,64,32,8,1", {"rocmlir", "gfx942", attention_op()}),
            "attn:v3:128,64,256,2,64,128,32,8,1,1,2,0,1");
}

TEST(Perfconfig, TritonSpellingsAreOneConfig) {
  const std::string newest = "gemm:v5:256,32,16,1,1,4,0,1,1,0,0,-1,-1,-1,0,-1,-1,-1";
  EXPECT_EQ(canonical_perfconfig("gemm:mPerBlock=256,useBufferOps=0", kTriton), newest);
  EXPECT_EQ(canonical_perfconfig("gemm:v2:256,32,16,1,1,4,0,1,1,0,0,-1,-1,-1,0,-1,2", kTriton), newest);
  EXPECT_TRUE(canonical_perfconfig("gemm:useFastAtomics=1", kTriton)
                  .ends_with("useOptimizeEpilogue=-1,useFastAtomics=1"));
  EXPECT_EQ(
      canonical_perfconfig("attn:v1:64,48,16,1,1,4,0,1,1,0,0", {"rocmlir-triton", "gfx942", attention_op()}),
      "attn:v6:64,48,0,16,1,1,4,0,1,1,0,0,-1,-1,-1,-1,-1,-1,-1");
}

TEST(Perfconfig, MalformedOnesAreRefusedWithTheirCause) {
  const std::vector<std::tuple<std::string, ConfigContext, std::string>> cases{
      {"v9:1,2", kMfma, "v9 is unknown"},
      {"v4:1,2,3,4,5,6,7,8,9,10,11,12", kMfma, "has 14 fields, not 12"},
      {"v3:64,64,32,16,2,2,1,1,2", kMfma, "has 11 fields"},
      {"v2:128,128,8,0,16,16,1,1,1", kMfma, "mPerWave"},
      {"v2:128,x,8,32,16,16,1,1,1", kMfma, "nPerBlock is 'x'"},
      {"", kMfma, "empty"},
      {"attn:v1:1,1,1,1,1,1,1,1", kMfma, "start with"},
      {"gemm:kpack=1,kpack=2", kTriton, "twice"},
      {"gemm:kpack=", kTriton, "not an integer"},
      {"v3:1", {.op = gemm_op()}, "v3 is unknown"},
      {"v1:1,-64,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0", {.op = gemm_op()}, "block_m is -64"},
      {"a\nb", {"mine"}, "control"}};
  for (const auto& each : cases) {
    EXPECT_TRUE(refuses([&] { parse_perfconfig(std::get<0>(each), std::get<1>(each)); }, {std::get<2>(each)}))
        << std::get<0>(each);
  }
}

TEST(Perfconfig, AUsersIsKeptAsWritten) {
  const Perfconfig config = parse_perfconfig("v77:64, block_n=32,fast,-1", {"mine"});
  EXPECT_EQ(config.text, "v77:64, block_n=32,fast,-1");
  EXPECT_EQ(config.values, (std::vector<int64_t>{64, 32, -1}));
}

TEST(Perfconfig, AnOlderSpellingMustSayTheSame) {
  EXPECT_EQ(spelling_up_to(2, "v4:128,128,8,32,128,16,16,4,1,2,0,0,1,1", kMfma),
            "v2:128,128,8,32,16,16,4,1,1");
  EXPECT_FALSE(spelling_up_to(1, "v4:128,128,8,32,128,16,16,4,1,2,0,0,1,1", kMfma));
  EXPECT_FALSE(spelling_up_to(3, "v4:128,128,8,32,64,16,16,1,1,2,0,0,1,1", kMfma));
  EXPECT_TRUE(adds_with_atomics("v2:128,128,8,32,16,16,4,1,1", kMfma));
}

TEST(Perfconfig, MatchesUpstreamsOwnUpgrade) {
  const auto pairs = shared_rows("perfconfig-upgrade-pairs.tsv");
  if (pairs.empty()) GTEST_SKIP() << "no shared data";
  EXPECT_EQ(pairs.size(), 59);
  for (const auto& pair : pairs)
    EXPECT_EQ(canonical_perfconfig(pair[2], pair[0] == "mfma" ? kMfma : kWmma), pair[3]);
}

TEST(Perfconfig, ReadsUpstreamsStrings) {
  const auto rows = shared_rows("perfconfigs.tsv");
  if (rows.empty()) GTEST_SKIP() << "no shared data";
  for (const auto& row : rows) {
    const ConfigContext context{std::string(rocmlir_kernels_of(row[5])), row[1], parse_op(row[2]),
                                row[3] == "-" ? DataType::f16 : parse_data_type(row[3])};
    EXPECT_EQ(context.kernels == "rocmlir-triton", row[0] == "triton") << row[5];
    if (row[0].starts_with("accel-short")) {
      EXPECT_TRUE(refuses([&] { parse_perfconfig(row[5], context); }, {"not 12"}));
    } else {
      EXPECT_EQ(parse_perfconfig(row[5], context).family, row[0] == "accel" ? "mfma" : row[0]) << row[5];
    }
  }
}

TEST(Perfconfig, OnlyANamedProblemsFieldsAreBooleansAndDecimals) {
  const auto fields_for = [](const Op& op) {
    return config_fields("tma=True,x=1.50", {"mine", "sm_90", op});
  };
  EXPECT_EQ(fields_for(gemm_op()), (std::vector<ConfigField>{{"tma", "True"}, {"x", "1.50"}}));
  EXPECT_EQ(fields_for(parse_op("scan")),
            (std::vector<ConfigField>{{"tma", true, "True"}, {"x", 1.5, "1.50"}}));
}

TEST(Perfconfig, ARunnersFieldNamesTellItsSplit) {
  const Perfconfig config = parse_perfconfig("v1:64,4", {.kernels = "mine"});
  EXPECT_EQ(split_factor(config), 1);
  EXPECT_EQ(split_factor(config, std::vector<std::string>{"block_m", "SPLIT_K"}), 4);
}

}  // namespace
}  // namespace tiletune
