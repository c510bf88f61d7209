#include "kernels/attention/portable/output.h"

namespace tt {

TT_DEVICE void weigh_keys(Scores& weights, RunningRows& running, const Scorer& scorer, u8* tile,
                          const Work& work, float factor, int key) {
  Scorer::Sums sums = {};
  scorer.multiply(sums, tile, key);
  finish_scores(weights, sums, work, factor, key);
  running.weigh(weights);
}

// Keys and values arrive in turn, each a copy group. While one kind is multiplied, the other kind's tile
// that was just used is refilled, so even a single stage hides its loads.
TT_DEVICE void attend(RunningRows& running, const Work& work, u8* shared) {
  constexpr bool kRingsKeys = kQueries != Queries::in_chunks;
  constexpr int kGroupsAhead = 2 * config::stages - 2;
  const Scorer scorer(work, shared);
  KeyRing keys(keys_of(work).from(work.keys.first, 0), shared);
  ValueRing values(values_of(work).from(work.first_column, work.keys.first), shared + kValuesStart);
  TT_NO_UNROLL
  for (int stage = 0; kRingsKeys && stage < config::stages; ++stage) {
    keys.start();
    keys.finish();
    if (stage + 1 == config::stages) break;
    values.start();
    values.finish();
  }
  const float factor = score_factor(work.params);

  TT_NO_UNROLL
  for (int key = work.keys.first; key < work.keys.end; key += config::block_k) {
    wait_for_copy_groups<kGroupsAhead>();
    barrier();
    values.start();
    Scores scores;
    weigh_keys(scores, running, scorer, keys.take(), work, factor, key);
    values.finish();

    wait_for_copy_groups<kGroupsAhead>();
    barrier();
    if (kRingsKeys) keys.start();
    u8* tile = values.take();
    clear_values_past(work.keys.end - key, tile);
    add_values(running.outputs, scores, tile);
    if (kRingsKeys) keys.finish();
  }
}

// Both products read one tile, while the other stages are filled.
TT_DEVICE void attend_in_one_tile(RunningRows& running, const Work& work, u8* shared) {
  const Scorer scorer(work, shared);
  KeyRing keys(keys_of(work).from(work.keys.first, 0), shared);
  TT_NO_UNROLL
  for (int stage = 1; stage < config::stages; ++stage) {
    keys.start();
    keys.finish();
  }
  const float factor = score_factor(work.params);

  TT_NO_UNROLL
  for (int key = work.keys.first; key < work.keys.end; key += config::block_k) {
    wait_for_copy_groups<larger(config::stages - 2, 0)>();
    barrier();
    keys.start();
    u8* tile = keys.take();
    Scores scores;
    weigh_keys(scores, running, scorer, tile, work, factor, key);
    keys.finish();
    add_values(running.outputs, scores, tile);
  }
}

TT_TUNED_KERNEL(kThreads) void portable_attention(const Params params) {
  Work work(params);
  u8* shared = block_memory<config::shared_bytes>();
  wait_for_previous_kernel();
  if (!work.find_sequence()) return;
  work.find_keys();
  RunningRows running;
  if constexpr (kSharesTile) {
    attend_in_one_tile(running, work, shared);
  } else {
    attend(running, work, shared);
  }
  wait_for_copy_groups<0>();
  running.gather_sums();
  let_next_kernel_start();
  write_output(running, work, shared);
}

}  // namespace tt
