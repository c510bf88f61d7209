#pragma once

#include "kernels/attention/cdna/operands.h"
#include "kernels/attention/cdna/work.h"

// How prefill's keys and values get into shared memory, and out again as operands. A chunk is 16 bytes, and a
// layout permutes the chunks of each line so that the lanes that are served together use different banks.
namespace tt {

constexpr int kTileBytes = config::block_k * kRowBytes;
constexpr int kAllBanksBytes = kIsCdna4 ? 256 : 128;

// What a lane reads at a time. On CDNA3 it feeds two MFMAs.
constexpr int kFragmentWords = kIsCdna4 ? Qk::kWords : 4;
static_assert(Qk::kWords == Pv::kWords);  // NOLINT(misc-redundant-expression)

// A tile whose lines run along the depth of its product. A lane reads every second chunk of its line.
template <int kBytes>
class PlainTile {
 public:
  static constexpr int kLineBytes = kBytes;

  static TT_DEVICE u32 place_of(u32 line, u32 byte) {
    const u32 swizzle = line / larger(kAllBanksBytes / kBytes, 1) % (kSwizzledBytes / 16);
    return line * kBytes + (byte ^ 16 * swizzle);
  }

  TT_DEVICE PlainTile() {
    TT_UNROLL
    for (int i = 0; i < kSwizzledBytes / 32; ++i)
      places_[i] = in_register(place_of(lane_row(), 32 * i + 16 * lane_group()));
  }

  // One slice of the depth, of 32 lines.
  TT_DEVICE void read(u32* fragment, const u8* tile, int line_tile, int slice) const {
    TT_UNROLL
    for (int word = 0; word < kFragmentWords; word += 4) {
      const int byte = 8 * (slice * kFragmentWords + word);
      const int offset = line_tile * kSide * kBytes + byte / kSwizzledBytes * kSwizzledBytes;
      load_words<16>(fragment + word, tile + places_[byte % kSwizzledBytes / 32] + offset);
    }
  }

 private:
  static constexpr int kSwizzledBytes = smaller(kBytes, kAllBanksBytes);

  u32 places_[kSwizzledBytes / 32];
};

// Where a thread's pieces lie among those of a step. With pages a wave's are side by side, in one page.
template <int kPieces>
struct PieceOrder {
  static constexpr int kPieceStride = kIsPaged ? kWaveSize : kThreads;
  static constexpr int kWaveStride = kIsPaged ? kPieces * kWaveSize : kWaveSize;

  static TT_DEVICE int first() {
    return kIsPaged ? wave_index() * kWaveStride + lane_index() : thread_index();
  }
  static TT_DEVICE u32 of(int piece) { return piece * kPieceStride + first(); }
};

// Copies steps as they lie, in pieces of a chunk for each thread. The threads write side by side, so it is
// their sources that are permuted. CDNA3 goes through registers, which hold the step after the one written.
template <class Tile>
class RowCopy {
 public:
  static constexpr int kPieces = kTileBytes / (16 * kThreads);

  TT_DEVICE explicit RowCopy(const StepStream& stream)
      : stream_(stream), wave_place_(16 * Order::kWaveStride * wave_index()) {
    if constexpr (!kIsCdna4) step_ = stream_.next().runs[0];
    TT_UNROLL
    for (int piece = 0; piece < kPieces; ++piece) {
      const u32 place = 16 * Order::of(piece);
      const u32 line = place / kRowBytes;
      sources_[piece] = stream_.offset_of(line, Tile::place_of(line, place % kRowBytes) % kRowBytes);
      if constexpr (!kIsCdna4) fetch_words<16>(held_[piece], step_, sources_[piece]);
    }
  }

  TT_DEVICE void advance(u8* tile, int piece) {
    if (piece == 0) step_ = stream_.next().runs[0];
    u8* start = tile + 16 * Order::kPieceStride * piece;
    if constexpr (kIsCdna4) {
      load_directly(start, wave_place_, step_, sources_[piece]);
    } else {
      store_words<16>(start + 16 * Order::first(), held_[piece]);
      fence_schedule();
      fetch_words<16>(held_[piece], step_, sources_[piece]);
    }
  }

 private:
  using Order = PieceOrder<kPieces>;

  StepStream stream_;
  Buffer step_;
  u32 wave_place_;
  u32 sources_[kPieces];
  u32 held_[kPieces][4];
};

using KeyTile = PlainTile<kRowBytes>;
using KeyCopy = RowCopy<KeyTile>;

}  // namespace tt
