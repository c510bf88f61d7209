#pragma once

#include "kernels/arch/shared_tile.h"

namespace tt {

// What is left of a matrix in global memory, from a tile's corner on. All beyond it reads as zero.
template <Type kElement, bool kLinesAlongDepth>
struct Window {
  static constexpr Type kType = kElement;
  static constexpr bool kAlongDepth = kLinesAlongDepth;

  const u8* corner;
  i64 line_bytes;
  int rows;
  int depth;

  TT_DEVICE Window from(int row, int k) const {
    const i64 line = kAlongDepth ? row : k;
    const i64 element = kAlongDepth ? k : row;
    return {corner + line * line_bytes + element * size_of(kType), line_bytes, rows - row, depth - k};
  }

  TT_DEVICE const u8* at(Place lane) const {
    return corner + hidden(lane.line * line_bytes + lane.element * size_of(kType));
  }
  TT_DEVICE const u8* after(const u8* lane_start, Place, Place step) const {
    return lane_start + (step.line * line_bytes + step.element * size_of(kType));
  }
};

template <class Source>
TT_DEVICE bool is_inside(const Source& source, Place lane, Place step) {
  const int lines = Source::kAlongDepth ? source.rows : source.depth;
  const int elements = Source::kAlongDepth ? source.depth : source.rows;
  return (step.line < lines - lane.line) & (step.element < elements - lane.element);
}

// A block's copy of one tile from a window to shared memory, in loads of kWidestVector elements. The window's
// address, stride and line length must be multiples of that. `start` issues the loads. After `finish`, the
// wait for its copy group and a barrier, the tile can be read.
//
// A tile that keeps its type is copied asynchronously where the arch can, word by word if that transposes it.
// Any other passes through registers, where it is widened, and transposed a stack of lines at a time.
template <class Tile, class Source, int kWidestVector, int kThreads>
class TileCopy {
  static constexpr bool kTransposes = Source::kAlongDepth != Tile::kAlongDepth;
  static constexpr bool kAsync = kHasAsyncCopy && Source::kType == Tile::kType &&
                                 (kTransposes ? Tile::kSize == 4 : kWidestVector * Tile::kSize >= 4);
  static constexpr int kVector = kAsync && kTransposes ? 1 : kWidestVector;
  static constexpr int kLoadBytes = kVector * size_of(Source::kType);
  static constexpr int kLines = Source::kAlongDepth ? Tile::kRows : Tile::kDepth;
  static constexpr int kVectors = (Source::kAlongDepth ? Tile::kDepth : Tile::kRows) / kVector;
  static constexpr int kStack = !kTransposes                                            ? 1
                                : Tile::kSize == 4                                      ? 1
                                : kLines * kVectors >= 4 * kThreads || Tile::kSize == 1 ? 4
                                                                                        : 2;

  // Threads go along a line first. When transposing they turn early, or their stores would share a bank.
  static constexpr int kFirstAcross =
      smaller(lowest_bit(kVectors), kTransposes ? (Tile::kSize == 4 ? 32 : 64) / kLoadBytes : kThreads);
  static constexpr int kDown = smaller(lowest_bit(kLines / kStack), larger(kThreads / kFirstAcross, 1));
  static constexpr int kAcross = smaller(lowest_bit(kVectors), kThreads / kDown);
  static constexpr int kPassesAcross = kVectors / kAcross;
  static constexpr int kPasses = kLines / kStack / kDown * kPassesAcross;
  static constexpr int kWords = words_in(kLoadBytes);

  // Narrow loads of a large tile would fill the registers, so they are left until `finish`.
  static constexpr bool kPrefetches = !kAsync && kPasses * kStack * kWords <= 32;

