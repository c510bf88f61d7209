#include <algorithm>

#include "db/select/learned/embedded_tables.hpp"
#include "db/select/select.hpp"
#include "kernels/space/space.hpp"
#include "schemas/operation.hpp"
#include "tests/db/store/sample_data.hpp"

namespace tiletune::testing {
namespace {

Problem linear(int m, std::string_view flags = "", std::string_view type = "bf16") {
  return parse_problem(
      fmt::format("-t {} -out_datatype bf16 -transB true -g 1 -m {} -n 4096 -k 2048 {}", type, m, flags));
}

class Variants : public WithStore {
 protected:
  void sweep(const std::vector<Measurement>& rows) {
    add(on_build("one", query.device, "tiletune"), sweep_origin(new_source_id()), rows);
  }

  Selector selector;
  Query query{.device = big_gpu()};
};

TEST(PlainForm, LacksOnlyWhatRocmlirCannotSay) {
  const auto plain = [](const std::string& line) {
    const auto form = plain_form_of(parse_problem(line + " -n 64 -k 32"));
    return form ? to_string(*form) : "none";
  };
  EXPECT_EQ(plain("-t e4m3 -g 2 -m 9 -scales row -fast_accum true"), "none");
  EXPECT_EQ(plain("-t e4m3 -g 2 -m 9 -scales row -bias true -gated true"),
            "-t e4m3 -out_datatype f32 -transA false -transB false -g 2 -m 9 -n 64 -k 32 -scales row");
  EXPECT_EQ(plain("-t e4m3 -out_datatype bf16 -g 1 -m 9 -scales block -groups 4"),
            "-t e4m3 -out_datatype bf16 -transA false -transB false -g 4 -m 3 -n 64 -k 32");
  EXPECT_EQ(plain("-t i8 -out_datatype f16 -g 1 -m 2 -scales row -groups 4"),
            "-t i8 -out_datatype i32 -transA false -transB false -g 2 -m 1 -n 64 -k 32");
}

TEST_F(Variants, BorrowOnlyMeasuredConfigsOfTheirOwnSpace) {
  const Target target = *target_for(query.device);
  const Problem variant = linear(64, "-groups 2");
  const Problem plain = *plain_form_of(variant);
  const std::vector<std::string> space = config_space(target, variant);
  const std::vector<std::string> others = config_space(target, linear(8192));
  const auto unsuited = std::ranges::find_if(others, [&](const std::string& config) {
    return std::ranges::count(space, config) == 0 && runs_problem(target, variant, config);
  });
  ASSERT_NE(unsuited, others.end());
  const std::string& last = space.back();
  const std::string& second = space.at(1);
  sweep({timed(plain, second, 300), timed(plain, last, 200), won(plain, *unsuited, 100)});

  const ConfigList list = *selector.ranked(&store, query, variant, 2);
  EXPECT_EQ(list.perfconfigs, (std::vector{last, second}));
  EXPECT_EQ(list.from.match, Match::predicted);
  sweep({went_wrong(variant, last)});
  EXPECT_EQ(selector.best(&store, query, variant)->perfconfig, second);
}

TEST_F(Variants, ReachAsFarForANearShapeAsTheirPlainFormDoes) {
  const std::string flags = "-bias true -activation silu -gated true";
  const std::string winner = config_space(*target_for(query.device), linear(512, flags)).at(3);
  sweep({won(linear(4096), winner, 100)});
  EXPECT_EQ(selector.best(&store, query, linear(512, flags))->perfconfig, winner);
  EXPECT_EQ(selector.best(&store, query, linear(64, flags))->from.match, Match::by_default);
}

TEST_F(Variants, GetOnlyConfigsThatRunThem) {
  for (const DeviceKey& device : {DeviceKey{"sm_90", 132}, big_gpu(), DeviceKey{"cpu"}}) {
    for (const int m : {16, 4096}) {
      for (const Problem& variant :
           {linear(m, "-bias true -residual true"), linear(m, "-activation silu -gated true"),
            linear(m, "-groups 8"), linear(m, "-scales block", "fp8"),
            linear(m, "-scales block -groups 32 -gated true", "fp8"), linear(m, "-scales row", "i8")}) {
        const auto list = selector.ranked(nullptr, {.device = device}, variant, 8);
        ASSERT_TRUE(list) << device.arch << to_string(variant);
        EXPECT_EQ(list->from.match, device.arch == "sm_90" ? Match::predicted : Match::by_default);
        for (const std::string& config : list->perfconfigs)
          EXPECT_EQ(why_inapplicable(*target_for(device), variant, config), std::nullopt)
              << to_string(variant);
      }
    }
  }
}

// The model would pick most real winners anyway, so the table is given one that it ranks tenth.
TEST_F(Variants, BorrowAnEmbeddedWinner) {
  const auto files = embedded_table_files();
  const auto file = std::ranges::find_if(files, [](const EmbeddedFile& each) {
    const Ranker header = parse_ranker(each.content, RankerPart::header);
    return header.setup.device.arch == "sm_90" && header.op == gemm_op() &&
           std::ranges::count(header.types, DataType::bf16) > 0;
  });
  ASSERT_NE(file, files.end());
  Ranker ranker = parse_ranker(file->content);
  query.device = ranker.setup.device;
  const Problem variant = linear(1000, "-bias true");
  const std::string unlikely = selector.ranked(nullptr, query, variant, 10)->perfconfigs.back();
  ranker.winners = {{to_string(linear(1000)), unlikely, 100}};
  const std::string text = ranker_text(ranker);
  EmbeddedFile changed = *file;
  changed.content = text;
  const EmbeddedTables tables({&changed, 1});

  const Answer answer = *Selector(tables).best(nullptr, query, variant);
  EXPECT_EQ(answer.perfconfig, unlikely);
  EXPECT_EQ(answer.from.match, Match::predicted);
}

}  // namespace
}  // namespace tiletune::testing
