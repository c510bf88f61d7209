#include <gmock/gmock.h>

#include <limits>
#include <random>
#include <set>

#include "kernels/attention/launch.hpp"
#include "kernels/attention/verify/batch.hpp"
#include "kernels/verify/harness.hpp"

namespace tiletune {
namespace {

using ::testing::FieldsAre;

AttentionProblem paged(int64_t sequences, int64_t queries, int64_t keys, int64_t page_size = 16) {
  return {.g = sequences, .seq_q = queries, .seq_k = keys, .packed = true, .page_size = page_size};
}

TEST(SampleLengths, KeepTheMeansAndTheBoundsOfTheSweepsLayout) {
  std::mt19937 random(1);  // NOLINT(bugprone-random-generator-seed)
  const auto draw = [&](int bits) { return 1 + static_cast<int64_t>(random() % (1U << random() % bits)); };
  for (int round = 0; round < 2000; ++round) {
    const int64_t mean = draw(14);
    const AttentionProblem p = paged(draw(8), round % 3 == 0 ? mean : draw(12), mean);
    SCOPED_TRACE(to_string(Problem(p)));
    const std::vector<SequenceLength> lengths = sample_lengths(p, round);
    const SequenceBounds room = dense_layout(p).sequences;
    const SequenceBounds used = bounds_for(p, lengths);
    ASSERT_EQ(std::ssize(lengths), p.g);
    ASSERT_EQ(used.query_tokens, p.g * p.seq_q);
    ASSERT_EQ(bounds_for({}, lengths).key_tokens, p.g * p.seq_k);
    ASSERT_TRUE(used.key_tokens <= room.key_tokens && used.table_stride <= room.table_stride);
    ASSERT_TRUE(used.most_queries <= room.most_queries && used.most_keys <= room.most_keys);
    for (const auto [queries, keys] : lengths) {
      ASSERT_TRUE(30 * queries >= p.seq_q && 30 * keys >= p.seq_k);
      ASSERT_TRUE(p.seq_k < p.seq_q || keys >= queries);
      ASSERT_TRUE(p.seq_k != p.seq_q || keys == queries);
      ASSERT_TRUE(p.seq_q > kLongestDecodeStep || p.seq_k <= p.seq_q || queries == p.seq_q);
    }
  }
}

TEST(SampleLengths, AreUnevenAndInNoOrder) {
  const std::vector<SequenceLength> lengths = sample_lengths(paged(64, 1, 3000), 1);
  const auto [shortest, longest] = std::ranges::minmax(lengths, {}, &SequenceLength::keys);
  EXPECT_LT(shortest.keys, 3000 / 25);
  EXPECT_GT(longest.keys, 3000 * 2.8);
  EXPECT_FALSE(std::ranges::is_sorted(lengths, {}, &SequenceLength::keys));
}

TEST(PackBatch, DealsEachPageOnceAndLeavesJunkInTheRest) {
  const AttentionProblem p = paged(8, 1, 500);
  const SequenceBounds bounds = dense_layout(p).sequences;
  const PackedBatch batch = pack_batch(p, sample_lengths(p, 1), bounds, 1);
  std::vector<int32_t> pages;
  std::set<int32_t> junk;
  for (int64_t entry = 0; entry < std::ssize(batch.block_table); ++entry) {
    if (entry % bounds.table_stride * p.page_size < batch.key_lengths.at(entry / bounds.table_stride)) {
      pages.push_back(batch.block_table[entry]);
    } else {
      junk.insert(batch.block_table[entry]);
    }
  }
  EXPECT_FALSE(std::ranges::is_sorted(pages));
  EXPECT_EQ(std::set(pages.begin(), pages.end()).size(), pages.size());
  EXPECT_TRUE(*junk.begin() < 0 && *junk.rbegin() >= bounds.key_tokens);
}

TEST(PackedSequences, ClampEveryNumberThatTheyRead) {
  constexpr int kHuge = std::numeric_limits<int>::max();
  const std::array starts{-kHuge - 1, 4, 2, kHuge};
  tt::PackedSequences sequences{.query_starts = starts.data(),
                                .key_starts = starts.data(),
                                .query_tokens = 10,
                                .key_tokens = 3,
                                .most_queries = 6,
                                .most_keys = 2};
  EXPECT_THAT(sequences.at(0), FieldsAre(0, 4, 0, 2));
  EXPECT_THAT(sequences.at(1), FieldsAre(4, 0, 3, 0));
  EXPECT_THAT(sequences.at(2), FieldsAre(2, 6, 2, 1));

  sequences.key_starts = nullptr;
  sequences.key_lengths = sequences.block_table = starts.data();
  sequences.table_stride = 2;
  EXPECT_EQ(std::pair(sequences.at(0).keys, sequences.at(1).keys), std::pair(0, 2));
  EXPECT_EQ(std::pair(sequences.page_of(0, 0), sequences.page_of(1, 1)), std::pair(0, 2));
}

TEST(OperandBytes, CountTheWholeOfEachPage) {
  constexpr double kQueriesAndOutput = 5 * 2 * 2;
  EXPECT_EQ(operand_bytes(paged(5, 1, 1, 4096)), kQueriesAndOutput + 5 * 2 * 4096 * 2 * 2);
  EXPECT_EQ(operand_bytes(paged(5, 1, 1, 0)), kQueriesAndOutput + 5 * 2 * 2);
}

}  // namespace
}  // namespace tiletune
