#include <gmock/gmock.h>

#include <array>
#include <cstring>
#include <functional>
#include <numeric>
#include <tiletune/tiletune.hpp>

namespace tiletune::testing {
namespace {

using ::testing::ElementsAre;
using ::testing::FloatEq;
using ::testing::HasSubstr;

// Queries of 0 weigh all keys alike, and a value is its place in the cache. So an output is a mean of places.
struct PagedDecode {
  PagedDecode() {
    desc.device = "cpu";
    desc.packed = 1;
    desc.page_size = 16;
    desc.g = desc.query_tokens = 2;
    desc.key_tokens = 3;
    desc.max_query_len = desc.dim_qk = desc.dim_v = 1;
    desc.max_key_len = 32;
    desc.q.type = desc.k.type = desc.v.type = desc.out.type = TILETUNE_F32;
    std::iota(cache.begin(), cache.end(), 0.0F);
    args.q = q.data();
    args.k = args.v = cache.data();
    args.out = out.data();
    args.query_starts = starts.data();
    args.key_lengths = lengths.data();
    args.block_table = table.data();
  }
  PagedDecode(const PagedDecode&) = delete;
  PagedDecode& operator=(const PagedDecode&) = delete;

  // The first five places of page 0.
  void make_dense() {
    desc.packed = 0;
    desc.page_size = desc.query_tokens = desc.key_tokens = desc.max_query_len = desc.max_key_len = 0;
    desc.g = desc.seq_q = 1;
    desc.seq_k = 5;
    args.query_starts = args.key_lengths = args.block_table = nullptr;
  }

