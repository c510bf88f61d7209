#include "server/sweep/search/tuner.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>
#include <set>
#include <unordered_map>

#include "kernels/space/perfconfig.hpp"
#include "server/sweep/search/finals.hpp"
#include "server/sweep/search/screening.hpp"
#include "server/sweep/search/surrogate.hpp"

namespace tiletune::sweep {
namespace {

constexpr size_t kQuickConfigs = 30;
constexpr size_t kCrossConfigs = 32;
constexpr size_t kTwinLeaders = 4;
constexpr double kGotSlower = 1.07;

// Without --evals, a search tries between kLeastEvals and kMostEvals configs, and stops after kPatience in a
// row without a gain.
constexpr size_t kLeastEvals = 64;
constexpr size_t kMostEvals = 200;
constexpr size_t kPatience = 48;
constexpr double kWorthwhileGain = 1.01;
constexpr size_t kCompiledTogether = 16;

using Configs = std::vector<size_t>;

void append_new(Configs& configs, size_t config) {
  if (std::ranges::find(configs, config) == configs.end()) configs.push_back(config);
}

ValuesOf values_in(const Job& job) {
  if (!has_version_tables(job.kernels)) return users_values;
  return [&job](std::string_view perfconfig) {
    std::vector<ConfigField> fields;
    for (const int64_t value : aligned_values(perfconfig, job.kernels, op_of(job.problem)))
      fields.push_back({.value = value});
    return fields;
  };
}

class Tuner {
 public:
  Tuner(WatchedRunner& watched, const Job& job, const SweepOptions& options, const Record& record,
        Progress progress)
      : job_(job),
        options_(options),
        progress_(std::move(progress)),
        timings_(watched, job.problem, job.space, record, job.limit) {
    for (size_t config = 0; config < job.space.size(); ++config)
      positions_.emplace(job.space[config], config);
    recall_stored();
  }

  TaskOutcome run() {
    if (job_.is_survey && !is_finished()) {
      if (const auto served = position(job_.served)) screen_all({*served});
      return still_pending();
    }
    if (job_.is_cross_pass) {
      screen_all(listed());
    } else if (const Configs leaders = borrowed_leaders(); !leaders.empty()) {
      if (const auto winner = check(leaders))
        return outcome(winner, borrows_from_twin() ? "merged" : "rechecked");
      search();
    } else if (!is_finished()) {
      search();
    }
    const bool is_cut_short = timings_.limit().was_up();
    if (is_cut_short && (!timings_.has_measured() || !timings_.fastest())) return still_pending();
    const std::string_view how = is_cut_short ? kCutShort : job_.is_cross_pass ? "crossed" : "searched";
    if (settled_winner_ && !timings_.has_measured()) return outcome(settled_winner_, "stored");
    const std::optional<size_t> winner = decide();
    for (const ConfigResult& result : job_.stored.configs) {
      if (winner && result.role == Role::winner && result.status == Status::ok &&
          !position(result.perfconfig))
        timings_.withdraw(result.perfconfig);
    }
    return outcome(winner, how);
  }

  std::vector<std::string> configs_to_precompile(bool whole_space) {
    if (job_.is_survey)
      return position(job_.served) && !is_finished() ? std::vector{job_.served} : std::vector<std::string>();
    Configs configs = job_.is_cross_pass ? listed() : borrowed_leaders();
    if (configs.empty() && !job_.is_cross_pass && !is_finished()) {
      configs = listed();
      if (is_guided()) {
        for (const size_t config : make_surrogate(configs)->propose(kCompiledTogether))
          configs.push_back(config);
        for (size_t config = 0; whole_space && config < job_.space.size(); ++config)
          configs.push_back(config);
      }
    }
    std::vector<std::string> texts;
    std::vector<bool> is_listed(job_.space.size());
    for (const size_t config : untried(configs)) {
      if (!is_listed[config]) texts.push_back(job_.space[config]);
      is_listed[config] = true;
    }
    return texts;
  }

