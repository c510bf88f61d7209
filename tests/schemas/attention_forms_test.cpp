#include <algorithm>
#include <set>
#include <span>

#include "schemas/operation.hpp"
#include "schemas/ops/attention.hpp"
#include "tests/support/refusal.hpp"

namespace tiletune {
namespace {

const std::string kHeads = " -g 3 -seq_len_q 20 -seq_len_k 50 -head_dim_qk 64 -head_dim_v 32";
const std::string kCausalText =
    "-t bf16 -transQ false -transK true -transV false -transO false -causal true -return_lse false "
    "-split_kv 1 -g 3 -seq_len_q 20 -seq_len_k 50 -num_heads_q 1 -num_heads_kv 1 -head_dim_qk 64 "
    "-head_dim_v 32 -with-attn-scale false -with-attn-bias false";
const std::vector<std::string> kForms{"-packed true",  "-page_size 16", "-page_size 32", "-kv_datatype e4m3",
                                      "-softcap true", "-sinks true",   "-mask true",    "-shared_kv true"};

Problem causal(const std::string& flags) { return parse_problem("-t bf16 -causal true " + flags + kHeads); }

TEST(AttentionForms, TheirFlagsPrintLastAndInOneOrder) {
  EXPECT_EQ(to_string(causal("-shared_kv 1 -SINKS true -softcap=true -kv_datatype e4m3 -page_size 64")),
            kCausalText + " -page_size 64 -kv_datatype e4m3 -softcap true -sinks true -shared_kv true");
  EXPECT_EQ(to_string(causal("-mask true -causal_align bottom")),
            kCausalText + " -causal_align bottom -mask true");
}

TEST(AttentionForms, FlagsThatAreOffLeaveTheEarlierText) {
  EXPECT_EQ(to_string(causal("-packed false -page_size 0 -kv_datatype bf16 -softcap false -sinks false "
                             "-shared_kv false -mask false")),
            kCausalText);
}

TEST(AttentionForms, PagesImplyPackingAndPackingImpliesTheBottom) {
  EXPECT_EQ(causal("-page_size 16"), causal("-page_size 16 -packed true -causal_align bottom"));
  EXPECT_EQ(causal("-packed true").as<AttentionProblem>().causal_align, CausalAlign::bottom);
  EXPECT_EQ(to_string(causal("-packed true -causal_align bottom")), kCausalText + " -packed true");
}

TEST(AttentionForms, EachHasAKeyThatReadsBackAndAttributesOfItsOwn) {
  std::set<std::string> texts;
  std::set<std::vector<double>> attributes;
  const auto add = [&](const Problem& problem) {
    texts.insert(to_string(problem));
    EXPECT_EQ(expand_problem(to_string(problem)), std::vector{problem});
    std::vector<double> values;
    for (const Attribute& attribute : attributes_of(problem)) values.push_back(attribute.value);
    attributes.insert(values);
  };
  add(causal(""));
  for (const std::string& flags : kForms) add(causal(flags));
  EXPECT_EQ(texts.size(), kForms.size() + 1);
  EXPECT_EQ(attributes.size(), kForms.size() + 1);
}

// Stored rankers know their inputs by position.
TEST(AttentionForms, TheirAttributesFollowTheEarlierOnesAndAreZeroWhenOff) {
  const Attributes attributes = attributes_of(causal(""));
  const auto last_earlier = std::ranges::find(attributes, "look_back_keys", &Attribute::name);
  ASSERT_EQ(attributes.end() - last_earlier, 8);
  for (const Attribute& later : std::span(last_earlier + 1, attributes.end()))
    EXPECT_EQ(later.value, 0) << later.name;
}

TEST(AttentionForms, AListExpandsToWhatMakesSense) {
  EXPECT_EQ(expand_problem("-page_size 16" + kHeads).size(), 2);
  EXPECT_EQ(expand_problem("-shared_kv true" + kHeads).size(), 2);
  EXPECT_EQ(expand_problem("-kv_datatype e4m3" + kHeads).size(), 2 * 16);
  EXPECT_EQ(expand_problem("-softcap true" + kHeads).size(), 4 * 16);
}

TEST(AttentionForms, ThePlainFormLacksOnlyWhatRocmlirCannotSay) {
  EXPECT_EQ(plain_form_of(causal("-causal_align bottom -with-attn-bias true")), std::nullopt);
  EXPECT_EQ(plain_form_of(causal("-kv_datatype e4m3 -softcap true -sinks true -shared_kv true")), causal(""));
  EXPECT_EQ(plain_form_of(causal("-mask true")), causal("-with-attn-bias true"));
  EXPECT_EQ(plain_form_of(causal("-page_size 16")), causal("-causal_align bottom"));
  const std::string square =
      "-t f16 -causal true -g 2 -seq_len_q 9 -seq_len_k 9 -head_dim_qk 8 -head_dim_v 8";
  EXPECT_EQ(plain_form_of(parse_problem(square + " -packed true")), parse_problem(square));
}

TEST(AttentionForms, EachByteCountsOnce) {
  constexpr double kQueriesAndOutput = 3 * 20 * (64 + 32) * 2;
  EXPECT_EQ(work_of(causal("-page_size 256")).bytes, kQueriesAndOutput + 3 * 50 * (64 + 32) * 2);
  EXPECT_EQ(work_of(causal("-shared_kv true -kv_datatype e4m3")).bytes, kQueriesAndOutput + 3 * 50 * 64);
  EXPECT_EQ(work_of(causal("-mask true")).bytes, work_of(causal("")).bytes + 3 * 20 * 50);
}

TEST(AttentionForms, ContradictionsAreRefusedWithTheirCause) {
  const std::vector<std::pair<std::string, std::string>> cases{
      {"-t f16 -page_size 8", "-page_size must be a power of two, at least 16, not 8"},
      {"-t f16 -page_size 48", "not 48"},
      {"-t f16 -page_size -16", "-page_size must be"},
      {"-t f16 -page_size 16 -packed false", "cannot go with -packed false"},
      {"-t f16 -softcap 50", "-softcap must be true or false"},
      {"-t f16 -kv_datatype i8", "-kv_datatype is for 8-bit floats"},
      {"-t f32 -kv_datatype e4m3", "under f16 or bf16 queries"},
      {"-t i8 -shared_kv true", "of the same type"},
      {"-t f16 -shared_kv true -transV true", "needs -transK true and -transV false"},
      {"-t f16 -packed true -transK false", "packed sequences need -transQ false -transK true"},
      {"-t f16 -packed true -with-attn-bias true", "packed sequences take no"},
      {"-t f16 -page_size 16 -mask true", "packed sequences take no"},
      {"-t f16 -packed true -causal true -causal_align top", "align to the bottom"}};
  for (const auto& each : cases)
    EXPECT_TRUE(testing::refuses([&] { parse_problem(each.first + kHeads); }, {each.second})) << each.first;
  EXPECT_TRUE(testing::refuses(
      [] {
        parse_problem("-t f16 -shared_kv true -g 1 -seq_len_q 1 -seq_len_k 1 -head_dim_qk 8 -head_dim_v 9");
      },
      {"no wider"}));
}

}  // namespace
}  // namespace tiletune
