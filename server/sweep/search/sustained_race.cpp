#include "server/sweep/search/sustained_race.hpp"

#include <algorithm>

#include "server/sweep/search/effort.hpp"
#include "server/sweep/search/race.hpp"
#include "server/sweep/search/statistics.hpp"

namespace tiletune::sweep {
namespace {

using namespace std::chrono_literals;

// Shorter kernels seldom reach the power limit. Longer ones reach it within the cold race.
constexpr double kShortestSustained = 8e4;
constexpr double kLongestSustained = 2e7;

constexpr Seconds kFirstLeadIn = 150ms;  // From rest to the power limit.
constexpr Seconds kLeadIn = 30ms;        // From one config's clocks to the next one's.
constexpr int kSustainedSamples = 3;
constexpr int kSustainedRounds = 2;
constexpr Seconds kSustainedBudget = 800ms;  // For that many rounds.
constexpr Seconds kUsualSample = 5ms;

constexpr Seconds kFirstRest = 50ms;
constexpr int kMostRests = 6;  // Each is twice the one before.
constexpr double kLeastRecoveryMargin = 0.03;

}  // namespace

size_t most_sustained_entrants(double cold_nanoseconds) {
  if (cold_nanoseconds < kShortestSustained || cold_nanoseconds >= kLongestSustained) return 0;
  const Seconds lap = kLeadIn + kSustainedSamples * std::max(kUsualSample, Seconds(cold_nanoseconds / 1e9));
  return static_cast<size_t>(kSustainedBudget / (kSustainedRounds * lap));
}

SustainedResult race_sustained(ProblemTimings& timings, const std::vector<size_t>& configs) {
  const auto works = [&](size_t entrant) { return timings.entries()[configs[entrant]].status == Status::ok; };
  bool is_loaded = false;
  const RaceResult laps = race(configs.size(), kSustainedRounds, [&](size_t entrant) {
    if (!works(entrant)) return std::vector<double>();
    const Sampling sampling{.samples = kSustainedSamples, .sustain = is_loaded ? kLeadIn : kFirstLeadIn};
    Reading reading = timings.measure(configs[entrant], sampling);
    is_loaded = reading.ok();  // A failure brings a health check, and perhaps a new process.
    return std::move(reading.nanoseconds);
  });
  if (!laps.winner || !works(*laps.winner)) return {};

  SustainedResult result{.winner = configs[*laps.winner]};
  for (size_t entrant = 0; entrant < configs.size(); ++entrant) {
    const std::vector<double>& own = laps.samples[entrant];
    if (own.empty() || !works(entrant)) continue;
    // The device keeps warming up, so one that dropped out is compared with the winner's early rounds.
    std::vector<double> winners = laps.samples[*laps.winner];
    winners.resize(std::min(winners.size(), own.size()));
    result.entrants.push_back({configs[entrant], median(own), median(winners)});
  }
  return result;
}

bool cool_down(ProblemTimings& timings, size_t config, double cold_spread) {
  const double margin = 1 + std::max(kLeastRecoveryMargin, 3 * cold_spread);
  for (int rests = 0; rests < kMostRests; ++rests) {
    if (!timings.fastest()) return true;
    if (!timings.entries()[config].nanoseconds) config = *timings.fastest();
    const double cold = *timings.entries()[config].nanoseconds;
    timings.watched().runner().rest(kFirstRest * (1 << rests));
    const Reading reading = timings.measure(config, {.samples = effort_for(cold).check_samples});
    if (reading.ok() && lower_median(reading.nanoseconds) <= cold * margin) return true;
  }
  return false;
}

}  // namespace tiletune::sweep
