#include <map>
#include <numeric>
#include <set>

#include "kernels/attention/portable/packed_grid.hpp"
#include "tests/kernels/portable/emulated.hpp"

// How the blocks of a packed problem find their work, apart from any attention.
namespace tiletune::testing {
namespace {

constexpr int kTileRows = 16;
constexpr int kUnitHeads = 3;

constexpr const char* kShareKernel = R"(
namespace tt {
struct Params { PackedGrid grid; PackedShare* shares; };
TT_KERNEL(kWaveSize) void find_shares(const Params params) {
  params.shares[block_x()] = ShareFinder<16, 32>(params.grid, 3, 0).find(block_x());
}
}
)";

struct FoundShare {
  int index;
  tt::Sequence sequence;
  unsigned row_tile, tile, part, parts;
};

class PackedShares : public NeedsEmulator<> {
 protected:
  // The shares that have work. Each of their tiles must have all of its parts, and a counter of its own.
  std::vector<FoundShare> find(const std::vector<int>& starts, const std::vector<int>& keys, int split) {
    const int tokens = std::ranges::max(starts);
    const SequenceBounds bounds{tokens, 1, tokens, 1 << 30, 1};
    const PackedTiling tiling(std::ssize(keys), kUnitHeads, kTileRows, split, 1, bounds);
    std::vector<FoundShare> shares(tiling.shares(bounds));
    const struct {
      tt::PackedGrid grid;
      FoundShare* shares;
    } params{tiling.grid({.key_lengths = keys.data(), .query_starts = starts.data()}, bounds), shares.data()};
    KernelSource source = compose_source("find_shares", "", {"kernels/attention/portable/packed_share.h"});
    source.text += kShareKernel;
    device_->launch(device_->kernel(source).function, {.grid_x = params.grid.shares, .threads = 32}, params,
                    nullptr);

    std::erase_if(shares, [](const FoundShare& share) { return share.parts == 0; });
    std::map<unsigned, std::multiset<unsigned>> parts;
    for (const FoundShare& share : shares) parts[share.tile].insert(share.part);
    for (const FoundShare& share : shares) {
      EXPECT_LT(share.tile, params.grid.tiles);
      EXPECT_EQ(parts[share.tile].size(), share.parts);
      EXPECT_EQ(parts[share.tile].count(share.part), 1);
    }
    return shares;
  }

 private:
  std::unique_ptr<Device> device_ = emulator::open_emulated("sm_90");
};

// With over 32 x 32 sequences, the search has three levels.
TEST_F(PackedShares, CoverEveryTileOnce) {
  Dice dice = dice_for("shares");
  for (const auto& [count, split] : {std::pair{1, 5}, {32, 1}, {33, 3}, {70, 2}, {1100, 1}}) {
    std::vector<int> starts{0};
    std::vector<int> keys;
    std::multiset<std::pair<int, unsigned>> expected;
    for (int index = 0; index < count; ++index) {
      const int queries = index == 0 || dice.between(0, count) < 60 ? dice.between(1, 20) : 0;
      starts.push_back(starts.back() + queries);
      keys.push_back(dice.between(0, 3000));
      for (int tile = 0; tile * kTileRows < queries * kUnitHeads; ++tile) expected.emplace(index, tile);
    }
    std::multiset<std::pair<int, unsigned>> found;
    for (const FoundShare& share : find(starts, keys, split)) {
      if (share.part == 0) found.emplace(share.index, share.row_tile);
    }
    EXPECT_EQ(found, expected) << count;
  }
}

TEST_F(PackedShares, GiveALongSequenceItsShareOfTheBlocks) {
  std::vector<int> starts(17);
  std::iota(starts.begin(), starts.end(), 0);
  std::vector<int> keys(16, 256);
  keys[5] = 17 * 256;
  const std::vector<FoundShare> shares = find(starts, keys, 2);
  EXPECT_EQ(shares.size(), 32);
  for (const FoundShare& share : shares) EXPECT_EQ(share.sequence.keys / share.parts, 256);
}

TEST_F(PackedShares, DropWholeTilesWhenSequencesOverlap) {
  for (const int split : {2, 3, 7}) {
    const std::vector<int> keys{100, 0, 9000, 0, 50'000, 0, 700};
    EXPECT_FALSE(find({0, 40, 0, 40, 0, 40, 0, 40}, keys, split).empty());
  }
}

}  // namespace
}  // namespace tiletune::testing
