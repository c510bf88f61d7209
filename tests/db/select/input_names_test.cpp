#include "db/select/learned/input_names.hpp"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <algorithm>
#include "db/select/learned/features.hpp"
#include "schemas/ops/gemm.hpp"

namespace tiletune {
namespace {

using ::testing::ElementsAre;
using ::testing::IsEmpty;

InputNames names_for(const std::vector<std::string>& lines, const std::vector<std::string>& texts) {
  std::vector<Problem> problems(lines.size());
  std::ranges::transform(lines, problems.begin(), parse_problem);
  std::vector<std::vector<ConfigField>> configs(texts.size());
  std::ranges::transform(texts, configs.begin(),
                         [](const std::string& text) { return user_config_fields(text); });
  return input_names(problems, configs);
}

TEST(InputNames, PairsSizesWithTheFieldsThatAreNamedAfterThem) {
  const InputNames names =
      names_for({"-op f -K 64 -a_m 2 -m 8 -n_rows 4 -t f16", "-op f -K 64 -a_m 4 -m 16 -n_rows 8 -t f16"},
                {"BK=16,BLOCK_M=16,GROUP_M=1,ROWS_EACH=1,U=1,V=1,num_warps=4,same=2",
                 "BK=32,BLOCK_M=32,GROUP_M=8,ROWS_EACH=2,U=2,V=2,num_warps=8,same=2"});
  EXPECT_THAT(names.keys, ElementsAre("a_m", "m", "n_rows"));
  EXPECT_THAT(names.tiled, ElementsAre("K", "m", "n_rows"));
  EXPECT_THAT(names.sizes, ElementsAre("K", "m", "n_rows", "a_m"));
  EXPECT_THAT(names.extents, ElementsAre("BK", "BLOCK_M", "ROWS_EACH", "U", "V"));
}

// Such a model stays as earlier releases train and read it.
TEST(InputNames, AGemmHasThemOnlyIfPositionsCannotDescribeItsConfigs) {
  const std::vector<std::string> gemms{"-t f16 -g 1 -m 8 -n 8 -k 8"};
  EXPECT_THAT(names_for(gemms, {"a=1,b=2", "a=2,b=2"}).fields, IsEmpty());
  EXPECT_THAT(names_for(gemms, {"a=1,b=2", "a=1,c=2"}).fields, ElementsAre("b", "c"));
  EXPECT_THAT(names_for(gemms, {"v1:True,1", "v1:False,1"}).fields, ElementsAre("field1"));
}

// A model's file may name inputs for any kernel set. This version has fewer values than its table has fields.
TEST(InputNames, LeaveTheFieldsOfAnOldRocmlirConfigInPlace) {
  const ConfigTraits traits = traits_of(
      "64,128,2,32,32,2,1,1", {"rocmlir", "gfx942", gemm_op(), DataType::f16}, {}, {.fields = {"x"}});
  EXPECT_EQ(traits.tile.columns, 128);
  EXPECT_EQ(traits.waves, 4);
  EXPECT_EQ(traits.parts, 1);
  EXPECT_EQ(traits.stages, 1);
}

}  // namespace
}  // namespace tiletune