 public:
  // Issues one of `parts` shares of the loads, so that they can be spread among other work.
  TT_DEVICE void start(const Source& source, u8* tile, int part = 0, int parts = 1) {
    if constexpr (kAsync) {
      if (!has_work()) return;
      const u8* first = source.at(lane());
      TT_UNROLL
      for (int pass = 0; pass < kPasses; ++pass) {
        if (pass * parts / kPasses != part) continue;
        u8* to = Tile::at(tile, in_tile(lane()), in_tile(step(pass)));
        copy_async_or_zero<kLoadBytes>(to, source.after(first, lane(), step(pass)),
                                       is_inside(source, lane(), step(pass)));
      }
    } else if constexpr (kPrefetches) {
      if (part == 0) load(source, 0, held_);
    }
  }

  TT_DEVICE void finish(const Source& source, u8* tile) {
    if (!has_work()) return;
    if constexpr (kPrefetches) {
      TT_UNROLL
      for (int pass = 0; pass < kPasses; ++pass) store(tile, pass, held_[pass]);
    } else if constexpr (!kAsync) {
      constexpr int kBatch = smaller(lowest_bit(kPasses), larger(8 / kStack / kWords, 1));
      TT_NO_UNROLL
      for (int first = 0; first < kPasses; first += kBatch) {
        u32 stacks[kBatch][kStack][kWords];
        load(source, first, stacks);
        TT_UNROLL
        for (int i = 0; i < kBatch; ++i) store(tile, first + i, stacks[i]);
      }
    }
  }

 private:
  static TT_DEVICE bool has_work() { return kAcross * kDown == kThreads || thread_index() < kAcross * kDown; }

  static TT_DEVICE Place lane() {
    const u32 thread = thread_index();
    const u32 across = (thread / (kFirstAcross * kDown) * kFirstAcross + thread % kFirstAcross) % kAcross;
    return {static_cast<int>(thread / kFirstAcross % kDown * kStack), static_cast<int>(across * kVector)};
  }
  static TT_DEVICE Place step(int pass) {
    return {pass / kPassesAcross * kDown * kStack, pass % kPassesAcross * kAcross * kVector};
  }

  static TT_DEVICE Place in_tile(Place place) {
    return kTransposes ? Place{place.element, place.line} : place;
  }

  template <int kCount>
  static TT_DEVICE void load(const Source& source, int first_pass, u32 (&stacks)[kCount][kStack][kWords]) {
    const u8* first = source.at(lane());
    TT_UNROLL
    for (int i = 0; i < kCount * kStack; ++i) {
      Place place = step(first_pass + i / kStack);
      place.line += i % kStack;
      load_words_or_zero<kLoadBytes>(stacks[i / kStack][i % kStack], source.after(first, lane(), place),
                                     is_inside(source, lane(), place));
    }
  }

  static TT_DEVICE void store(u8* tile, int pass, const u32 (&stack)[kStack][kWords]) {
    u32 wide[kStack][words_in(kVector * Tile::kSize)];
    TT_UNROLL
    for (int i = 0; i < kStack; ++i) {
      widen<Source::kType, Tile::kType, kVector>(wide[i], stack[i]);
      // Widening takes a register for each element, and RDNA has too few to do all vectors at once.
      if constexpr (TT_AMD && kWaveSize == 32 && Source::kType != Tile::kType) {
        TT_UNROLL
        for (u32& word : wide[i]) compute_now(word);
        keep_loads_early();
      }
    }
    if constexpr (kTransposes) {
      TT_UNROLL
      for (int j = 0; j < kVector; ++j) {
        u32 across[words_in(kStack * Tile::kSize)];
        TT_UNROLL
        for (int i = 0; i < kStack; ++i)
          put_element<Tile::kSize>(across, i, element_of<Tile::kSize>(wide[i], j));
        Tile::template store<kStack>(tile, in_tile(lane()),
                                     in_tile({step(pass).line, step(pass).element + j}), across);
      }
    } else {
      Tile::template store<kVector>(tile, lane(), step(pass), wide[0]);
    }
  }

  u32 held_[kPrefetches ? kPasses : 1][kStack][kWords];
};

}  // namespace tt
