#include "server/sweep/search/screening.hpp"

#include <algorithm>
#include <cmath>
#include <set>
#include <string>
#include <utility>

#include "server/sweep/search/effort.hpp"
#include "server/sweep/search/statistics.hpp"

namespace tiletune::sweep {
namespace {

// A failure at the end adds its health check. So any disturbance of 7 measurements covers a check.
constexpr int kMeasurementsBetweenChecks = 5;
constexpr int kMostRescreenings = 3;  // A device may never settle.
constexpr size_t kScreensPerSecondLook = 10;
constexpr size_t kLeadersToLookNear = 3;
constexpr double kLeastFinalistMargin = 1.10;
// A clear loser with launches this long gets one per measurement, so that it does not time out.
constexpr double kClearLoser = 1.5;
constexpr double kLongLaunchNanoseconds = 1e9;

}  // namespace

Screening::Screening(ProblemTimings& timings, Yardstick& yardstick, ValuesOf values_of)
    : timings_(timings), yardstick_(yardstick), values_of_(std::move(values_of)) {}

std::vector<size_t> Screening::screen(size_t config) {
  // Stored times may come from another card, or a cooler day.
  if (!yardstick_.has_config() && timings_.fastest()) check_speed();
  changed_.push_back(config);
  if (std::optional<Measurement> row = sample(config)) {
    screened_.push_back(config);
    if (row->samples == 1) sampled_once_.push_back(config);
    keep(config, std::move(*row));
    if (!yardstick_.has_config()) yardstick_.choose_config();
  }
  await_check(config);
  return std::exchange(changed_, {});
}

std::vector<size_t> Screening::finalists() {
  if (!unchecked_.empty()) check_speed();
  take_second_looks();
  // A change of speed does not affect all configs alike, so adjusted times only say which to time again.
  for (int pass = 0; pass < kMostRescreenings; ++pass) {
    for (const size_t config : within(margin() * yardstick_.swing())) {
      if (!is_outdated(config)) continue;
      screen_again(config);
      await_check(config);
    }
    if (!unchecked_.empty()) check_speed();
  }
  std::vector<size_t> configs = within(margin());
  if (configs.empty()) return configs;
  const Effort effort = effort_for(*timings_.entries()[configs.front()].nanoseconds);
  configs.resize(timings_.limit().finalists(std::min(configs.size(), effort.finalists)));
  return configs;
}

std::optional<Measurement> Screening::sample(size_t config) {
  Sampling sampling{.samples = 2};
  if (const std::optional<size_t> fastest = timings_.fastest()) {
    const double best = *timings_.entries()[*fastest].adjusted() * yardstick_.slowness();
    sampling = {effort_for(best).screen_samples, std::max(best * kClearLoser, kLongLaunchNanoseconds)};
  }
  const Reading reading = timings_.measure(config, sampling);
  if (!reading.ok()) return std::nullopt;
  Measurement row = timings_.row_of(config, reading);
  row.nanoseconds = lower_median(reading.nanoseconds);
  return row;
}

void Screening::keep(size_t config, Measurement row) {
  timings_.set_time(config, *row.nanoseconds, yardstick_.slowness());
  if (row.spread) spreads_.push_back(*row.spread);
  timings_.store({std::move(row)});
}

// A disturbance only ever adds time, so at one speed of the device the faster timing is the true one. Returns
// whether the config's time changed.
bool Screening::screen_again(size_t config) {
  if (timings_.limit().is_up()) return false;
  const std::optional<double> before = timings_.entries()[config].nanoseconds;
  std::optional<Measurement> row = before ? sample(config) : std::nullopt;
  if (!row) return false;
  const double now = *row->nanoseconds;
  const bool differs = !yardstick_.agree(now, *before);
  if (!is_outdated(config) && !(differs && now < *before)) return false;
  changed_.push_back(config);
  // The database takes the median of a config's times, so it needs two to outvote the first. The one that is
  // kept goes last, since a verdict may make the newest stand alone.
  if (differs) {
    std::optional<Measurement> second = sample(config);
    if (!second) return true;
    timings_.store({std::move(*second)});
  }
  keep(config, std::move(*row));
  return differs;
}

bool Screening::is_outdated(size_t config) const {
  return !yardstick_.agree(timings_.entries()[config].slowness, yardstick_.slowness());
}

void Screening::await_check(size_t config) {
  const Status status = timings_.entries()[config].status;
  if (status == Status::ok) unchecked_.push_back(config);
  measurements_since_check_ += status == Status::failed || status == Status::wrong ? 2 : 1;
  if (measurements_since_check_ >= kMeasurementsBetweenChecks) check_speed();
}

// If the device's speed has changed since the last check, even briefly, all timed since then is timed again.
void Screening::check_speed() {
  const std::vector<size_t> configs = std::exchange(unchecked_, {});
  measurements_since_check_ = 0;
  for (int pass = 0; pass < kMostRescreenings; ++pass) {
    if (yardstick_.check()) return yardstick_.choose_config();
    if (configs.empty()) return;
    for (const size_t config : configs) screen_again(config);
  }
}

// Looks for disturbances too short to meet a check, where they are likeliest to have hidden the winner. One
// that is found may also have hit the configs screened just before and after.
void Screening::take_second_looks() {
  std::vector<size_t> pending = losers_near_the_best();
  pending.insert(pending.end(), sampled_once_.begin(), sampled_once_.end());
  std::set<size_t> seen;
  while (!pending.empty()) {
    const size_t config = pending.back();
    pending.pop_back();
    if (!seen.insert(config).second || !screen_again(config)) continue;
    const auto place = std::ranges::find(screened_, config);
    if (place != screened_.begin()) pending.push_back(place[-1]);
    if (place + 1 != screened_.end()) pending.push_back(place[1]);
  }
  screened_.clear();
  sampled_once_.clear();
}

// The screened configs outside the margin whose fields are most like a leading config's.
std::vector<size_t> Screening::losers_near_the_best() const {
  std::vector<size_t> leaders = within(margin());
  if (leaders.empty()) return {};
  const double limit = *timings_.entries()[leaders.front()].adjusted() * margin();
  leaders.resize(std::min(leaders.size(), kLeadersToLookNear));
  std::vector<size_t> losers = screened_;
  std::erase_if(losers, [&](size_t config) { return timings_.entries()[config].adjusted() <= limit; });

  std::vector<std::string> texts;
  texts.reserve(losers.size() + leaders.size());
  for (const size_t config : losers) texts.push_back(timings_.space()[config]);
  for (const size_t config : leaders) texts.push_back(timings_.space()[config]);
  const ConfigGrid grid(texts, values_of_);
  std::vector<std::pair<float, size_t>> by_distance;
  for (size_t index = 0; index < losers.size(); ++index) {
    float nearest = HUGE_VALF;
    for (size_t leader = losers.size(); leader < texts.size(); ++leader)
      nearest = std::min(nearest, grid.distance(index, leader));
    by_distance.emplace_back(nearest, losers[index]);
  }
  std::ranges::sort(by_distance);

  losers.resize(std::min(losers.size(), screened_.size() / kScreensPerSecondLook + 1));
  for (size_t index = 0; index < losers.size(); ++index) losers[index] = by_distance[index].second;
  return losers;
}

double Screening::margin() const {
  const double noise = spreads_.empty() ? 0 : median(spreads_);
  return std::max(kLeastFinalistMargin, 1 + 4 * noise);
}

// The configs whose adjusted time is within a factor of the best, the fastest first.
std::vector<size_t> Screening::within(double factor) const {
  const auto time_of = [&](size_t config) { return *timings_.entries()[config].adjusted(); };
  std::vector<size_t> configs = timings_.ranking();
  std::ranges::stable_sort(configs, {}, time_of);
  const double limit = configs.empty() ? 0 : time_of(configs.front()) * factor;
  std::erase_if(configs, [&](size_t config) { return time_of(config) > limit; });
  return configs;
}

}  // namespace tiletune::sweep
