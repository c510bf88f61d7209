#include "kernels/attention/verify/batch.hpp"

#include <algorithm>
#include <array>
#include <limits>
#include <numeric>
#include <random>
#include <utility>

#include "kernels/attention/launch.hpp"

namespace tiletune {
namespace {

constexpr int64_t kMeanOverShortest = 30;

// Evenly spaced quantiles of a distribution with many short lengths and a few long ones, as requests have.
std::vector<int64_t> spread_around(int64_t count, int64_t mean, int64_t longest, std::mt19937_64& random) {
  constexpr double kShortest = 1.0 / kMeanOverShortest;
  const int64_t shortest = ceil_div(mean, kMeanOverShortest);
  std::vector<int64_t> lengths(count);
  int64_t missing = count * mean;
  for (int64_t i = 0; i < count; ++i) {
    const double quantile = (static_cast<double>(i) + 0.5) / static_cast<double>(count);
    const double over_mean = kShortest + 3 * (1 - kShortest) * quantile * quantile;
    lengths[i] = std::clamp(static_cast<int64_t>(over_mean * static_cast<double>(mean)), shortest, longest);
    missing -= lengths[i];
  }
  while (missing != 0) {
    const int64_t share = ceil_div(std::abs(missing), count);
    for (int64_t& length : lengths) {
      const int64_t changed = std::clamp(length + std::clamp(missing, -share, share), shortest, longest);
      missing -= changed - std::exchange(length, changed);
    }
  }
  std::ranges::shuffle(lengths, random);
  return lengths;
}

std::vector<int32_t> starts_of(std::span<const SequenceLength> lengths, int32_t SequenceLength::* count) {
  std::vector<int32_t> starts{0};
  for (const SequenceLength& length : lengths) starts.push_back(starts.back() + length.*count);
  return starts;
}

}  // namespace

std::vector<SequenceLength> sample_lengths(const AttentionProblem& p, uint64_t seed) {
  const SequenceBounds bounds = dense_layout(p).sequences;
  std::mt19937_64 random(seed);
  const std::vector<int64_t> queries = spread_around(p.g, p.seq_q, bounds.most_queries, random);
  // A sequence's keys are those of its queries and those that were cached before.
  const bool has_own_keys = p.seq_k >= p.seq_q;
  const std::vector<int64_t> other_keys =
      has_own_keys ? spread_around(p.g, p.seq_k - p.seq_q, bounds.most_keys - bounds.most_queries, random)
                   : spread_around(p.g, p.seq_k, bounds.most_keys, random);
  std::vector<SequenceLength> lengths(p.g);
  std::ranges::transform(queries, other_keys, lengths.begin(), [=](int64_t own, int64_t other) {
    return SequenceLength{static_cast<int32_t>(own), static_cast<int32_t>(other + (has_own_keys ? own : 0))};
  });
  return lengths;
}

SequenceBounds bounds_for(const AttentionProblem& problem, std::span<const SequenceLength> lengths) {
  SequenceBounds bounds{.most_queries = 1, .most_keys = 1};
  for (const auto [queries, keys] : lengths) {
    bounds.query_tokens += queries;
    bounds.key_tokens += problem.is_paged() ? ceil_div(keys, problem.page_size) : keys;
    bounds.most_queries = std::max<int64_t>(bounds.most_queries, queries);
    bounds.most_keys = std::max<int64_t>(bounds.most_keys, keys);
  }
  bounds.query_tokens = std::max<int64_t>(bounds.query_tokens, 1);
  bounds.key_tokens = std::max<int64_t>(bounds.key_tokens, 1);
  if (problem.is_paged()) bounds.table_stride = ceil_div(bounds.most_keys, problem.page_size);
  return bounds;
}

PackedBatch pack_batch(const AttentionProblem& problem, std::span<const SequenceLength> lengths,
                       const SequenceBounds& bounds, uint64_t seed) {
  PackedBatch batch{.query_starts = starts_of(lengths, &SequenceLength::queries)};
  if (!problem.is_paged()) {
    batch.key_starts = starts_of(lengths, &SequenceLength::keys);
    return batch;
  }
  std::mt19937_64 random(seed);
  std::vector<int32_t> pages(bounds.key_tokens);
  std::iota(pages.begin(), pages.end(), 0);
  std::ranges::shuffle(pages, random);
  constexpr std::array kJunk{-1, std::numeric_limits<int32_t>::max(), std::numeric_limits<int32_t>::min(), 0};
  size_t dealt = 0;
  for (const SequenceLength& length : lengths) {
    batch.key_lengths.push_back(length.keys);
    for (int64_t page = 0; page < bounds.table_stride; ++page) {
      const bool is_used = page * problem.page_size < length.keys;
      batch.block_table.push_back(is_used ? pages.at(dealt++) : kJunk.at(random() % kJunk.size()));
    }
  }
  return batch;
}

}  // namespace tiletune
