#include "server/sweep/search/sustained_race.hpp"

#include <algorithm>
#include <cmath>

#include "server/sweep/search/effort.hpp"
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
constexpr Seconds kUsualSample = 5ms;

// At its power limit an H100 slows down by a fifth about once a second, for a third of that time. So only a
// config's fastest lap counts, and its laps lie far enough apart for one to miss such a wave.
constexpr int kFewestRounds = 3;
constexpr Seconds kShortestRace = 700ms;
constexpr Seconds kLongestRace = 1100ms;
constexpr double kTie = 1.015;  // A step of the clocks is about 1%.

constexpr Seconds kFirstRest = 50ms;
constexpr int kMostRests = 6;  // Each is twice the one before.
constexpr double kLeastRecoveryMargin = 0.03;

Seconds lap_time(double cold_nanoseconds) {
  return kLeadIn + kSustainedSamples * std::max(kUsualSample, Seconds(cold_nanoseconds / 1e9));
}

}  // namespace

size_t most_sustained_entrants(double cold_nanoseconds) {
  if (cold_nanoseconds < kShortestSustained || cold_nanoseconds >= kLongestSustained) return 0;
  return static_cast<size_t>(kLongestRace / (kFewestRounds * lap_time(cold_nanoseconds)));
}

SustainedResult race_sustained(ProblemTimings& timings, const std::vector<size_t>& configs) {
  using Entrant = SustainedResult::Entrant;
  const Seconds round_time = configs.size() * lap_time(*timings.entries()[configs.front()].nanoseconds);
  const int rounds = std::max(kFewestRounds, static_cast<int>(std::ceil(kShortestRace / round_time)));

  std::vector<Entrant> entrants;
  entrants.reserve(configs.size());
  for (const size_t config : configs) entrants.push_back({config, HUGE_VAL});
  bool is_loaded = false;
  for (int round = 0; round < rounds; ++round) {
    for (Entrant& entrant : entrants) {
      const Reading reading = timings.measure(
          entrant.config, {.samples = kSustainedSamples, .sustain = is_loaded ? kLeadIn : kFirstLeadIn});
      is_loaded = reading.ok();  // A failure brings a health check, and perhaps a new process.
      if (reading.ok()) entrant.nanoseconds = std::min(entrant.nanoseconds, median(reading.nanoseconds));
    }
    std::erase_if(entrants,
                  [&](const Entrant& each) { return timings.entries()[each.config].status != Status::ok; });
  }
  if (entrants.empty()) return {};

  const double fastest = std::ranges::min(entrants, {}, &Entrant::nanoseconds).nanoseconds;
  const Entrant winner = *std::ranges::find_if(
      entrants, [&](const Entrant& each) { return each.nanoseconds <= fastest * kTie; });
  return {winner.config, winner.nanoseconds, std::move(entrants)};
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