 private:
  std::optional<size_t> position(const std::string& config) const {
    const auto found = positions_.find(config);
    return found == positions_.end() ? std::nullopt : std::optional(found->second);
  }

  Configs positions(const std::vector<std::string>& texts) const {
    Configs configs;
    for (const std::string& text : texts) {
      if (const auto config = position(text)) append_new(configs, *config);
    }
    return configs;
  }

  void recall_stored() {
    bool is_settled = job_.stored.published;
    for (const ConfigResult& result : job_.stored.configs) {
      const auto config = position(result.perfconfig);
      if (!config) continue;
      const bool is_overridden =
          result.latest_stamp < job_.sweep_began &&
          (options_.remeasure || (options_.retry_failed && result.status != Status::ok));
      if (is_overridden) timings_.recall_outdated(*config, result.nanoseconds);
      if (is_overridden) continue;
      const ProblemTimings::Entry entry{true, result.status, result.nanoseconds, result.reason};
      timings_.recall(*config, entry);
      recalled_.insert(*config);
      // A time that is newer than the winner's comes from a sweep that was cut short.
      if (entry.nanoseconds && result.latest_stamp > job_.stored.configs.front().latest_stamp)
        is_settled = false;
    }
    const auto winner = is_settled ? position(job_.stored.configs.front().perfconfig) : std::nullopt;
    if (winner && timings_.entries()[*winner].nanoseconds) settled_winner_ = winner;
  }

  size_t most_evals() const {
    return std::min(job_.space.size(),
                    options_.evals.value_or(options_.space == Space::smart ? kMostEvals : SIZE_MAX));
  }

  size_t least_evals() const { return std::min(job_.space.size(), options_.evals.value_or(kLeastEvals)); }

  bool is_guided() const { return options_.space == Space::smart && least_evals() < job_.space.size(); }

  // The configs chosen up front, as opposed to those that the surrogate model proposes.
  Configs listed() const {
    const Configs suggested = positions(job_.suggested);
    Configs configs = job_.is_cross_pass ? suggested : Configs{0};
    if (job_.is_cross_pass) {
      Configs leaders = positions(job_.leaders);
      if (options_.space != Space::full && !options_.evals)
        leaders.resize(std::min(leaders.size(), kCrossConfigs));
      for (const size_t config : leaders) append_new(configs, config);
    } else {
      for (const size_t config : suggested) append_new(configs, config);
      if (options_.space != Space::quick && !is_guided()) {
        configs.resize(job_.space.size());
        std::iota(configs.begin(), configs.end(), 0);
      } else if (options_.space == Space::quick && (suggested.empty() || !job_.has_list)) {
        for (size_t config = 0; config < std::min(kQuickConfigs, job_.space.size()); ++config)
          append_new(configs, config);
      }
      lead_with_served(configs);
    }
    configs.resize(std::min(configs.size(), options_.evals.value_or(SIZE_MAX)));
    return configs;
  }

  void lead_with_served(Configs& configs) const {
    const auto served = position(job_.served);
    if (!served || !may_win(*served)) return;
    std::erase(configs, *served);
    configs.insert(configs.begin(), *served);
  }

  Configs untried(Configs configs) const {
    std::erase_if(configs, [&](size_t config) { return timings_.entries()[config].tried; });
    return configs;
  }

  // Whether the tried configs already cover what this sweep asks for.
  bool suffices(const std::vector<bool>& tried) const {
    if (is_guided()) return static_cast<size_t>(std::ranges::count(tried, true)) >= least_evals();
    return std::ranges::all_of(listed(), [&](size_t config) { return tried[config]; });
  }

  bool is_finished() const {
    if (!settled_winner_) return false;
    if (options_.stale) return true;
    std::vector<bool> tried;
    for (const ProblemTimings::Entry& entry : timings_.entries()) tried.push_back(entry.tried);
    return suffices(tried) && retried().empty();
  }

