#pragma once

#include "kernels/attention/cdna/shape.h"

// Streams hand out a head's keys or values, a step at a time. What lies past their range reads as zeros.
namespace tt {

struct KeyRange {
  int first;
  int end;

  TT_DEVICE bool holds_step(int key) const { return key >= first && key + config::block_k <= end; }

  // One of several runs of whole steps.
  template <class Count>
  TT_DEVICE KeyRange share(u32 index, const Count& count) const {
    const u32 steps = static_cast<u32>(end - first + config::block_k - 1) / config::block_k;
    const auto key_at = [&](u32 run) {
      const int step = run * (steps / count) + smaller(run, steps % count);
      return smaller(first + step * config::block_k, end);
    };
    return {key_at(index), key_at(index + 1)};
  }
};

// A buffer cannot span pages, so a step is cut into runs of keys. A decoding wave loads all of them. A wave
// of prefill copies from only one.
constexpr u32 kPageKeys = 1U << config::page_shift;
constexpr int kRunKeys = kIsPaged && kPageKeys < config::block_k ? kPageKeys : config::block_k;
constexpr int kWaveRuns = kDecodes ? config::block_k / kRunKeys : 1;

struct Step {
  Buffer runs[kWaveRuns];

  TT_DEVICE const Buffer& holding(int key) const { return runs[key / kRunKeys % kWaveRuns]; }
};

class PlainStream {
 public:
  TT_DEVICE PlainStream(const u8* head, u32 row_stride, KeyRange keys)
      : start_(as_scalar(head + i64{keys.first} * row_stride)),
        row_stride_(row_stride),
        keys_left_(keys.end - keys.first) {}

  TT_DEVICE u32 offset_of(u32 key, u32 byte) const { return key * row_stride_ + byte; }

  TT_DEVICE Step next() {
    const int keys = smaller(keys_left_, config::block_k);
    const Buffer step{start_, keys * row_stride_};
    start_ += step.bytes;
    keys_left_ -= keys;
    return {{step}};
  }

 private:
  const u8* start_;
  u32 row_stride_;
  int keys_left_;
};

// Its range starts at a multiple of block_k. The page numbers come by vector loads, one to each lane, since a
// scalar load would spoil the counted waits for shared memory. They are loaded as far ahead as the keys are,
// so waiting for them drains nothing.
class PagedStream {
 public:
  // `head` is in page 0, and `table` is the sequence's row.
  TT_DEVICE PagedStream(const u8* head, const HeadsTensor& tensor, const int* table, int pages, KeyRange keys)
      : head_(as_scalar(head)),
        page_bytes_(tensor.batch_bytes),
        row_stride_(tensor.row_bytes),
        table_{as_scalar(reinterpret_cast<const u8*>(table)), (keys.end + kPageKeys - 1) / kPageKeys * 4},
        last_page_(pages - 1),
        key_(keys.first + (kDecodes ? 0 : wave_index() * (config::block_k / config::waves) & -kRunKeys)),
        keys_left_(uniform(larger<int>(keys.end - key_, 0))) {
    TT_UNROLL
    for (int i = 0; i < kAhead; ++i) entries_[i] = fetch_entries(key_ + i * config::block_k);
  }

  TT_DEVICE u32 offset_of(u32 key, u32 byte) const { return key % kRunKeys * row_stride_ + byte; }

  TT_DEVICE Step next() {
    const int pages = smaller(larger<int>(entries_[0], 0), last_page_);
    Step step;
    TT_UNROLL
    for (int i = 0; i < kWaveRuns; ++i) {
      const u32 page = __builtin_amdgcn_readlane(pages, i);
      const u64 line = kPageKeys > kRunKeys ? key_ % kPageKeys : 0;
      step.runs[i] = {head_ + page * page_bytes_ + line * row_stride_,
                      smaller(keys_left_, kRunKeys) * row_stride_};
      keys_left_ -= smaller(keys_left_, config::block_k / kWaveRuns);
    }
    TT_UNROLL
    for (int i = 1; i < kAhead; ++i) entries_[i - 1] = entries_[i];
    entries_[kAhead - 1] = fetch_entries(key_ + kAhead * config::block_k);
    key_ += config::block_k;
    return step;
  }

 private:
  static constexpr int kAhead = kDecodes ? config::stages : 1;

  TT_DEVICE u32 fetch_entries(u32 key) const {
    return load_from<4>(table_, 4 * (key / kPageKeys + lane_index()))[0];
  }

  const u8* head_;
  i64 page_bytes_;
  u32 row_stride_;
  Buffer table_;
  int last_page_;
  u32 key_;
  int keys_left_;
  u32 entries_[kAhead];
};

using StepStream = Choose<kIsPaged, PagedStream, PlainStream>;

}  // namespace tt
