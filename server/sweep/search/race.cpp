#include "server/sweep/search/race.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <numeric>

#include "schemas/measurement.hpp"
#include "server/sweep/search/statistics.hpp"

namespace tiletune::sweep {
namespace {

// Gaps are differences of logarithms, so 0.01 is about 1%.
constexpr double kStandardErrors = 3;
constexpr double kFinestGap = 0.004;    // Stop once the margin is this small.
constexpr double kCoarsestGap = 0.015;  // Run extra rounds while the margin is above this.
constexpr double kRoundingError = 1e-9;

double mean(const std::vector<double>& values) {
  return std::accumulate(values.begin(), values.end(), 0.0) / values.size();
}

// Drops the fastest and slowest round, so that one disturbed round cannot decide the race.
double trimmed_mean(std::vector<double> values) {
  if (values.size() < 3) return mean(values);
  std::ranges::sort(values);
  return mean({values.begin() + 1, values.end() - 1});
}

class Race {
 public:
  Race(size_t entrants, const Lap& lap) : lap_(lap), laps_(entrants), running_(entrants) {
    result_.samples.resize(entrants);
    std::iota(running_.begin(), running_.end(), 0);
  }

  RaceResult run(int usual_rounds, const std::function<bool(int)>& must_end) {
    while (true) {
      run_round();
      if (running_.empty() && !recall_dropped()) return result_;
      if (running_.empty()) continue;
      // One lap tells nothing of the noise, and may have been disturbed.
      if (rounds() == 1 && running_.size() > 1 && !must_end(rounds())) continue;
      const double margin = noise_margin();
      drop_slower_than(margin);
      const double good_enough = rounds() < usual_rounds ? kFinestGap : kCoarsestGap;
      if (running_.size() == 1 || margin < good_enough || rounds() >= 2 * usual_rounds ||
          must_end(rounds())) {
        drop_slower_than(std::min(margin, std::log(kWidestTie)));
        result_.winner = first_tied_by_median();
        return result_;
      }
    }
  }

 private:
  int rounds() const { return static_cast<int>(laps_[running_.front()].size()); }

  // Every other round goes backwards, which cancels a steady drift.
  void run_round() {
    std::vector<size_t> order = running_;
    if (!order.empty() && rounds() % 2 == 1) std::ranges::reverse(order);
    for (const size_t entrant : order) {
      const std::vector<double> times = lap_(entrant);
      std::vector<double>& samples = result_.samples[entrant];
      if (times.empty()) {
        samples.clear();
        std::erase(running_, entrant);
        continue;
      }
      samples.insert(samples.end(), times.begin(), times.end());
      laps_[entrant].push_back(std::log(median(times)));
      if (times.size() < 3) continue;
      const double spread = relative_spread(times);
      variances_within_.push_back(spread * spread * std::numbers::pi / 2 / times.size());
    }
  }

  // If all remaining entrants have failed, restarts the race with those that were dropped as slower.
  bool recall_dropped() {
    for (size_t entrant = 0; entrant < laps_.size(); ++entrant) {
      laps_[entrant].clear();
      if (!result_.samples[entrant].empty()) running_.push_back(entrant);
    }
    return !running_.empty();
  }

  // The residual variance of lap times, after removing each entrant's mean and each round's mean.
  double variance_between_laps() const {
    std::vector<double> round_levels(rounds());
    for (const size_t entrant : running_) {
      for (int round = 0; round < rounds(); ++round)
        round_levels[round] += laps_[entrant][round] / running_.size();
    }
    const double overall = mean(round_levels);
    double squares = 0;
    for (const size_t entrant : running_) {
      const double level = mean(laps_[entrant]) - overall;
      for (int round = 0; round < rounds(); ++round) {
        squares += std::pow(laps_[entrant][round] - level - round_levels[round], 2);
      }
    }
    return squares / degrees_of_freedom();
  }

  double degrees_of_freedom() const { return std::max(1.0, (running_.size() - 1.0) * (rounds() - 1)); }

  // The smallest gap between two entrants that is unlikely to be noise. Like Student's t, it is wider when
  // the noise is estimated from few laps.
  double noise_margin() const {
    const double within = variances_within_.empty() ? 0 : mean(variances_within_);
    const double between = variance_between_laps() * std::pow(1 + 4 / degrees_of_freedom(), 2);
    return kStandardErrors * std::sqrt(2 * std::max(within, between) / rounds());
  }

  void drop_slower_than(double margin) {
    double best = HUGE_VAL;
    for (const size_t entrant : running_) best = std::min(best, trimmed_mean(laps_[entrant]));
    std::erase_if(running_, [&](size_t entrant) {
      return trimmed_mean(laps_[entrant]) > best + margin + kRoundingError;
    });
  }

  // The median of an entrant's samples is what is stored, so a tie must hold by that too.
  size_t first_tied_by_median() const {
    const auto time_of = [&](size_t entrant) { return median(result_.samples[entrant]); };
    const double best = time_of(std::ranges::min(running_, {}, time_of));
    return *std::ranges::find_if(running_,
                                 [&](size_t entrant) { return time_of(entrant) <= best * kWidestTie; });
  }

  const Lap& lap_;
  std::vector<std::vector<double>> laps_;  // The logarithm of each round's median.
  std::vector<double> variances_within_;   // The variance of each lap's median, estimated from its samples.
  std::vector<size_t> running_;
  RaceResult result_;
};

}  // namespace

RaceResult race(size_t entrants, int usual_rounds, const Lap& lap, const std::function<bool(int)>& must_end) {
  return Race(entrants, lap).run(usual_rounds, must_end);
}

}  // namespace tiletune::sweep