  // The stored failures that --retry-failed still has to retry.
  Configs retried() const {
    Configs configs;
    for (const ConfigResult& result : job_.stored.configs) {
      const auto config = position(result.perfconfig);
      if (config && options_.retry_failed && result.status != Status::ok) configs.push_back(*config);
    }
    return untried(configs);
  }

  bool borrows_from_twin() const {
    if (!job_.twin.published || options_.stale) return false;
    std::vector<bool> tried(job_.space.size());
    for (const ConfigResult& result : job_.twin.configs) {
      const auto config = position(result.perfconfig);
      if (config && (!options_.remeasure || result.latest_stamp >= job_.sweep_began)) tried[*config] = true;
    }
    return suffices(tried);
  }

  bool may_win(size_t config) const { return timings_.entries()[config].status == Status::ok; }

  const ProblemResults& lender() const { return borrows_from_twin() ? job_.twin : job_.earlier; }

  // The best configs of the f16/bf16 twin or of the earlier build, if rechecking them can replace a search.
  Configs borrowed_leaders() const {
    if (is_finished() || !retried().empty() || !lender().published) return {};
    const bool from_twin = borrows_from_twin();
    Configs configs;
    for (const ConfigResult& result : lender().configs) {
      const auto config = position(result.perfconfig);
      if (config && result.status == Status::ok && may_win(*config)) configs.push_back(*config);
      if (configs.size() == (from_twin ? kTwinLeaders : kEarlierLeaders)) break;
    }
    if (configs.empty()) return {};
    if (from_twin && may_win(0)) append_new(configs, 0);
    if (const auto served = position(job_.served); served && may_win(*served)) append_new(configs, *served);
    configs.resize(std::min(configs.size(), most_evals()));
    return configs;
  }

  // Races the borrowed configs. Returns no winner if the former winner now fails or, for an earlier build's,
  // has got slower. A search is then needed.
  std::optional<size_t> check(Configs leaders) {
    const ConfigResult& former = lender().configs.front();
    const bool from_twin = borrows_from_twin();
    if (settled_winner_ && untried(leaders).empty()) return settled_winner_;
    const Configs own = timings_.ranking();
    if (!own.empty()) append_new(leaders, settled_winner_.value_or(own.front()));

    const std::optional<size_t> winner = finals_.hold_race(leaders, former.nanoseconds.value_or(0));
    const auto first = position(former.perfconfig);
    const double now = first ? timings_.entries()[*first].nanoseconds.value_or(HUGE_VAL) : HUGE_VAL;
    // Also compare with the time at the last full search, so that small losses cannot add up over builds.
    const double limit =
        kGotSlower * std::min(former.nanoseconds.value_or(0), job_.searched_nanoseconds.value_or(HUGE_VAL));
    const bool holds_up = winner && (from_twin ? now < HUGE_VAL || !first : now <= limit);
    const std::optional<size_t> chosen = holds_up ? under_load(*winner) : std::nullopt;
    finals_.publish(chosen);
    return chosen;
  }

  std::optional<size_t> under_load(size_t cold_winner) {
    if (!options_.sustain || !timings_.watched().runner().sustains()) return cold_winner;
    return finals_.race_under_load(cold_winner, job_.warn);
  }

  void screen_all(const Configs& wanted) {
    const Configs configs = untried(wanted);
    if (!configs.empty()) timings_.announce(configs);
    for (size_t index = 0; index < configs.size() && !timings_.limit().is_up(); ++index) {
      screening_.screen(configs[index]);
      progress_(static_cast<double>(index + 1) / (configs.size() + 1));
    }
  }

