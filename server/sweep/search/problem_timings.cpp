#include "server/sweep/search/problem_timings.hpp"

#include <algorithm>
#include <cmath>

#include "server/sweep/search/race.hpp"
#include "server/sweep/search/statistics.hpp"

namespace tiletune::sweep {
namespace {

constexpr size_t kScreensBetweenChecks = 16;
constexpr double kLeastDrift = 1.07;
constexpr double kLeastUpset = 1.03;  // Just above kWidestTie in race.cpp.
constexpr int kMostRepeatedRaces = 2;
constexpr double kLeastFinalistMargin = 1.10;
constexpr double kClearLoser = 1.5;

// How much measuring to do. Slower kernels get less.
struct Effort {
  int screen_samples;
  int race_samples;
  int race_rounds;
  size_t finalists;
};

Effort effort_for(double nanoseconds) {
  if (nanoseconds < 1e5) return {3, 7, 10, 24};
  if (nanoseconds < 1e6) return {3, 3, 10, 24};
  if (nanoseconds < 2e7) return {2, 2, 10, 24};
  return {1, 1, 4, 6};
}

}  // namespace

ProblemTimings::ProblemTimings(WatchedRunner& watched, Problem problem, const std::vector<std::string>& space,
                               Record record)
    : watched_(watched),
      problem_(std::move(problem)),
      problem_text_(to_string(problem_)),
      space_(space),
      record_(std::move(record)),
      entries_(space.size()) {}

std::vector<size_t> ProblemTimings::ranking() const {
  std::vector<size_t> configs;
  for (size_t config = 0; config < entries_.size(); ++config) {
    if (entries_[config].nanoseconds) configs.push_back(config);
  }
  std::ranges::stable_sort(configs, {}, [&](size_t config) { return *entries_[config].nanoseconds; });
  return configs;
}

void ProblemTimings::recall(size_t config, const Entry& entry) {
  entries_[config] = entry;
  ++tried_;
  if (entry.nanoseconds && (!yardstick_ || *entry.nanoseconds < yardstick_->nanoseconds)) {
    fastest_ = config;
    yardstick_ = {config, *entry.nanoseconds};
    // Check for drift at once: stored times may come from another card, or a cooler day.
    since_check_ = kScreensBetweenChecks;
  }
}

bool ProblemTimings::announce(const std::vector<size_t>& configs) {
  std::vector<std::string> texts;
  texts.reserve(configs.size());
  for (const size_t config : configs) texts.push_back(space_[config]);
  return watched_.runner().compile(problem_text_, texts, true);
}

void ProblemTimings::screen(size_t config) {
  if (since_check_ >= kScreensBetweenChecks) check_for_drift();
  screen_once(config);
  ++since_check_;
}

std::vector<size_t> ProblemTimings::finalists() {
  if (since_check_ > 0) check_for_drift();
  const double noise = spreads_.empty() ? 0 : median(spreads_);
  const double margin = std::max(kLeastFinalistMargin, 1 + 4 * noise);
  std::vector<size_t> configs = ranking();
  const auto time_of = [&](size_t config) { return entries_[config].nanoseconds.value_or(HUGE_VAL); };
  const auto keep_within = [&](double factor) {
    std::erase_if(configs, [&](size_t config) { return !entries_[config].nanoseconds; });
    std::ranges::stable_sort(configs, {}, time_of);
    const double limit = configs.empty() ? 0 : time_of(configs.front()) * factor;
    std::erase_if(configs, [&](size_t config) { return time_of(config) > limit; });
  };
  if (most_slowness_ > least_slowness_) {
    keep_within(margin * most_slowness_ / least_slowness_);
    fastest_.reset();
    for (const size_t config : configs) screen_once(config);
    least_slowness_ = most_slowness_ = slowness_;
  }
  keep_within(margin);
  if (!configs.empty()) {
    configs.resize(std::min(configs.size(), effort_for(*entries_[configs.front()].nanoseconds).finalists));
  }
  return configs;
}

// If the device slows down during a race, configs that dropped out early or never entered look faster than
// the winner. The race is then repeated with them, so that the stored times agree with the result.
std::optional<size_t> ProblemTimings::hold_race(std::vector<size_t> configs, double expected_nanoseconds) {
  std::optional<size_t> winner = race_once(configs, expected_nanoseconds);
  for (int repeat = 0; winner && repeat < kMostRepeatedRaces; ++repeat) {
    const double winning_time = *entries_[*winner].nanoseconds;
    std::vector<size_t> rivals = ranking();
    if (*entries_[rivals.front()].nanoseconds * kLeastUpset >= winning_time) break;
    std::erase_if(rivals, [&](size_t config) {
      return *entries_[config].nanoseconds >= winning_time && std::ranges::count(configs, config) == 0;
    });
    configs = std::move(rivals);
    winner = race_once(configs, winning_time);
  }
  return winner;
}

std::optional<size_t> ProblemTimings::race_once(std::vector<size_t> configs, double expected_nanoseconds) {
  std::ranges::sort(configs);
  announce(configs);
  const Effort effort = effort_for(expected_nanoseconds);
  std::vector<Reading> latest(configs.size());
  const RaceResult result = race(configs.size(), effort.race_rounds, [&](size_t entrant) {
    const std::optional<double> error = latest[entrant].error;
    latest[entrant] = measure(configs[entrant], {.samples = effort.race_samples});
    if (!latest[entrant].error) latest[entrant].error = error;
    return latest[entrant].nanoseconds;
  });

  raced_.clear();
  for (size_t entrant = 0; entrant < configs.size(); ++entrant) {
    if (result.samples[entrant].empty() || entries_[configs[entrant]].status != Status::ok) continue;
    latest[entrant].nanoseconds = result.samples[entrant];
    raced_.emplace_back(configs[entrant], row_of(configs[entrant], latest[entrant]));
    entries_[configs[entrant]].nanoseconds = raced_.back().second.nanoseconds;
  }
  if (!result.winner || entries_[configs[*result.winner]].status != Status::ok) return std::nullopt;
  return configs[*result.winner];
}

void ProblemTimings::publish(std::optional<size_t> winner) {
  // Store the winner last. A later sweep takes any newer row as a sign that this one was interrupted.
  std::ranges::stable_partition(raced_, [&](const auto& entry) { return entry.first != winner; });
  std::vector<Measurement> rows;
  for (auto& [config, row] : raced_) {
    row.role = !winner ? Role::candidate : config == winner ? Role::winner : Role::finalist;
    rows.push_back(std::move(row));
  }
  raced_.clear();
  record_(std::move(rows));
}

void ProblemTimings::blame_configs() {
  if (!pending_failures_.empty()) record_(std::exchange(pending_failures_, {}));
}

// Keeps the entry and the failures up to date. Storing a time is left to the caller.
Reading ProblemTimings::measure(size_t config, const Sampling& sampling) {
  store_wrong_on_recheck();
  Entry& entry = entries_[config];
  if (entry.status == Status::wrong) return {.status = entry.status, .reason = entry.reason};
  const std::string other = space_.size() > 1 ? space_[(config + 1) % space_.size()] : "";
  Reading reading = watched_.measure(problem_text_, space_[config], sampling, other);
  has_measured_ = true;
  tried_ += std::exchange(entry.tried, true) ? 0 : 1;
  if (reading.ok()) {
    entry.status = Status::ok;
    entry.reason = reading.reason;
    blame_configs();
    return reading;
  }

  has_lost_stored_config_ |= entry.nanoseconds.has_value();
  disqualify(config, reading);
  if (reading.busy) return reading;
  if (reading.status == Status::inapplicable) {
    record_({row_of(config, reading)});
    return reading;
  }
  pending_failures_.push_back(row_of(config, reading));
  if (watched_.passes_health_check()) blame_configs();
  store_wrong_on_recheck();
  return reading;
}

void ProblemTimings::disqualify(size_t config, const Reading& reading) {
  Entry& entry = entries_[config];
  entry.status = reading.busy ? Status::inapplicable : reading.status;
  entry.reason = reading.reason;
  entry.nanoseconds.reset();
  if (fastest_ == config) fastest_.reset();
  if (yardstick_ && yardstick_->config == config) yardstick_.reset();
}

// Stores wrong results from health checks. A kernel with a data race is usually right, so even one counts.
void ProblemTimings::store_wrong_on_recheck() {
  for (const auto& [which, reading] : watched_.take_wrong_on_recheck()) {
    const auto& [problem, perfconfig] = which;
    const auto own = std::ranges::find(space_, perfconfig);
    if (problem == problem_text_ && own != space_.end()) disqualify(own - space_.begin(), reading);
    record_({{.problem = parse_problem(problem),
              .perfconfig = perfconfig,
              .status = Status::wrong,
              .error = reading.error,
              .reason = reading.reason}});
  }
}

void ProblemTimings::withdraw(const std::string& perfconfig) {
  record_({{.problem = problem_,
            .perfconfig = perfconfig,
            .status = Status::inapplicable,
            .reason = "the runner no longer offers it"}});
}

Measurement ProblemTimings::row_of(size_t config, const Reading& reading) const {
  Measurement row{.problem = problem_, .perfconfig = space_[config], .status = reading.status};
  row.error = reading.error;
  row.samples = static_cast<int>(reading.nanoseconds.size());
  if (!reading.ok()) row.reason = reading.reason;
  if (row.samples > 0) row.nanoseconds = median(reading.nanoseconds);
  if (row.samples > 1) row.spread = relative_spread(reading.nanoseconds);
  return row;
}

void ProblemTimings::screen_once(size_t config) {
  Sampling sampling{.samples = 2};
  const std::optional<double> best = fastest_ ? entries_[*fastest_].nanoseconds : std::nullopt;
  if (best) sampling = {effort_for(*best).screen_samples, *best * kClearLoser};
  const Reading reading = measure(config, sampling);
  if (!reading.ok()) return;

  Measurement row = row_of(config, reading);
  entries_[config].nanoseconds = row.nanoseconds;
  if (row.spread) spreads_.push_back(*row.spread);
  if (!best || *row.nanoseconds < *best) fastest_ = config;
  if (!yardstick_) yardstick_ = {config, *row.nanoseconds};
  record_({std::move(row)});
}

// Retimes the yardstick config to detect a change in the device's speed. A change must show twice in a row.
void ProblemTimings::check_for_drift() {
  since_check_ = 0;
  if (!yardstick_) return;
  const Yardstick before = *yardstick_;
  const auto change = [&] {
    const Reading reading =
        measure(before.config, {.samples = effort_for(before.nanoseconds).screen_samples});
    return reading.ok() ? median(reading.nanoseconds) / before.nanoseconds : 1.0;
  };
  const double first = change();
  if (first < kLeastDrift && first > 1 / kLeastDrift) {
    // The device is steady, so switch to a much faster yardstick, which is cheaper to retime.
    if (fastest_ && *entries_[*fastest_].nanoseconds * kClearLoser < before.nanoseconds &&
        most_slowness_ == least_slowness_) {
      yardstick_ = {*fastest_, *entries_[*fastest_].nanoseconds};
    }
    return;
  }
  const double second = change();
  if (!yardstick_ || (first > 1 ? second < kLeastDrift : second > 1 / kLeastDrift)) return;

  yardstick_->nanoseconds *= second;
  slowness_ *= second;
  least_slowness_ = std::min(least_slowness_, slowness_);
  most_slowness_ = std::max(most_slowness_, slowness_);
}

}  // namespace tiletune::sweep
