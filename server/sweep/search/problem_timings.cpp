#include "server/sweep/search/problem_timings.hpp"

#include <algorithm>

#include "server/sweep/search/statistics.hpp"

namespace tiletune::sweep {

ProblemTimings::ProblemTimings(WatchedRunner& watched, Problem problem, const std::vector<std::string>& space,
                               Record record, TimeLimit limit)
    : watched_(watched),
      problem_(std::move(problem)),
      problem_text_(to_string(problem_)),
      space_(space),
      record_(std::move(record)),
      limit_(std::move(limit)),
      entries_(space.size()),
      outdated_(space.size()) {}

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
  update_fastest(config);
}

void ProblemTimings::recall_outdated(size_t config, std::optional<double> nanoseconds) {
  outdated_[config] = nanoseconds;
  if (nanoseconds && !outdated_leader_) outdated_leader_ = config;
}

std::optional<size_t> ProblemTimings::outdated_leader() const {
  return outdated_leader_ && !entries_[*outdated_leader_].tried ? outdated_leader_ : std::nullopt;
}

std::vector<size_t> ProblemTimings::faster_than(double nanoseconds) const {
  std::vector<size_t> configs;
  for (size_t config = 0; config < entries_.size(); ++config) {
    const std::optional<double> time =
        entries_[config].tried ? entries_[config].nanoseconds : outdated_[config];
    if (time && *time < nanoseconds) configs.push_back(config);
  }
  return configs;
}

void ProblemTimings::set_time(size_t config, double nanoseconds, double slowness) {
  entries_[config].nanoseconds = nanoseconds;
  entries_[config].slowness = slowness;
  update_fastest(config);
}

void ProblemTimings::update_fastest(size_t changed) {
  const auto consider = [&](size_t config) {
    const std::optional<double> time = entries_[config].adjusted();
    if (time && (!fastest_ || time < entries_[*fastest_].adjusted())) fastest_ = config;
  };
  if (fastest_ != changed) return consider(changed);
  fastest_.reset();
  for (size_t config = 0; config < entries_.size(); ++config) consider(config);
}

bool ProblemTimings::announce(const std::vector<size_t>& configs) {
  std::vector<std::string> texts;
  texts.reserve(configs.size());
  for (const size_t config : configs) texts.push_back(space_[config]);
  return watched_.runner().compile(problem_text_, texts, true);
}

void ProblemTimings::blame_configs() {
  if (!pending_failures_.empty()) record_(std::exchange(pending_failures_, {}));
}

Reading ProblemTimings::measure(size_t config, const Sampling& sampling) {
  store_wrong_on_recheck();
  Entry& entry = entries_[config];
  if (entry.status == Status::wrong) return {.status = entry.status, .reason = entry.reason};
  const std::string other = space_.size() > 1 ? space_[(config + 1) % space_.size()] : "";
  const Clock::time_point start = Clock::now();
  Reading reading = watched_.measure(problem_text_, space_[config], sampling, other);
  limit_.note_measurement(Clock::now() - start);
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
  update_fastest(config);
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

}  // namespace tiletune::sweep
