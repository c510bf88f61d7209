#include "kernels/gemm/hopper/space/estimate.hpp"

#include <algorithm>
#include <cmath>

#include "kernels/gemm/hopper/space/tile.hpp"

// Times are in cycles. The numbers written here describe the hardware, and the fitted ones are in GemmCosts.
namespace tiletune::hopper_space {
namespace {

// Work that overlaps, though not perfectly, takes a little longer than its longest part.
template <class... Cycles>
double overlapped(Cycles... parts) {
  return std::sqrt(((parts * parts) + ...));
}

// A cluster must lie within one group of SMs (a GPC), so clusters of more than two blocks leave some idle.
int usable_sms(const Target& target, int cluster_blocks) {
  if (cluster_blocks <= 2) return target.cus;
  return cluster_blocks % 4 == 0 ? target.cus * 10 / 11 : target.cus * (137 - 5 * cluster_blocks) / 132;
}

class Estimate {
 public:
  Estimate(const Target& target, const GemmProblem& problem, const HopperGemmConfig& config,
           const GemmCosts& costs)
      : costs_(costs),
        problem_(problem),
        config_(config),
        tile_(problem, config),
        outputs_(static_cast<double>(problem.g) * static_cast<double>(problem.m * problem.out_columns())),
        input_bytes_(
            static_cast<double>(problem.g * problem.k) *
            static_cast<double>(problem.m + problem.n * std::clamp<int64_t>(problem.groups, 1, problem.m)) *
            size_of(problem.a_type)),
        steps_(static_cast<double>(ceil_div(tile_.k_steps, config.split_k))),
        warpgroups_(static_cast<double>(tile_.rows) / tile_.rows_per_consumer),
        repacks_(needs_repack(problem)) {
    const int sms = usable_sms(target, tile_.cluster_blocks);
    const auto blocks = static_cast<double>(tile_.items * tile_.cluster_blocks);
    const bool shares_sm = tile_.registers.resident_blocks(tile_.shared_bytes(config.stages)) == 2;
    waves_ = static_cast<double>(ceil_div(tile_.items, std::max(1, sms / tile_.cluster_blocks)));
    busy_sms_ = std::min<double>(blocks, sms);
    blocks_at_once_ = shares_sm && waves_ > 1 ? 2 : 1;
    starts_early_ = (shares_sm && waves_ == 1) || 2 * blocks <= target.cus;
    asked_bytes_ = input_bytes_ * std::min(1.0, config.prefetch_steps / steps_) *
                   std::min(1.0, busy_sms_ * blocks_at_once_ / blocks);
    prefetched_bytes_ = repacks_ ? 0
                                 : std::min(asked_bytes_, starts_early_ ? costs.early_prefetch_bytes
                                                                        : costs.late_prefetch_bytes);
  }

  double cycles() const {
    const double store = store_tile();
    const double exposed_store = config_.schedule == kPingPongSchedule
                                     ? costs_.ping_pong_store_fraction * store
                                     : store + activate_tile();
    const double on_sms = waves_ * multiply_tile() + (waves_ - 1) * exposed_store;
    const double memory_bytes = input_bytes_ - prefetched_bytes_ + outputs_ * size_of(problem_.out_type);
    return start() + overlapped(on_sms, memory_bytes / costs_.memory_bytes_per_cycle) + store +
           activate_tile() + reduce();
  }

  TimeClues clues(const Target& target) const {
    constexpr double kSmBytesPerCycle = 40;
    const double slabs = waves_ * steps_ * tile_.slabs;
    const double slab_bytes = (loaded_rows() + loaded_columns()) * kHopperRowBytes;
    const double bytes_in_flight = slab_bytes * tile_.slabs * config_.stages;
    const auto blocks = static_cast<double>(tile_.items * tile_.cluster_blocks);

    // The units that one wave covers. Their shape decides how much the blocks share in L2.
    const auto row_units = static_cast<double>(tile_.row_units);
    const auto column_units = static_cast<double>(tile_.column_units);
    const double units =
        busy_sms_ / tile_.cluster_blocks / (config_.schedule == kClusterSplitSchedule ? 1 : config_.split_k);
    const double group = std::min<double>(config_.group_m, row_units);
    const double wave_columns = std::min(column_units, std::ceil(units / group));
    const double wave_rows = std::min(row_units, std::max(group, std::ceil(units / wave_columns)));
    const double wave_bytes = (wave_rows * tile_.cluster_rows * loaded_rows() +
                               wave_columns * tile_.cluster_columns * loaded_columns()) *
                              kHopperRowBytes * static_cast<double>(tile_.k_steps * tile_.slabs);
    return {{cycles(), start(), waves_ * multiply_tile(), slabs * multiply_slab(), slabs * load_slab(),
             slabs * slab_bytes / kSmBytesPerCycle, waves_ * store_tile(), reduce(),
             input_bytes_ / costs_.memory_bytes_per_cycle},
            clue_counts(blocks, tile_.cluster_blocks, waves_,
                        blocks / (waves_ * usable_sms(target, tile_.cluster_blocks)), tile_.rows,
                        tile_.columns, tile_.instruction_columns, tile_.rows_per_consumer * tile_.columns,
                        warpgroups_, tile_.shared_bytes(config_.stages), bytes_in_flight,
                        bytes_in_flight * busy_sms_ * blocks_at_once_, input_bytes_, repacks_, asked_bytes_,
                        config_.prefetch_steps / steps_, 1.0 * config_.prefetch_steps / config_.stages,
                        row_units, column_units, config_.group_m / static_cast<double>(tile_.m_units),
                        wave_rows, wave_columns, waves_ * wave_bytes / input_bytes_)};
  }

