#pragma once

#include <algorithm>

#include "kernels/space/target.hpp"

namespace tiletune {

inline constexpr int kHopperBlockSharedBytes = 227 * 1024;

// The shared memory of each of this many blocks on one SM. The driver keeps 1 KiB for every block.
constexpr int hopper_shared_bytes_each(int blocks) {
  return (kHopperBlockSharedBytes + 1024) / blocks - 1024;
}

// How a block of consumer warpgroups and producer warps shares an SM's registers.
struct HopperRegisters {
  int threads = 0;
  int blocks_per_sm = 1;
  // For setmaxnreg, which needs the producer in a warpgroup of its own. 0 where all warps keep an equal
  // share.
  int consumer = 0;
  int producer = 0;
  bool fits = true;

  // How many blocks an SM holds once their shared memory is counted too.
  constexpr int resident_blocks(int shared_bytes) const {
    return shared_bytes <= hopper_shared_bytes_each(blocks_per_sm) ? blocks_per_sm : 1;
  }
};

// Each of an SM's four schedulers has 512 registers a lane, for the warps that it is dealt.
constexpr HopperRegisters share_registers(int consumers, int needed, int widest_instruction,
                                          int producer_needs, int producer_warps = 1) {
  const int warps = 4 * consumers + producer_warps;
  const auto equal_share = [](int all_warps) {
    return 512 / static_cast<int>(ceil_div(all_warps, 4)) / 8 * 8;
  };
  if (needed <= equal_share(2 * warps)) return {.threads = 32 * warps, .blocks_per_sm = 2};
  if (needed <= equal_share(warps)) return {.threads = 32 * warps};

  // ptxas holds one instruction, and about 30 registers beside it, to the share that the kernel starts with.
  const bool instruction_fits = widest_instruction / 2 + 30 <= equal_share(warps);
  const int producers = static_cast<int>(ceil_div(producer_warps, 4));
  const int all = equal_share(warps) * (consumers + producers);
  // With two consumers, each step of 8 in the producer's needs matters. More leave it the usual number.
  constexpr int kUsualProducer = 32;
  constexpr int kMostForConsumer = 240;
  const int left = all - producers * (consumers == 2 ? producer_needs : kUsualProducer);
  const int consumer = std::min(left / consumers / 8 * 8, kMostForConsumer);
  return {.threads = 128 * (consumers + producers),
          .consumer = consumer,
          .producer = (all - consumers * consumer) / producers / 8 * 8,
          .fits = consumers + producers > 2 && needed <= consumer && instruction_fits};
}

}  // namespace tiletune
