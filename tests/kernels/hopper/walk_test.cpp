#include <gtest/gtest.h>

#include <random>
#include <set>
#include <tuple>

#include "kernels/arch/grouped_walk.h"
#include "kernels/attention/hopper/params.h"

namespace tt {
namespace {

TEST(Divisor, EqualsDivisionBelowTwoToThe31) {
  constexpr unsigned kLargest = 0x7fffffff;
  std::seed_seq seed{1};
  std::mt19937 random(seed);
  const auto any_size = [&] { return std::max<unsigned>(1, (random() & kLargest) >> random() % 31); };
  for (int i = 0; i < 100'000; ++i) {
    const unsigned by = i < 31 ? 1U << i : any_size();
    const Divisor divisor = Divisor::of(by);
    for (const unsigned number : {0U, by - 1, by, any_size(), kLargest / by * by - 1, kLargest}) {
      ASSERT_EQ(number / divisor, number / by) << number << " / " << by;
      ASSERT_EQ(number % divisor, number % by) << number << " % " << by;
    }
  }
}

TEST(GroupedWalk, VisitsEveryCellOnce) {
  for (unsigned rows = 1; rows <= 12; ++rows) {
    for (const unsigned columns : {1U, 2U, 7U}) {
      for (const unsigned group_rows : {1U, 3U, 4U, 100U}) {
        const GroupedWalk walk = GroupedWalk::of(rows, columns, group_rows);
        std::set<std::pair<unsigned, unsigned>> seen;
        for (unsigned index = 0; index < rows * columns; ++index) {
          const GroupedWalk::Cell cell = walk.at(index);
          ASSERT_TRUE(cell.row < rows && cell.column < columns);
          ASSERT_EQ(cell.group, cell.row / group_rows);
          seen.emplace(cell.row, cell.column);
        }
        EXPECT_EQ(seen.size(), rows * columns);
      }
    }
  }
}

TEST(AttentionTiling, UnitsCoverEveryBatchEntryHeadAndQueryWithTheLastQueriesFirst) {
  const hopper::AttentionTiling tiling{.query_units = 5,
                                       .tile_heads = 4,
                                       .cluster = 2,
                                       .tile_queries = Divisor::of(48),
                                       .head_slots = Divisor::of(3),
                                       .walk = GroupedWalk::of(2 * 3, 5, 4)};
  std::set<std::tuple<int, int, int>> corners;
  std::set<std::tuple<int, int, int>> expected;
  for (int unit = 0; unit < 2 * 3 * 5; ++unit) {
    const auto [batch, head, query] = tiling.corner_of(unit);
    corners.emplace(batch, head, query);
    expected.emplace(unit / 15, unit / 5 % 3 * 4, unit % 5 * 96);
  }
  EXPECT_EQ(corners, expected);
  EXPECT_EQ(tiling.corner_of(0).query, 4 * 96);
}

}  // namespace
}  // namespace tt
