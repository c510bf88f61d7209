#pragma once

#include "kernels/attention/cdna/output.h"
#include "kernels/attention/cdna/tiles.h"

// Prefill's second product runs along the keys, so it needs the values transposed. CDNA4 does that as it
// reads shared memory, and CDNA3 as it writes it.
namespace tt {

constexpr int kLaneQuads = kRowQuads / kGroups;

#if defined(__gfx950__)

// Each 16 lanes read 8 lines of 16 bytes. Lane i points at line i / 2, byte 8 * (i % 2), and gets byte i of
// each line.
TT_DEVICE WordVector<2> read_bytes_transposed(const u8* shared) {
#if defined(TT_EMULATED)
  return emulator::read_bytes_transposed(shared);
#else
  using Words = __attribute__((address_space(3))) Vector<int, 2>;
  return bit_cast<WordVector<2> >(__builtin_amdgcn_ds_read_tr8_b64_v2i32((Words*)shared));
#endif
}

// A line is a key's values. Half a wave reads 32 columns of the keys of its next 8 bytes of weights.
class ValueTile {
 public:
  static TT_DEVICE u32 place_of(u32 key, u32 byte) {
    const u32 among_read = key / 8 % 2 * 4 + key % 4;
    return key * kRowBytes + (byte ^ among_read / (kAllBanksBytes / kRowBytes) % kOutTiles * kColumnsBytes);
  }

  TT_DEVICE ValueTile() {
    constexpr int kKeyLanes = 16 / kReadKeys;
    const int lane = lane_row() % 16;
    const int key = place_of_sum(lane / kKeyLanes, lane_group());
    const int byte = lane_row() / 16 * 16 * kElementBytes + lane % kKeyLanes * 8;
    TT_UNROLL
    for (int i = 0; i < kOutTiles; ++i) places_[i] = in_register(place_of(key, i * kColumnsBytes + byte));
  }

  TT_DEVICE void read(u32* fragment, const u8* tile, int out_tile, int slice) const {
    TT_UNROLL
    for (int word = 0; word < kFragmentWords; word += 2) {
      const int key = place_of_sum((slice * kFragmentWords + word) * kWordElements, 0);
      const u8* from = tile + places_[out_tile] + key * kRowBytes;
      const WordVector<2> words = kElementBytes == 2 ? read_transposed(from) : read_bytes_transposed(from);
      fragment[word] = words[0];
      fragment[word + 1] = words[1];
    }
  }

 private:
  static constexpr int kReadKeys = 8 / kElementBytes;
  static constexpr int kColumnsBytes = kSide * kElementBytes;

  u32 places_[kOutTiles];
};

using ValueCopy = RowCopy<ValueTile>;

TT_DEVICE Quad output_quad(const RunningRow& row, int index) {
  Quad quad{place_of_sum(4 * index, lane_group()), {}};
  TT_UNROLL
  for (int i = 0; i < 4; ++i) quad.values[i] = row.outputs[index / 4][index % 4 * 4 + i];
  return quad;
}

#else

// A line is a column's values, in the order of the lanes' weights. Column 4 q + i is line q + i * kRowQuads.
using ValueTile = PlainTile<config::block_k * kElementBytes>;

// Copies steps in pieces of four keys by four columns for each thread. Its registers hold the step after the
// one written.
class ValueCopy {
 public:
  static constexpr int kPieces = config::block_k * config::dim / (16 * kThreads);

  TT_DEVICE explicit ValueCopy(const StepStream& stream) : stream_(stream), step_(stream_.next().runs[0]) {
    // Neighbouring threads fill one chunk of each of eight lines, which is every bank once.
    constexpr u32 kChunkRuns = 4 / kQuadWords;
    TT_UNROLL
    for (int piece = 0; piece < kPieces; ++piece) {
      const u32 index = PieceOrder<kPieces>::of(piece);
      const u32 run = index / 8 % kChunkRuns;
      const u32 quad = index / (8 * kChunkRuns) * 8 % kRowQuads + index % 8;
      const u32 chunk = index / (kChunkRuns * kRowQuads);
      const u32 key = place_of_sum(4 * (chunk / 2 * kChunkRuns + run), chunk % 2);
      places_[piece] = in_register(ValueTile::place_of(quad, 16 * chunk + kQuadBytes * run));
      TT_UNROLL
      for (int i = 0; i < 4; ++i) sources_[piece][i] = stream_.offset_of(key + i, quad * kQuadBytes);
      fetch(piece);
    }
  }

  TT_DEVICE void advance(u8* tile, int piece) {
    if (piece == 0) step_ = stream_.next().runs[0];
    TT_UNROLL
    for (int i = 0; i < 4; ++i) {
      u32 column[kQuadWords];
      gather_column(column, held_[piece], i);
      store_words<kQuadBytes>(tile + places_[piece] + i * kRowQuads * ValueTile::kLineBytes, column);
    }
    fence_schedule();
    fetch(piece);
  }

 private:
  static constexpr int kQuadBytes = 4 * kQuadWords;

  TT_DEVICE void fetch(int piece) {
    TT_UNROLL
    for (int i = 0; i < 4; ++i) fetch_words<kQuadBytes>(held_[piece][i], step_, sources_[piece][i]);
  }

  StepStream stream_;
  Buffer step_;
  u32 places_[kPieces];
  u32 sources_[kPieces][4];
  u32 held_[kPieces][4][kQuadWords];
};

TT_DEVICE Quad output_quad(const RunningRow& row, int index) {
  Quad quad{4 * place_of_sum(index, lane_group()), {}};
  TT_UNROLL
  for (int i = 0; i < 4; ++i) {
    const int sum = index + i * kLaneQuads;
    quad.values[i] = row.outputs[sum / kTileSums][sum % kTileSums];
  }
  return quad;
}

#endif

}  // namespace tt
