#include "kernels/attention/cdna/values.h"

// Each wave has 32 rows, and all share the keys and values. A step multiplies the next step's keys and then
// its own values. Its softmax, the reads and the copies are dealt out between those MFMAs, in slots of one
// each.
namespace tt {

// A stage holds what one step multiplies.
constexpr int kStageBytes = 2 * kTileBytes;
static_assert(config::shared_bytes == 2 * kStageBytes);

constexpr int kKeySlices = kQueryWords / kFragmentWords;
constexpr int kValueSlices = kWeightWords / kFragmentWords;
constexpr int kKeyFragments = kKeyTiles * kKeySlices;
constexpr int kFragments = 2 * kKeyFragments;
constexpr int kFragmentSlots = kFragmentWords / Qk::kWords;
constexpr int kSlots = kFragments * kFragmentSlots;

// Fragments are read this far ahead. The barrier comes when the step's last reads have had time to end, and
// while some of its MFMAs are left to hide the next step's first.
constexpr int kReadsAhead = 16 / kFragmentWords;
constexpr int kBarrierFragment = kFragments - 1 - kReadsAhead / 2;

// The last slice of values needs the last weights. The slots that multiply it look for the next step's top.
constexpr int kTopSlots = kOutTiles * kFragmentSlots;
constexpr int kWeighingSlots = kSlots - kTopSlots;

template <int kSlot>
constexpr int kTicksBefore = (kSlot * Weigher::kTicks + kWeighingSlots - 1) / kWeighingSlots;
static_assert(kTicksBefore<kSlots / 2> >= kLaneKeys / kValueSlices + Weigher::kLag);

constexpr int kCopyPieces = KeyCopy::kPieces + ValueCopy::kPieces;
static_assert(kCopyPieces <= kBarrierFragment);

class Prefill {
 public:
  RunningRow row;

  TT_DEVICE Prefill(const Work& work, u8* shared)
      : shared_(shared),
        key_copy_(work.stream_of(work.params.k, work.keys)),
        value_copy_(work.stream_of(work.params.v, work.keys)) {}

  // The block has `keys`, and this wave's rows see none from `own_end` on.
  TT_DEVICE void run(KeyRange keys, int own_end) {
    score_first_step();
    int key = keys.first;
    // Two steps make a trip, so that the scores and the stages change places without a copy. With a second
    // way out of this loop, LLVM does copy them, and spills.
    TT_NO_UNROLL
    for (; key + config::block_k < own_end; key += 2 * config::block_k) {
      run_step(0, key);
      run_step(1, key + config::block_k);
    }
    if (key < own_end) {
      run_step(0, key);
      key += config::block_k;
    }
    // The wave leaves the matrix unit to the others, but they still need its share of the copies.
    TT_NO_UNROLL
    for (; key < keys.end; key += config::block_k) {
      fill(1 - static_cast<u32>(key - keys.first) / config::block_k % 2);
      share_stage();
    }
  }

 private:
  // Its keys pass through stage 1, while stage 0 is filled for the loop.
  TT_DEVICE void score_first_step() {
    TT_UNROLL
    for (int piece = 0; piece < KeyCopy::kPieces; ++piece) copy(1, piece);
    fill(0);
    share_stage();
    TT_UNROLL
    for (int fragment = 0; fragment < kReadsAhead; ++fragment) read(1, fragment);
    TT_UNROLL
    for (int fragment = 0; fragment < kKeyFragments; ++fragment) {
      TT_UNROLL
      for (int part = 0; part < kFragmentSlots; ++part) multiply_keys(scores_[0], fragment, part);
      const int ahead = fragment + kReadsAhead;
      read(ahead < kKeyFragments ? 1 : 0, ahead % kKeyFragments);
      fence_schedule();
    }
    share_stage();
    top_ = row.cap_and_find_top(scores_[0]);
  }

  TT_DEVICE void run_step(int stage, int key) {
    row.admit(scores_[stage], top_, key);
    top_ = -infinity();
    Weigher weigher;
    run_slots<0>(stage, weigher);
  }