  std::array<float, 2> q{};
  std::array<float, 48> cache{};
  std::array<float, 2> out{};
  std::array<int32_t, 3> starts{0, 1, 2};
  std::array<int32_t, 2> lengths{32, 3};
  std::array<int32_t, 4> table{2, 0, 1, -1};
  AttentionDesc desc;
  AttentionArgs args;
};

// `plan` changes the description before it is planned, and `launch` afterwards.
std::string refusal_of_attention(const std::function<void(PagedDecode&)>& plan,
                                 const std::function<void(PagedDecode&)>& launch = {}) {
  PagedDecode decode;
  try {
    if (plan) plan(decode);
    const Attention attention(decode.desc);
    if (launch) {
      decode.args.actual = &decode.desc;
      launch(decode);
    }
    attention(decode.args);
    return "accepted";
  } catch (const Error& error) {
    EXPECT_EQ(error.status(), TILETUNE_INVALID_ARGUMENT);
    return error.what();
  }
}

TEST(AttentionForms, PagesAreReadThroughTheTable) {
  PagedDecode decode;
  Attention(decode.desc).operator()(decode.args);
  EXPECT_THAT(decode.out, ElementsAre(FloatEq(23.5), FloatEq(17)));
}

TEST(AttentionForms, ARoundedPlanServesAWiderTable) {
  PagedDecode decode;
  const AttentionDesc wide = decode.desc;
  decode.desc.max_key_len = 16;
  const AttentionDesc rounded = decode.desc.rounded();
  const AttentionDesc wide_rounded = wide.rounded();
  EXPECT_EQ(std::memcmp(&rounded, &wide_rounded, sizeof(rounded)), 0);
  const Attention attention(rounded);
  decode.args.actual = &decode.desc;
  attention(decode.args);
  EXPECT_THAT(decode.out, ElementsAre(FloatEq(39.5), FloatEq(1)));
  decode.args.actual = &wide;
  attention(decode.args);
  EXPECT_THAT(decode.out, ElementsAre(FloatEq(23.5), FloatEq(17)));
}

TEST(AttentionForms, ADensePlanServesFewerKeys) {
  PagedDecode decode;
  decode.make_dense();
  const Attention attention(decode.desc);
  decode.desc.seq_k = 2;
  decode.args.actual = &decode.desc;
  attention(decode.args);
  EXPECT_FLOAT_EQ(decode.out[0], 0.5);
}

TEST(AttentionForms, RoundingWritesNothingPastAnOlderStruct) {
  PagedDecode decode;
  decode.make_dense();
  decode.desc.size = offsetof(tiletune_attention_desc, mask);
  decode.desc.mask.type = -7;
  const AttentionDesc rounded = decode.desc.rounded();
  EXPECT_EQ(rounded.size, decode.desc.size);
  EXPECT_EQ(rounded.mask.type, -7);
}

TEST(AttentionForms, BadDescriptionsAndArgumentsAreNamed) {
  const std::vector<std::pair<const char*, std::function<void(PagedDecode&)>>> cases{
      {"page_size must be a power of two", [](auto& d) { d.desc.page_size = 24; }},
      {"page_size must be at most", [](auto& d) { d.desc.page_size = int64_t{1} << 31; }},
      {"packed is 0", [](auto& d) { d.desc.packed = 0; }},
      {"query_tokens must be at least 1", [](auto& d) { d.desc.query_tokens = 0; }},
      {"key_tokens must be at most", [](auto& d) { d.desc.key_tokens = int64_t{1} << 31; }},
      {"max_key_len needs 2 pages", [](auto& d) { d.desc.table_stride = 1; }},
      {"packed sequences take no", [](auto& d) { d.desc.bias.type = TILETUNE_F32; }},
      {"q spans more memory", [](auto& d) { d.desc.q.ld = INT64_MAX; }},
      {"block_table is null", [](auto& d) { d.args.block_table = nullptr; }},
      {"key_lengths is null", [](auto& d) { d.args.key_lengths = nullptr; }},
      {"key_starts is given", [](auto& d) { d.args.key_starts = d.starts.data(); }},
      {"sinks is null", [](auto& d) { d.desc.sinks = 1; }},
      {"softcap must be positive", [](auto& d) { d.desc.softcap = 1; }},
      {"softcap is given", [](auto& d) { d.args.softcap = 30; }},
      {"v must be k or null", [](auto& d) { d.desc.shared_kv = 1, d.args.v = d.q.data(); }},
      {"k must not overlap", [](auto& d) { d.args.out = &d.cache[46]; }}};
  for (const auto& [cause, change] : cases) EXPECT_THAT(refusal_of_attention(change), HasSubstr(cause));
}

TEST(AttentionForms, ALaunchThatDoesNotFitItsPlanIsRefused) {
  const auto paged = [](const auto& launch) { return refusal_of_attention({}, launch); };
  const auto dense = [](const auto& launch) {
    return refusal_of_attention(&PagedDecode::make_dense, launch);
  };
  EXPECT_EQ(paged([](auto& d) { d.desc.query_tokens = 1; }), "accepted");
  EXPECT_EQ(paged([](auto& d) { d.desc.query_tokens = 3; }),
            "query_tokens is 3, and the plan is for at most 2");
  EXPECT_THAT(paged([](auto& d) { d.desc.max_query_len = 2; }), HasSubstr("max_query_len is 2"));
  EXPECT_THAT(paged([](auto& d) { d.desc.g = 1; }), HasSubstr("cannot run"));
  EXPECT_THAT(paged([](auto& d) { d.desc.causal = 1; }), HasSubstr("cannot run"));
  EXPECT_THAT(paged([](auto& d) { d.desc.k.ld = 2; }), HasSubstr("k has ld 2"));
  EXPECT_THAT(paged([](auto& d) { d.desc.k.batch_stride = 17; }), HasSubstr("a multiple of 16 bytes"));
  EXPECT_THAT(paged([](auto& d) { d.desc.v.batch_stride = TILETUNE_BROADCAST; }),
              HasSubstr("v must broadcast"));
  EXPECT_THAT(paged([](auto& d) { d.desc.size = 8; }), HasSubstr("actual has size 8"));
  EXPECT_EQ(dense([](auto& d) { d.desc.seq_k = 6; }), "seq_k is 6, and the plan is for at most 5");
}

}  // namespace
}  // namespace tiletune::testing
