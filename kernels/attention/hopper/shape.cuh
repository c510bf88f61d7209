#pragma once

#include "kernels/arch/hopper.cuh"
#include "kernels/attention/hopper/params.h"

// A block's shared memory, and what else follows from the constants that sources.cpp writes.
namespace tt::hopper {

constexpr float kLog2E = 1.44269504F;
constexpr float kLn2 = 0.69314718F;

constexpr int kInBytes = size_of(kInType);
constexpr bool kFp8 = kInBytes == 1;
constexpr bool kWidens = size_of(kKeyType) < kInBytes;
constexpr int kConsumerWarps = 4 * kConsumers;

// A tile is panels of 128 bytes side by side. fp8 values arrive transposed, with the keys along a row.
constexpr int panels_of(int bytes) { return (bytes + kRowBytes - 1) / kRowBytes; }
constexpr int kQkPanels = panels_of(kDimQk * kInBytes);
constexpr int kValuePanels = panels_of((kFp8 ? kTileKeys : kDimV) * kInBytes);
constexpr int kValueRows = kFp8 ? kDimV : kTileKeys;
constexpr int kQueryPanelBytes = 64 * kConsumers * kRowBytes;
constexpr int kKeyPanelBytes = kTileKeys * kRowBytes;
// Rows of ones below the values make the second product sum each row's weights as well.
constexpr int kOnes = kSumsByProduct ? kRowsOfOnes : 0;
constexpr int kValuePanelBytes = (kValueRows + kOnes) * kRowBytes;
constexpr int kKeyBytes = kQkPanels * kKeyPanelBytes;
constexpr int kValueBytes = kValuePanels * kValuePanelBytes;

// A tile of the bias or the mask arrives and is released with its keys.
constexpr int kScoreInputBytes = kHasBias ? 2 : (kHasMask ? 1 : 0);
constexpr int kScorePanels = panels_of(kTileKeys * kScoreInputBytes);
constexpr int kStageBytes = kKeyBytes + kValueBytes + kScorePanels * kQueryPanelBytes;

// The narrow rings hold 8-bit tiles until they are widened.
enum Ring { kQueries, kKeys, kValues, kNarrowKeys, kNarrowValues };

// The ring into which TMA loads keys or values.
constexpr Ring loaded_ring(Ring ring) {
  if (!kWidens) return ring;
  return ring == kKeys ? kNarrowKeys : kNarrowValues;
}

TT_DEVICE u32 full_barrier(Ring ring, u32 slot) {
  return shared_base() + 16 * (ring * kMostKeyStages + slot);
}
TT_DEVICE u32 empty_barrier(Ring ring, u32 slot) { return full_barrier(ring, slot) + 8; }
TT_DEVICE u32 query_tile(u32 slot) {
  return shared_base() + kAttentionBarrierBytes + (kIsScheduled ? kItemQueueBytes : 0) +
         slot * kQkPanels * kQueryPanelBytes;
}
TT_DEVICE u32 key_tile(u32 slot) { return query_tile(kQueryStages) + slot * kStageBytes; }
TT_DEVICE u32 value_tile(u32 slot) { return key_tile(slot) + kKeyBytes; }
TT_DEVICE u32 score_tile(u32 slot) { return value_tile(slot) + kValueBytes; }
TT_DEVICE u32 tile_of(Ring ring, u32 slot) {
  if (ring < kNarrowKeys) return ring == kKeys ? key_tile(slot) : value_tile(slot);
  return key_tile(kWidenedStages) +
         (2 * slot + ring - kNarrowKeys) * panels_of(larger(kDimQk, kDimV)) * kKeyPanelBytes;
}

TT_DEVICE Box box_on_axes(int x, int y, int head, int batch, u32 axes) {
  return {x, y, (axes & 1) != 0 ? head : 0, (axes & 2) != 0 ? batch : 0};
}

}  // namespace tt::hopper
