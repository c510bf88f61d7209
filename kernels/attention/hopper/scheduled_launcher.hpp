#pragma once

#include "kernels/attention/plan.hpp"

namespace tiletune {

// A kernel that takes `ScheduledParams`, and whose work `Scheduler` deals out.
struct ScheduledKernel {
  int threads = 0;
  int shared_bytes = 0;
  int block_rows = 0;
  int tile_heads = 1;  // Query heads in one block's tile.
  int box_keys = 0;
  int cluster = 1;
  int stages = 0;
  bool splits_keys = false;
};

std::optional<std::string> why_schedule_refuses(const AttentionProblem& problem,
                                                const ScheduledKernel& kernel, const AttentionLayout& layout);

std::unique_ptr<AttentionLauncher> prepare_scheduled(Device& device, const AttentionProblem& problem,
                                                     const KernelSource& source,
                                                     const ScheduledKernel& kernel,
                                                     const AttentionLayout& layout);

}  // namespace tiletune
