#pragma once

// The latent kernel's fixed sizes. Its arguments are the Hopper attention's `ScheduledParams`.
namespace tt::latent {

constexpr int kTileRows = 64;
constexpr int kStepKeys = 64;
constexpr int kStages = 3;
// The columns of a key that are no part of its value: one panel.
constexpr int kRotaryColumns = 64;
// Of one instruction. A wider one would not fit in the registers that the kernel starts with.
constexpr int kProductColumns = 128;
// Shared memory is short of three whole stages, so each key's first columns have only two. They are loaded
// late, and multiplied last.
constexpr int kLateColumns = kProductColumns;

// One warpgroup scores, two add up the values, and one has the producer and the scheduler.
constexpr int kBlockThreads = 512;
constexpr int kMultiplierRegisters = 160;
constexpr int kLoaderRegisters = 32;

constexpr int kPanelBytes = 64 * 128;
constexpr int kHeaderBytes = 3072;  // The barriers, the queue of items, and each stage's corrections.

// The queries' late and rotary columns stay in shared memory too.
constexpr int shared_bytes(int dim_qk) {
  return kHeaderBytes + (kStages * dim_qk + kRotaryColumns) / 64 * kPanelBytes;
}

}  // namespace tt::latent