  std::unique_ptr<Surrogate> make_surrogate(const Configs& pending) const {
    auto surrogate = std::make_unique<Surrogate>(job_.space, options_.seed, values_in(job_));
    for (size_t config = 0; config < job_.space.size(); ++config) {
      if (timings_.entries()[config].tried) surrogate->observe(config, timings_.entries()[config].adjusted());
    }
    for (const size_t config : untried(pending)) surrogate->expect(config);
    return surrogate;
  }

  void search() {
    screen_all(retried());
    if (!is_guided()) return screen_all(listed());
    if (settled_winner_ && timings_.tried() >= least_evals()) return;

    Configs batch = untried(listed());
    const std::unique_ptr<Surrogate> surrogate = make_surrogate(batch);
    // If the runner compiles ahead, propose in batches, so that it can compile on every core.
    const size_t batch_size = timings_.announce({}) ? kCompiledTogether : 1;
    double best = HUGE_VAL;
    size_t enough = least_evals();
    while (timings_.tried() < enough || (timings_.tried() < most_evals() && timings_.ranking().empty())) {
      if (batch.size() < batch_size) {
        for (const size_t config : surrogate->propose(batch_size - batch.size())) batch.push_back(config);
      }
      batch.resize(std::min(batch.size(), most_evals() - timings_.tried()));
      if (batch.empty()) break;
      timings_.announce(batch);
      for (const size_t config : std::exchange(batch, {})) {
        if (timings_.limit().is_up()) return;
        for (const size_t changed : screening_.screen(config)) {
          const std::optional<double> time = timings_.entries()[changed].adjusted();
          surrogate->observe(changed, time);
          if (!time || *time * kWorthwhileGain >= best) continue;
          best = *time;
          enough = std::clamp(timings_.tried() + kPatience, enough, most_evals());
        }
        progress_(std::min(1.0, static_cast<double>(timings_.tried()) / enough) * 0.95);
      }
    }
    climb(*surrogate);
  }

  // The model smooths over single fields, so it can overlook a faster config right beside its best.
  void climb(Surrogate& surrogate) {
    while (timings_.tried() < most_evals()) {
      const Configs batch = surrogate.propose_beside_best(most_evals() - timings_.tried());
      if (batch.empty()) return;
      timings_.announce(batch);
      for (const size_t config : batch) {
        if (timings_.limit().is_up()) return;
        for (const size_t changed : screening_.screen(config))
          surrogate.observe(changed, timings_.entries()[changed].adjusted());
      }
    }
  }

  // The stored winner has beaten the other stored configs, so it need only meet the new ones.
  void leave_out_beaten(Configs& finalists) const {
    if (!settled_winner_ || std::ranges::count(finalists, *settled_winner_) == 0) return;
    std::erase_if(finalists,
                  [&](size_t config) { return config != settled_winner_ && recalled_.contains(config); });
  }

  // A finalist may fail in the race, and then the next ones get their turn.
  std::optional<size_t> decide() {
    for (Configs finalists; !(finalists = screening_.finalists()).empty();) {
      leave_out_beaten(finalists);
      const double expected = *timings_.entries()[finalists.front()].nanoseconds;
      const std::optional<size_t> winner = finals_.hold_race(finalists, expected);
      const bool lost_one = std::ranges::any_of(
          finalists, [&](size_t config) { return !timings_.entries()[config].nanoseconds; });
      const Configs ranking = timings_.ranking();
      const bool may_be_beaten =
          lost_one && !ranking.empty() && std::ranges::count(finalists, ranking.front()) == 0;
      if (!winner || may_be_beaten) continue;
      const std::optional<size_t> chosen = under_load(*winner);
      if (!chosen) continue;
      finals_.publish(chosen);
      return chosen;
    }
    if (timings_.has_unproven_failures()) {
      check_device();
      timings_.blame_configs();
    }
    return std::nullopt;
  }