 private:
  double start() const {
    const double late = costs_.late_start_cycles + costs_.late_prefetch_slab_cycles *
                                                       std::min<double>(config_.prefetch_steps, steps_) *
                                                       tile_.slabs;
    const double repack = costs_.repack_cycles + input_bytes_ / costs_.repack_bytes_per_cycle;
    const double excess_prefetch =
        costs_.excess_prefetch_fraction * (asked_bytes_ - prefetched_bytes_) / costs_.memory_bytes_per_cycle;
    return costs_.launch_cycles + (tile_.cluster_blocks > 1 ? costs_.cluster_launch_cycles : 0) +
           (starts_early_ ? 0 : late) + (repacks_ ? repack : 0) + excess_prefetch;
  }

  double multiply_slab() const {
    // A narrow instruction is bound by reading its operands from shared memory.
    const double instruction = std::max(tile_.instruction_columns / 2.0,
                                        costs_.narrow_wgmma_cycles + tile_.instruction_columns / 4.0);
    // Promotion leaves the tensor cores idle, unless another warpgroup or a second set of sums can use them.
    const double promotion =
        promotes(problem_) ? 1 + costs_.promotion_fraction / (warpgroups_ * tile_.partials) : 1;
    return tile_.rows / 16.0 * instruction * tile_.columns / tile_.instruction_columns * promotion;
  }

  double loaded_rows() const {
    return static_cast<double>(std::min<int64_t>(tile_.rows, config_.swap_ab != 0 ? problem_.n : problem_.m));
  }

  double loaded_columns() const {
    return static_cast<double>(
        std::min<int64_t>(tile_.loaded_columns, config_.swap_ab != 0 ? problem_.m : problem_.n));
  }

  double load_slab() const {
    return (loaded_rows() / tile_.cluster_columns + loaded_columns() / tile_.cluster_rows) * kHopperRowBytes *
           busy_sms_ / costs_.l2_bytes_per_cycle;
  }

  double multiply_tile() const {
    const double slabs_in_flight = (config_.stages - 1) * tile_.slabs * blocks_at_once_;
    const double latency = costs_.load_latency_cycles *
                           (1 - costs_.prefetch_latency_fraction * prefetched_bytes_ / input_bytes_) /
                           slabs_in_flight;
    return steps_ * (tile_.slabs * overlapped(multiply_slab(), load_slab(), latency) +
                     costs_.stage_wait_cycles / warpgroups_);
  }

  double store_tile() const {
    const int bytes = config_.split_k > 1 ? 4 : size_of(problem_.out_type);
    const bool is_unaligned = config_.split_k == 1 && problem_.n * bytes % 16 != 0;
    const double best_rate = config_.store_buffers != 0 ? costs_.staged_store_bytes_per_cycle
                                                        : costs_.direct_store_bytes_per_cycle;
    const double rate = best_rate / (config_.swap_ab != 0 ? costs_.swapped_store_factor : 1) /
                        (is_unaligned ? costs_.unaligned_store_factor : 1) /
                        (1 + costs_.lone_store_fraction / warpgroups_);
    return costs_.store_latency_cycles + tile_.out_rows * tile_.out_columns * bytes / rate;
  }

  // An SM takes 16 exponentials or reciprocals in a cycle, and an activation has about two.
  double activate_tile() const {
    const bool activates = problem_.epilogue.activation > Activation::relu && config_.split_k == 1;
    return activates ? tile_.out_rows * tile_.out_columns / 8.0 : 0;
  }

  double reduce() const {
    if (config_.split_k == 1) return 0;
    if (config_.schedule == kClusterSplitSchedule)
      return costs_.cluster_reduce_cycles + costs_.cluster_reduce_element_cycles * tile_.rows * tile_.columns;
    return costs_.reduce_kernel_cycles +
           config_.split_k * (costs_.reduce_part_cycles + outputs_ * 4 / costs_.reduce_bytes_per_cycle);
  }

  const GemmCosts& costs_;
  const GemmProblem& problem_;
  const HopperGemmConfig& config_;
  HopperGemmTile tile_;
  double outputs_;
  double input_bytes_;
  double steps_;
  double warpgroups_;  // How many share a tile.
  bool repacks_;
  double waves_;
  double busy_sms_;
  double blocks_at_once_;
  bool starts_early_;   // The blocks fit on the GPU while a previous launch of the same kernel still runs.
  double asked_bytes_;  // What the blocks ask to have prefetched.
  double prefetched_bytes_;  // The part of that which arrives in time.
};

}  // namespace

double estimate_cycles(const Target& target, const GemmProblem& problem, const HopperGemmConfig& config,
                       const GemmCosts& costs) {
  return Estimate(target, problem, config, costs).cycles();
}

TimeClues gemm_clues(const Target& target, const GemmProblem& problem, const HopperGemmConfig& config) {
  return Estimate(target, problem, config, kShippedGemmCosts).clues(target);
}

}  // namespace tiletune::hopper_space
