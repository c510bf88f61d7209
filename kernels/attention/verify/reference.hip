// The attention reference in f64, for every type and feature. A block takes 64 slots that share a key head,
// and 128 output columns. Its threads form a 16x16 square: y has 4 slots, and x has 3 keys or 8 columns.
#include "kernels/attention/verify/reference.h"
#include "kernels/verify/double_math.cuh"

namespace verify {

constexpr int kSide = 16;
constexpr int kKeys = 48;
constexpr int kOwnSlots = kAttentionSlots / kSide;
constexpr int kOwnKeys = kKeys / kSide;
constexpr int kOwnColumns = kAttentionColumns / kSide;

struct Shared {
  double weights[kAttentionSlots][kKeys + 1];
  // 16 dimensions of 64 queries and 48 keys, or 16 keys of 128 value columns, or 16 shares of 64 totals.
  double staged[kAttentionColumns][kSide + 1];
  int head[kAttentionSlots], row[kAttentionSlots], first_key[kAttentionSlots], end_key[kAttentionSlots];
};

struct Place {
  ReferenceSequence sequence;
  Index key_head, first_slot, first_column;
  int slots, first_key, end_key, x, y;
};

TT_DEVICE double minus_infinity() { return -static_cast<double>(tt::infinity()); }

TT_DEVICE Place find_place(const AttentionReferenceParams& params, Shared& shared) {
  const Index chunks = (params.v.columns + kAttentionColumns - 1) / kAttentionColumns;
  const Index block = tt::block_x();
  const ReferenceTile tile = params.tiles[block / chunks / params.k.heads];
  const Index skipped = tile.skipped_slots;
  const int thread = tt::thread_index();
  Place place;
  place.sequence = params.sequences[tile.sequence];
  const Index per_key_head = params.q.heads / params.k.heads * place.sequence.rows_per_head;
  place.key_head = block / chunks % params.k.heads;
  place.first_slot = place.sequence.first_slot + place.key_head * per_key_head + skipped;
  place.first_column = block % chunks * kAttentionColumns;
  place.slots = static_cast<int>(tt::smaller<Index>(per_key_head - skipped, kAttentionSlots));
  place.x = thread % kSide;
  place.y = thread / kSide;
  if (thread < kAttentionSlots) {
    // Spare slots repeat the last one.
    const Index slot = place.first_slot + tt::smaller(thread, place.slots - 1);
    const Index row = params.row_of_slot[slot];
    const KeyRange keys = visible_keys(params, place.sequence, row);
    shared.head[thread] = static_cast<int>((slot - place.sequence.first_slot) / place.sequence.rows_per_head);
    shared.row[thread] = static_cast<int>(row);
    shared.first_key[thread] = static_cast<int>(keys.first);
    shared.end_key[thread] = static_cast<int>(keys.end);
  }
  tt::barrier();
  place.first_key = shared.first_key[0];
  place.end_key = 0;
  for (int slot = 0; slot < place.slots; ++slot) {
    place.first_key = tt::smaller(place.first_key, shared.first_key[slot]);
    place.end_key = tt::larger(place.end_key, shared.end_key[slot]);
  }
  return place;
}

// Leaves the products of the block's queries and 48 keys in `weights`, each with the thread that owns it.
TT_DEVICE void multiply_keys(const AttentionReferenceParams& params, const Place& place, Index key,
                             Shared& shared) {
  constexpr int kLines = kOwnSlots + kOwnKeys;
  double sums[kOwnSlots][kOwnKeys] = {};
  Index starts[kLines];  // -1 past the last key.
  TT_UNROLL
  for (int i = 0; i < kLines; ++i) {
    const int line = place.y + i * kSide;
    const Index own_key = key + line - kAttentionSlots;
    if (i < kOwnSlots) {
      starts[i] = query_offset(params, place.sequence, shared.head[line], shared.row[line]);
    } else {
      starts[i] = own_key < place.end_key
                      ? key_offset(params, params.k, place.sequence, place.key_head, own_key)
                      : -1;
    }
  }
  for (Index dim = place.x; dim - place.x < params.q.columns; dim += kSide) {
    unsigned codes[kLines];
    TT_UNROLL
    for (int i = 0; i < kLines; ++i) {
      const Tensor& tensor = i < kOwnSlots ? params.q : params.k;
      const bool inside = dim < params.q.columns && starts[i] >= 0;
      codes[i] = inside ? load_code(tensor, starts[i] + dim * tensor.column_stride) : 0U;
    }
    tt::barrier();
    TT_UNROLL
    for (int i = 0; i < kLines; ++i)
      shared.staged[place.y + i * kSide][place.x] =
          decode(i < kOwnSlots ? params.q.element : params.k.element, codes[i]);
    tt::barrier();
    TT_UNROLL
    for (int step = 0; step < kSide; ++step) {
      TT_UNROLL
      for (int i = 0; i < kOwnSlots * kOwnKeys; ++i) {
        sums[i / kOwnKeys][i % kOwnKeys] +=
            shared.staged[place.y + i / kOwnKeys * kSide][step] *
            shared.staged[kAttentionSlots + place.x + i % kOwnKeys * kSide][step];
      }
    }
  }
  TT_UNROLL
  for (int i = 0; i < kOwnSlots * kOwnKeys; ++i) {
    shared.weights[place.y + i / kOwnKeys * kSide][place.x + i % kOwnKeys * kSide] =
        sums[i / kOwnKeys][i % kOwnKeys];
  }
}

// Turns the thread's products into masked scores, and stages the largest of each of its slots.
TT_DEVICE void make_scores(const AttentionReferenceParams& params, const Place& place, Index key,
                           Shared& shared) {
  tt::barrier();
  TT_NO_UNROLL
  for (int slot = place.y; slot < kAttentionSlots; slot += kSide) {
    double top = minus_infinity();
    TT_NO_UNROLL
    for (int j = place.x; j < kKeys; j += kSide) {
      double score = minus_infinity();
      const int batch = place.sequence.batch;
      if (key + j >= shared.first_key[slot] && key + j < shared.end_key[slot] &&
          !is_masked(params, batch, shared.head[slot], shared.row[slot], key + j)) {
        score = score_of(params, batch, shared.head[slot], shared.row[slot], key + j, shared.weights[slot][j],
                         [](double x) { return hyperbolic_tangent(x); });
      }
      shared.weights[slot][j] = score;
      top = tt::larger(top, score);
    }
    shared.staged[slot][place.x] = top;
  }
  tt::barrier();
}

// One slot's running softmax. The two sums are the thread's own share.
struct Running {
  double top, total, squares;
  double out[kOwnColumns];
};

TT_DEVICE void make_weights(Running& running, int slot, int x, Shared& shared) {
  double top = running.top;
  for (int share = 0; share < kSide; ++share) top = tt::larger(top, shared.staged[slot][share]);
  const double base = top == minus_infinity() ? 0 : top;
  const double shrink = exponential(running.top - base);
  running.top = top;
  running.total *= shrink;
  running.squares *= shrink * shrink;
  TT_UNROLL
  for (int j = 0; j < kOwnColumns; ++j) running.out[j] *= shrink;
  TT_NO_UNROLL
  for (int j = x; j < kKeys; j += kSide) {
    const double weight = exponential(shared.weights[slot][j] - base);
    shared.weights[slot][j] = weight;
    running.total += weight;
    running.squares += weight * weight;
  }
}

TT_DEVICE void add_values(const AttentionReferenceParams& params, const Place& place, Index key,
                          Shared& shared, Running (&running)[kOwnSlots]) {
  TT_NO_UNROLL
  for (int part = 0; part < kKeys; part += kSide) {
    const Index own_key = key + part + place.y;
    const bool is_key = own_key < place.end_key;
    const Index start = is_key ? key_offset(params, params.v, place.sequence, place.key_head, own_key) : 0;
    unsigned codes[kOwnColumns];
    TT_UNROLL
    for (int j = 0; j < kOwnColumns; ++j) {
      const Index column = place.first_column + place.x + j * kSide;
      const bool inside = is_key && column < params.v.columns;
      codes[j] = inside ? load_code(params.v, start + column * params.v.column_stride) : 0U;
    }
    tt::barrier();
    TT_UNROLL
    for (int j = 0; j < kOwnColumns; ++j)
      shared.staged[place.x + j * kSide][place.y] = decode(params.v.element, codes[j]);
    tt::barrier();
    TT_NO_UNROLL
    for (int step = 0; step < kSide; ++step) {
      TT_UNROLL
      for (int i = 0; i < kOwnSlots; ++i) {
        const double weight = shared.weights[place.y + i * kSide][part + step];
        TT_UNROLL
        for (int j = 0; j < kOwnColumns; ++j)
          running[i].out[j] += weight * shared.staged[place.x + j * kSide][step];
      }
    }
  }
}

TT_DEVICE void store_slot(const AttentionReferenceParams& params, const Place& place, const Running& running,
                          int slot, Shared& shared) {
  tt::barrier();
  shared.staged[slot][place.x] = running.total;
  shared.staged[kAttentionSlots + slot][place.x] = running.squares;
  tt::barrier();
  if (slot >= place.slots) return;
  double total = 0;
  double squares = 0;
  for (int share = 0; share < kSide; ++share) {
    total += shared.staged[slot][share];
    squares += shared.staged[kAttentionSlots + slot][share];
  }
  const double inverse = total == 0 ? 0 : 1 / total;
  const Index line = place.first_slot + slot;
  TT_UNROLL
  for (int j = 0; j < kOwnColumns; ++j) {
    const Index column = place.first_column + place.x + j * kSide;
    if (column >= params.v.columns) continue;
    params.out[line * params.v.columns + column] =
        static_cast<float>(running.out[j] * inverse * params.v_scale);
  }
  if (place.x != 0 || place.first_column != 0) return;
  params.lse[line] = static_cast<float>(total == 0 ? running.top : running.top + logarithm(total));
  params.weight_norm[line] = static_cast<float>(square_root(squares) * inverse);
}

}  // namespace verify

TT_KERNEL(verify::kThreads) void attention_reference(const verify::AttentionReferenceParams params) {
  using namespace verify;
  TT_SHARED Shared shared;
  const Place place = find_place(params, shared);
  Running running[kOwnSlots] = {};
  TT_UNROLL
  for (int i = 0; i < kOwnSlots; ++i) {
    const bool has_sink = params.sinks != nullptr;
    running[i].top = has_sink ? params.sinks[shared.head[place.y + i * kSide]] : minus_infinity();
    running[i].total = has_sink && place.x == 0 ? 1 : 0;
  }
  for (Index key = place.first_key; key < place.end_key; key += kKeys) {
    multiply_keys(params, place, key, shared);
    make_scores(params, place, key, shared);
    TT_UNROLL
    for (int i = 0; i < kOwnSlots; ++i) make_weights(running[i], place.y + i * kSide, place.x, shared);
    add_values(params, place, key, shared, running);
  }
  TT_UNROLL
  for (int i = 0; i < kOwnSlots; ++i) store_slot(params, place, running[i], place.y + i * kSide, shared);
}