  // Called when nothing has run in this sweep. Throws if the device, rather than the configs, may be to
  // blame.
  void check_device() {
    const std::vector<WatchedRunner::Case> witnesses = job_.witnesses();
    if (timings_.watched().runs_any(witnesses)) return;
    const bool has_run_before =
        timings_.has_lost_a_stored_config() ||
        std::ranges::count(job_.stored.configs, Status::ok, &ConfigResult::status) > 0;
    // Wrong results show that the device does run kernels. A new build may simply have broken them all.
    const bool runs_kernels =
        std::ranges::count(timings_.entries(), Status::wrong, &ProblemTimings::Entry::status) > 0;
    if (has_run_before || (!witnesses.empty() && !runs_kernels))
      throw DeviceFault("it runs no config, not even stored good ones: " + first_failure());
    if (job_.another_device_can_try) throw Inconclusive(first_failure());
  }

  std::string first_failure() const {
    const auto& entries = timings_.entries();
    auto entry = std::ranges::find_if(entries, [](const ProblemTimings::Entry& one) {
      return one.status == Status::failed || one.status == Status::wrong;
    });
    if (entry == entries.end())
      entry = std::ranges::find(entries, Status::inapplicable, &ProblemTimings::Entry::status);
    if (entry == entries.end()) return "none was tried";
    return fmt::format("{} is {}: {}", job_.space[entry - entries.begin()], to_string(entry->status),
                       entry->reason);
  }

  // Without its weight, which the search does not know.
  std::optional<Baseline> baseline() const {
    if (job_.served.empty()) return std::nullopt;
    const auto served = position(job_.served);
    return Baseline{.perfconfig = job_.served,
                    .nanoseconds = served ? timings_.entries()[*served].nanoseconds : std::nullopt};
  }

  TaskOutcome still_pending() const { return {.baseline = baseline()}; }

  TaskOutcome outcome(std::optional<size_t> winner, std::string_view how) const {
    TaskOutcome result{.state = winner ? TaskState::done : TaskState::failed,
                       .how = std::string(how),
                       .baseline = baseline()};
    result.tried = static_cast<int64_t>(timings_.tried());
    result.wrong = std::ranges::count(timings_.entries(), Status::wrong, &ProblemTimings::Entry::status);
    result.failed = std::ranges::count(timings_.entries(), Status::failed, &ProblemTimings::Entry::status);
    result.default_nanoseconds = timings_.entries()[0].nanoseconds;
    if (winner) {
      result.perfconfig = job_.space[*winner];
      result.nanoseconds = timings_.entries()[*winner].nanoseconds;
      if (result.wrong + result.failed > 0) result.reason = first_failure();
    } else {
      const bool is_partial = timings_.tried() < job_.space.size();
      result.reason = fmt::format("no config works{}; {}",
                                  is_partial ? fmt::format(" among {} of {} (--evals tries more)",
                                                           timings_.tried(), job_.space.size())
                                             : "",
                                  first_failure());
      if (!timings_.has_measured()) result.reason += " (stored; --retry-failed tries again)";
    }
    return result;
  }

  const Job& job_;
  const SweepOptions& options_;
  Progress progress_;
  ProblemTimings timings_;
  Yardstick yardstick_{timings_};
  Screening screening_{timings_, yardstick_, values_in(job_)};
  Finals finals_{timings_, yardstick_};
  std::unordered_map<std::string_view, size_t> positions_;
  std::set<size_t> recalled_;             // The configs whose results were stored before.
  std::optional<size_t> settled_winner_;  // The stored answer, unless something has put it in doubt.
};

}  // namespace

TaskOutcome tune(WatchedRunner& watched, const Job& job, const SweepOptions& options, const Record& record,
                 const Progress& progress) {
  return Tuner(watched, job, options, record, progress).run();
}

std::vector<std::string> configs_to_precompile(WatchedRunner& watched, const Job& job,
                                               const SweepOptions& options, bool whole_space) {
  return Tuner(watched, job, options, {}, {}).configs_to_precompile(whole_space);
}

}  // namespace tiletune::sweep