  template <int kSlot>
  TT_DEVICE void run_slots(int stage, Weigher& weigher) {
    constexpr int kFragment = kSlot / kFragmentSlots;
    constexpr int kPart = kSlot % kFragmentSlots;
    fence_schedule();
    if constexpr (kFragment < kKeyFragments) {
      multiply_keys(scores_[1 - stage], kFragment, kPart);
    } else {
      multiply_values(weigher.weights, kFragment, kPart);
    }
    fence_schedule();
    if constexpr (kPart == 0 && kFragment < kCopyPieces) copy(1 - stage, kFragment);
    if constexpr (kPart == kFragmentSlots - 1) read_after<kFragment>(stage);
    if constexpr (kSlot < kWeighingSlots) {
      weigher.run_ticks<kTicksBefore<kSlot>, kTicksBefore<kSlot + 1>>(row, scores_[stage]);
    } else {
      constexpr int kShare = kLaneKeys / kTopSlots;
      constexpr int kFirst = (kSlot - kWeighingSlots) * kShare;
      top_ = row.cap_and_find_top<kFirst, kFirst + kShare>(scores_[1 - stage], top_);
      finish_here(top_);
    }
    if constexpr (kSlot + 1 < kSlots) run_slots<kSlot + 1>(stage, weigher);
  }

  // Refills the registers that are free once this fragment has been multiplied.
  template <int kFragment>
  TT_DEVICE void read_after(int stage) {
    constexpr int kAhead = kFragment + kReadsAhead;
    if constexpr (kAhead < kFragments) {
      read(stage, kAhead);
    } else if constexpr (kFragment == kBarrierFragment) {
      share_stage();
      TT_UNROLL
      for (int fragment = 0; fragment <= kAhead - kFragments; ++fragment) read(1 - stage, fragment);
    } else if constexpr (kFragment > kBarrierFragment) {
      read(1 - stage, kAhead - kFragments);
    }
  }

  // After this, the stage that was being filled may be read, and the other refilled.
  static TT_DEVICE void share_stage() {
    wait_for_memory<kIsCdna4 ? 0 : kAnyLoads>();
    bare_barrier();
  }

  TT_DEVICE u8* keys_in(int stage) const { return shared_ + stage * kStageBytes; }
  TT_DEVICE u8* values_in(int stage) const { return keys_in(stage) + kTileBytes; }

  TT_DEVICE void copy(int stage, int piece) {
    if (piece < KeyCopy::kPieces) return key_copy_.advance(keys_in(stage), piece);
    value_copy_.advance(values_in(stage), piece - KeyCopy::kPieces);
  }

  TT_DEVICE void fill(int stage) {
    TT_UNROLL
    for (int piece = 0; piece < kCopyPieces; ++piece) copy(stage, piece);
  }

  TT_DEVICE void read(int stage, int fragment) {
    u32* words = fragments_[fragment % kReadsAhead];
    if (fragment < kKeyFragments)
      return keys_.read(words, keys_in(stage), fragment / kKeySlices, fragment % kKeySlices);
    const int index = fragment - kKeyFragments;
    values_.read(words, values_in(stage), index % kOutTiles, index / kOutTiles);
  }

  TT_DEVICE void multiply_keys(Scores& scores, int fragment, int part) {
    Sums& sums = scores.tiles[fragment / kKeySlices];
    const int word = fragment % kKeySlices * kFragmentWords + part * Qk::kWords;
    if (word == 0) sums = Sums{};
    Qk::add(sums, fragments_[fragment % kReadsAhead] + part * Qk::kWords, row.query + word);
  }

  TT_DEVICE void multiply_values(const u32* weights, int fragment, int part) {
    const int index = fragment - kKeyFragments;
    Pv::add(row.outputs[index % kOutTiles], fragments_[fragment % kReadsAhead] + part * Pv::kWords,
            weights + index / kOutTiles * kFragmentWords + part * Pv::kWords);
  }

  u8* shared_;
  KeyCopy key_copy_;
  ValueCopy value_copy_;
  KeyTile keys_;
  ValueTile values_;
  u32 fragments_[kReadsAhead][kFragmentWords];
  Scores scores_[2];  // Those that the step on each stage weighs.
  float top_;         // The greatest of the lane's scores in the coming step.
};

TT_TUNED_KERNEL(kThreads) void cdna_prefill(const Params params) {
  const Work work(params);
  if (kIsPacked && work.parts == 0) return;
  u8* shared = block_memory<config::shared_bytes>();
  const int first_row = wave_index() * kSide;
  Prefill prefill(work, shared);
  RunningRow& row = prefill.row;
  row.start(work, first_row, work.keys);
  const int seen_end = first_row < work.rows ? work.seen_by(first_row + kSide - 1).end : 0;
  prefill.run(work.keys, smaller(seen_end, work.keys.end));

  row.finish_totals();
  Quad quads[kLaneQuads];
  TT_UNROLL
  for (int i = 0; i < kLaneQuads; ++i) quads[i] = output_quad(row, i);
  const Output output(work);
  output.write(first_row + lane_row(), row.totals, quads);
  output.merge_parts(shared);
}

}  // namespace tt
