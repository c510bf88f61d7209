#include "kernels/attention/cdna/output.h"

// Every wave has all of the block's rows and a share of its keys. No other wave needs those, so they go
// straight to its registers, several steps ahead, and the loop has neither shared memory nor a barrier.
namespace tt {

constexpr int kRowTiles = config::block_q / kSide;
using Rows = RunningRow[kRowTiles];

// A lane loads kOutTiles neighbouring columns of each of its keys' values, one for each tile of the output.
constexpr int kValueWords = kOutTiles / kWordElements;

// One step's keys and values. Each kind is loaded again as soon as it has been multiplied.
class Stage {
 public:
  TT_DEVICE void fetch_keys(StepStream& stream) {
    const Step step = stream.next();
    fence_schedule();
    TT_UNROLL
    for (int tile = 0; tile < kKeyTiles; ++tile) {
      const u32 start = stream.offset_of(tile * kSide + lane_row(), 16 * lane_group());
      TT_UNROLL
      for (int word = 0; word < kQueryWords; word += 4)
        fetch_words<16>(keys_[tile] + word, step.holding(tile * kSide), start, 4 * kGroups * word);
    }
    fence_schedule();
  }

  TT_DEVICE void fetch_values(StepStream& stream) {
    const Step step = stream.next();
    fence_schedule();
    TT_UNROLL
    for (int i = 0; i < kLaneKeys; ++i) {
      const u32 offset = stream.offset_of(place_of_sum(i, lane_group()), 4 * kValueWords * lane_row());
      fetch_words<4 * kValueWords>(values_[i], step.holding(place_of_sum(i, 0)), offset);
    }
    fence_schedule();
  }

  TT_DEVICE Scores multiply_keys(const RunningRow& row) const {
    Scores scores = {};
    TT_UNROLL
    for (int word = 0; word < kQueryWords; word += Qk::kWords) {
      TT_UNROLL
      for (int tile = 0; tile < kKeyTiles; ++tile)
        Qk::add(scores.tiles[tile], keys_[tile] + word, row.query + word);
    }
    return scores;
  }

  TT_DEVICE void multiply_values(Rows& rows, const Weigher (&weighers)[kRowTiles]) const {
    TT_UNROLL
    for (int first = 0; first < kWeightWords; first += Pv::kWords) {
      TT_UNROLL
      for (int tile = 0; tile < kOutTiles; ++tile) {
        u32 column[Pv::kWords];
        TT_UNROLL
        for (int word = 0; word < Pv::kWords; word += kQuadWords)
          gather_column(column + word, values_ + (first + word) * kWordElements, tile);
        TT_UNROLL
        for (int i = 0; i < kRowTiles; ++i)
          Pv::add(rows[i].outputs[tile], column, weighers[i].weights + first);
      }
    }
  }

 private:
  u32 keys_[kKeyTiles][kQueryWords];
  u32 values_[kLaneKeys][kValueWords];
};

// A trip takes every stage once. Steps past the wave's keys load nothing, and are hidden.
TT_DEVICE void attend(Rows& rows, const Work& work, KeyRange range) {
  StepStream keys = work.stream_of(work.params.k, range);
  StepStream values = work.stream_of(work.params.v, range);
  Stage stages[config::stages];
  TT_UNROLL
  for (Stage& stage : stages) {
    stage.fetch_keys(keys);
    stage.fetch_values(values);
  }
  int key = range.first;
  TT_NO_UNROLL
  do {
    TT_UNROLL
    for (Stage& stage : stages) {
      Scores scores[kRowTiles];
      TT_UNROLL
      for (int i = 0; i < kRowTiles; ++i) scores[i] = stage.multiply_keys(rows[i]);
      stage.fetch_keys(keys);
      Weigher weighers[kRowTiles];
      TT_UNROLL
      for (int i = 0; i < kRowTiles; ++i) {
        rows[i].admit(scores[i], rows[i].cap_and_find_top(scores[i]), key);
        weighers[i].run_ticks(rows[i], scores[i]);
      }
      stage.multiply_values(rows, weighers);
      stage.fetch_values(values);
      key += config::block_k;
    }
  } while (key < range.end);
}

// Merges the waves' results through shared memory. It takes few rows at a time, which leaves room for other
// blocks, and most problems have no more.
class WaveMerger {
 public:
  static constexpr int kRows = 8;

  TT_DEVICE explicit WaveMerger(u8* shared) : shared_(shared) {}

  TT_DEVICE void put(const RunningRow& row) const {
    const int line = wave_index() * kRows + lane_row() % kRows;
    TT_UNROLL
    for (int sum = 0; sum < kTileSums; ++sum) {
      TT_UNROLL
      for (int tile = 0; tile < kOutTiles; tile += 4) {
        u32 words[4];
        TT_UNROLL
        for (int i = 0; i < 4; ++i) words[i] = bit_cast<u32, float>(row.outputs[tile + i][sum]);
        store_words<16>(quad_at(line, (place_of_sum(sum, lane_group()) * kOutTiles + tile) / 4), words);
      }
    }
    if (lane_group() == 0) store_words<8>(totals_at(line), bit_cast<Array<u32, 2>>(row.totals).items);
  }

  TT_DEVICE void write(const Output& output, int first_row) const {
    const int quad = thread_index() % kRowQuads;
    TT_NO_UNROLL
    for (int row = thread_index() / kRowQuads; row < kRows; row += kThreads / kRowQuads) {
      Partial partials[config::waves];
      TT_UNROLL
      for (int wave = 0; wave < config::waves; ++wave) {
        Array<u32, 4> values;
        Array<u32, 2> totals;
        load_words<16>(values.items, quad_at(wave * kRows + row, quad));
        load_words<8>(totals.items, totals_at(wave * kRows + row));
        partials[wave] = {bit_cast<Vector<float, 4>>(values), bit_cast<Totals>(totals)};
      }
      Partial all;
      all.absorb(partials);
      output.write<1>(first_row + row, all.totals, {{4 * quad, all.values}});
    }
  }

 private:
  static constexpr int kLines = config::waves * kRows;
  static_assert(config::shared_bytes == kLines * (16 * kRowQuads + 8));

  TT_DEVICE u8* quad_at(int line, int quad) const {
    return shared_ + 16 * (line * kRowQuads + (quad ^ line % kRows));
  }
  TT_DEVICE u8* totals_at(int line) const { return shared_ + 16 * kLines * kRowQuads + 8 * line; }

  u8* shared_;
};

TT_TUNED_KERNEL(kThreads) void cdna_decode(const Params params) {
  const Work work(params);
  if (kIsPacked && work.parts == 0) return;
  constexpr Divisor kWaves = Divisor::of(config::waves);
  const KeyRange keys = work.keys.share(wave_index(), kWaves);
  Rows rows;
  TT_UNROLL
  for (int i = 0; i < kRowTiles; ++i) rows[i].start(work, i * kSide, keys);
  attend(rows, work, keys);

  u8* shared = block_memory<config::shared_bytes>();
  const WaveMerger merger(shared);
  const Output output(work);
  TT_UNROLL
  for (int i = 0; i < kRowTiles; ++i) {
    rows[i].finish_totals();
    TT_NO_UNROLL
    for (int first = 0; first < smaller(work.rows - i * kSide, kSide); first += WaveMerger::kRows) {
      if (lane_row() / WaveMerger::kRows * WaveMerger::kRows == first) merger.put(rows[i]);
      wait_for_memory();
      bare_barrier();
      merger.write(output, i * kSide + first);
      wait_for_memory();
      bare_barrier();
    }
  }
  output.merge_parts(shared);
}

}  // namespace tt
