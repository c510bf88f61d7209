#include <algorithm>
#include <cmath>

#include "kernels/gemm/hopper/space/tile.hpp"

// Times are in cycles, and rates in bytes a cycle. The constants are a least-squares fit to an H100's times.
namespace tiletune {
namespace {

constexpr double kMemoryRate = 1820;

// Work that overlaps, though not perfectly, takes a little longer than its longest part.
template <class... Cycles>
double overlapped(Cycles... parts) {
  return std::sqrt(((parts * parts) + ...));
}

// Clusters of more than two leave some SMs of each group idle.
int usable_sms(const Target& target, int cluster_blocks) {
  if (cluster_blocks <= 2) return target.cus;
  return cluster_blocks % 4 == 0 ? target.cus * 10 / 11 : target.cus * (137 - 5 * cluster_blocks) / 132;
}

class Estimate {
 public:
  Estimate(const Target& target, const GemmProblem& problem, const HopperGemmConfig& config)
      : problem_(problem),
        config_(config),
        tile_(problem, config),
        outputs_(static_cast<double>(problem.g) * static_cast<double>(problem.m * problem.n)),
        input_bytes_(static_cast<double>(problem.g * problem.k) * static_cast<double>(problem.m + problem.n) *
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
    prefetched_bytes_ = repacks_ ? 0 : std::min(asked_bytes_, starts_early_ ? 2.7e6 : 2e6);
  }

  double cycles() const {
    const double store = store_tile();
    const double exposed_store = config_.schedule == kPingPongSchedule ? 0.75 * store : store;
    const double on_sms = waves_ * multiply_tile() + (waves_ - 1) * exposed_store;
    const double memory_bytes = input_bytes_ - prefetched_bytes_ + outputs_ * size_of(problem_.out_type);
    return start() + overlapped(on_sms, memory_bytes / kMemoryRate) + store + reduce();
  }

 private:
  double start() const {
    constexpr double kLaunch = 3340;
    constexpr double kMeetCluster = 280;
    constexpr double kWaitForAnSm = 360;
    constexpr double kPrefetchSlab = 76;
    const double late =
        kWaitForAnSm + kPrefetchSlab * std::min<double>(config_.prefetch_steps, steps_) * tile_.slabs;
    const double repack = 11'900 + input_bytes_ / 750;
    const double prefetch_in_the_way = 0.09 * (asked_bytes_ - prefetched_bytes_) / kMemoryRate;
    return kLaunch + (tile_.cluster_blocks > 1 ? kMeetCluster : 0) + (starts_early_ ? 0 : late) +
           (repacks_ ? repack : 0) + prefetch_in_the_way;
  }

  double multiply_tile() const {
    constexpr double kL2Rate = 9700;
    constexpr double kLoadLatency = 1310;
    constexpr double kWaitForStage = 25;
    // A narrow instruction is bound by reading its operands from shared memory.
    const double instruction =
        std::max(tile_.instruction_columns / 2.0, 19 + tile_.instruction_columns / 4.0);
    // One warpgroup's promotion is hidden only by another's products, or by its own second set of sums.
    const double promotion = promotes(problem_) ? 1 + 0.26 / (warpgroups_ * tile_.partials) : 1;
    const double products =
        tile_.rows / 16.0 * instruction * tile_.columns / tile_.instruction_columns * promotion;

    const bool swapped = config_.swap_ab != 0;
    const auto rows = static_cast<double>(std::min<int64_t>(tile_.rows, swapped ? problem_.n : problem_.m));
    const auto columns =
        static_cast<double>(std::min<int64_t>(tile_.loaded_columns, swapped ? problem_.m : problem_.n));
    const double loads =
        (rows / tile_.cluster_columns + columns / tile_.cluster_rows) * kHopperRowBytes * busy_sms_ / kL2Rate;
    const double slabs_in_flight = (config_.stages - 1) * tile_.slabs * blocks_at_once_;
    const double latency = kLoadLatency * (1 - 0.27 * prefetched_bytes_ / input_bytes_) / slabs_in_flight;
    return steps_ * (tile_.slabs * overlapped(products, loads, latency) + kWaitForStage / warpgroups_);
  }

  double store_tile() const {
    constexpr double kLatency = 250;
    const int bytes = config_.split_k > 1 ? 4 : size_of(problem_.out_type);
    const bool is_unaligned = config_.split_k == 1 && problem_.n * bytes % 16 != 0;
    const double rate = (config_.store_buffers != 0 ? 51 : 30) / (config_.swap_ab != 0 ? 1.44 : 1) /
                        (is_unaligned ? 2.75 : 1) / (1 + 0.2 / warpgroups_);
    return kLatency + tile_.rows * tile_.columns * bytes / rate;
  }

  double reduce() const {
    if (config_.split_k == 1) return 0;
    if (config_.schedule == kClusterSplitSchedule) return 975 + 0.145 * tile_.rows * tile_.columns;
    return 3140 + config_.split_k * (120 + outputs_ * 4 / 1470);
  }

  const GemmProblem& problem_;
  const HopperGemmConfig& config_;
  HopperGemmTile tile_;
  double outputs_;
  double input_bytes_;
  double steps_;
  double warpgroups_;  // That share a tile.
  bool repacks_;
  double waves_;
  double busy_sms_;
  double blocks_at_once_;
  bool starts_early_;  // Its blocks fit beside those of a like kernel before it.
  double asked_bytes_;
  double prefetched_bytes_;
};

}  // namespace

double estimate_cycles(const Target& target, const GemmProblem& problem, const HopperGemmConfig& config) {
  return Estimate(target, problem, config).cycles();
}

}  // namespace tiletune
