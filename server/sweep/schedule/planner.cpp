#include "server/sweep/schedule/planner.hpp"

#include <algorithm>
#include <set>
#include <unordered_set>

#include "kernels/space/automatic.hpp"
#include "kernels/space/space.hpp"

namespace tiletune::sweep {
namespace {

constexpr size_t kSuggestions = 6;
constexpr size_t kLeadersPerProblem = 2;
constexpr size_t kWitnesses = 3;

}  // namespace

Planner::Planner(Store& store, const Selector& selector, const SweepOptions& options,
                 const DeviceRunner& device_runner)
    : store_(store),
      selector_(selector),
      options_(options),
      device_runner_(device_runner),
      info_(*device_runner.info) {}

std::vector<SweepTask> Planner::tasks() {
  std::vector<std::string> all = options_.problems;
  const std::set<std::string_view> named(options_.problems.begin(), options_.problems.end());
  for (std::string& problem : options_.from_database ? stored_problems() : std::vector<std::string>()) {
    if (!named.contains(problem)) all.push_back(std::move(problem));
  }
  const SweepTask model{.lane = device_runner_.lane(), .device = device_runner_.label()};
  std::vector<SweepTask> tasks;
  for (const bool is_cross_pass : {false, true}) {
    if (is_cross_pass && !options_.cross) continue;
    for (const std::string& problem :
         shard_of(is_cross_pass || options_.stale ? all : options_.problems, options_)) {
      SweepTask& task = tasks.emplace_back(model);
      task.problem = problem;
      task.is_cross_pass = is_cross_pass;
      // Fix the list now. Otherwise the first problem's winner would become the list for all the others.
      if (is_cross_pass || options_.space == Space::quick)
        task.quick_list = quick_list(parse_problem(problem));
      if (is_cross_pass) {
        if (const auto& untimed = untimed_entries(parse_problem(problem)))
          task.quick_list.insert(task.quick_list.begin(), untimed->begin(), untimed->end());
      }
      if (options_.is_weighted()) task.outcome.baseline = baseline(problem);
    }
  }
  return tasks;
}

Job Planner::job(const SweepTask& task, std::vector<std::string> space) {
  Job job{.problem = parse_problem(task.problem),
          .kernels = info_.kernels,
          .space = std::move(space),
          .is_cross_pass = task.is_cross_pass};
  const Op op = op_of(job.problem);
  job.stored = store_.results(info_.setup(op), job.problem);
  if (task.outcome.baseline) {
    job.served =
        task.outcome.baseline->perfconfig.empty() ? job.space.front() : task.outcome.baseline->perfconfig;
    // The built-in kernels are served by rule, even from outside the space. Such a config races too, or a
    // slower winner could replace it.
    if (info_.kernels == kBuiltinKernels && std::ranges::count(job.space, job.served) == 0)
      job.space.push_back(job.served);
  }
  job.witnesses = [this, problem = job.problem] { return witnesses(problem); };
  job.suggested = settled_list(task.quick_list, job.problem);
  job.has_list = !task.quick_list.empty();
  if (task.is_cross_pass) {
    if (options_.space != Space::quick || !untimed_entries(job.problem)) job.leaders = leaders(job.problem);
  } else {
    if (const auto twin = merge_twin(job.problem); twin && options_.merge)
      job.twin = store_.results(info_.setup(op), *twin);
    if (options_.stale) recall_earlier_builds(job);
    suggest_ranked(job);
  }
  widen_space(job);
  return job;
}

std::vector<std::string> Planner::settled_list(const std::vector<std::string>& list,
                                               const Problem& problem) const {
  const auto target = builtin_target(info_.kernels, info_.device);
  if (!target) return list;
  std::vector<std::string> configs;
  for (const std::string& entry : list) {
    std::string config = settled_perfconfig(*target, problem, entry);
    if (std::ranges::count(configs, config) == 0) configs.push_back(std::move(config));
  }
  return configs;
}

void Planner::suggest_ranked(Job& job) {
  const size_t count = std::max(options_.ranked, options_.space == Space::smart ? kSuggestions : 0);
  if (count == 0) return;
  Query within_space = query(op_of(job.problem));
  if (info_.kernels != kBuiltinKernels) within_space.candidates = job.space;
  const auto ranked = selector_.ranked(&store_, within_space, job.problem, count);
  if (ranked && (ranked->from.match != Match::by_default || options_.ranked > 0))
    job.suggested.insert(job.suggested.begin(), ranked->perfconfigs.begin(), ranked->perfconfigs.end());
}

// A built-in space holds only what suits its problem best, but any config that applies may be served. So the
// suggested ones are timed too, and those that have a time stay.
void Planner::widen_space(Job& job) const {
  const auto target = builtin_target(info_.kernels, info_.device);
  if (!target) return;
  std::vector<std::string> wanted = job.suggested;
  for (const ConfigResult& result : job.stored.configs) {
    if (result.status == Status::ok) wanted.push_back(result.perfconfig);
  }
  for (const ProblemResults* results : {&job.twin, &job.earlier}) {
    if (results->published) wanted.push_back(results->configs.front().perfconfig);
  }
  std::unordered_set<std::string> seen(job.space.begin(), job.space.end());
  for (std::string& config : wanted) {
    if (seen.insert(config).second && runs_problem(*target, job.problem, config))
      job.space.push_back(std::move(config));
  }
}

// Fixed before the sweep begins, as its first winners change the predictions for the other problems.
Baseline Planner::baseline(const std::string& text) {
  const Problem problem = parse_problem(text);
  const std::optional<Answer> answer = selector_.best(&store_, query(op_of(problem)), problem);
  return {options_.weight_of(text), answer ? answer->perfconfig : ""};
}

// It names no build, as an earlier one's winners are good guesses too. But different kernels may share a
// name, so a named operation's own build must come first, even if it is not the newest.
Query Planner::query(const Op& op) const {
  return {.kernels = info_.kernels,
          .device = info_.device,
          .build = is_named(op) ? info_.of(op).build : "",
          .merge = options_.merge};
}

// The newest first.
std::vector<Series> Planner::other_builds(Op op) {
  const auto catalog = store_.catalog();
  const History* history = catalog->find(info_.kernels, op, info_.device);
  std::vector<Series> series;
  if (history == nullptr) return series;
  for (const Build& build : history->builds) {
    if (build.name.empty() || build.name == info_.of(op).build) continue;
    series.insert(series.end(), build.series.begin(), build.series.end());
  }
  return series;
}

void Planner::recall_earlier_builds(Job& job) {
  for (const Series& series : other_builds(op_of(job.problem))) {
    ProblemResults results = store_.results(series, job.problem);
    if (!results.published) continue;
    const bool was_searched = results.configs.size() > kEarlierLeaders;
    job.searched_nanoseconds = results.configs.front().nanoseconds;
    if (!job.earlier.published) job.earlier = std::move(results);
    if (was_searched) return;
  }
}

// This build's winners, or else an earlier one's.
std::vector<WatchedRunner::Case> Planner::witnesses(const Problem& left_out) {
  const Op op = op_of(left_out);
  std::vector<Series> all = other_builds(op);
  const auto catalog = store_.catalog();
  if (const Series* own = catalog->find(info_.setup(op), op, OriginKind::sweep))
    all.insert(all.begin(), *own);
  const std::string left_out_text = to_string(on_arch(left_out, info_.device.arch));
  std::vector<WatchedRunner::Case> found;
  for (const Series& series : all) {
    std::vector<Winner>& winners = fastest_winners_[series.id];
    if (winners.size() <= kWitnesses) {
      winners = store_.winners(series);
      std::ranges::stable_sort(winners, {}, &Winner::nanoseconds);
      winners.resize(std::min(winners.size(), kWitnesses + 1));
      winners.shrink_to_fit();
    }
    for (const Winner& winner : winners) {
      if (winner.problem != left_out_text && found.size() < kWitnesses)
        found.emplace_back(winner.problem, winner.perfconfig);
    }
    if (!found.empty()) break;
  }
  return found;
}

// With --stale, the problems that only other builds have a winner for. Otherwise, those that this build has.
std::vector<std::string> Planner::stored_problems() {
  std::set<std::string> current;
  std::set<std::string> stale;
  const auto catalog = store_.catalog();
  for (const History& history : catalog->histories) {
    if (history.kernels != info_.kernels || history.device != info_.device || !info_.may_have(history.op))
      continue;
    if (const Series* series = catalog->find(info_.setup(history.op), history.op, OriginKind::sweep)) {
      for (const Winner& winner : store_.winners(*series)) current.insert(winner.problem);
    }
    for (const Series& series : options_.stale ? other_builds(history.op) : std::vector<Series>()) {
      for (const Winner& winner : store_.winners(series)) {
        // With shards, keep finished problems too, so that the partition does not depend on other shards'
        // progress.
        if (options_.shard_count > 1 || !current.contains(winner.problem)) stale.insert(winner.problem);
      }
    }
  }
  const std::set<std::string>& chosen = options_.stale ? stale : current;
  return {chosen.begin(), chosen.end()};
}

const std::vector<std::string>& Planner::quick_list(const Problem& problem) {
  const auto [entry, is_new] = quick_lists_.try_emplace({op_of(problem), input_type(problem)});
  if (is_new) {
    const auto list =
        selector_.quick_tune(&store_, query(op_of(problem)), op_of(problem), input_type(problem));
    if (list && list->from.match < Match::fallback) entry->second = list->perfconfigs;
  }
  return entry->second;
}

const std::optional<std::vector<std::string>>& Planner::untimed_entries(const Problem& problem) {
  const Op op = op_of(problem);
  const auto [entry, is_new] = untimed_entries_.try_emplace({op, input_type(problem)});
  const auto catalog = store_.catalog();
  const Series* series = catalog->find(info_.setup(op), op, OriginKind::sweep);
  if (is_new && series != nullptr)
    entry->second = selector_.untimed_entries(store_, *series, input_type(problem), options_.merge);
  return entry->second;
}

// The best configs of every problem of this operation and type, those that lead most often first.
const std::vector<std::string>& Planner::leaders(const Problem& problem) {
  const Op op = op_of(problem);
  const auto [entry, is_new] = leaders_.try_emplace({op, input_type(problem)});
  const auto catalog = store_.catalog();
  const Series* series = catalog->find(info_.setup(op), op, OriginKind::sweep);
  if (!is_new || series == nullptr) return entry->second;

  std::set<DataType> types{on_arch(input_type(problem), info_.device.arch)};
  if (const auto twin = merge_twin(problem); twin && options_.merge) {
    types.insert(on_arch(input_type(*twin), info_.device.arch));
  }
  std::map<std::string, size_t> leads;
  for (const DataType type : types) {
    store_.for_each_problem(*series, type, [&](const Problem&, const ProblemResults& results) {
      for (size_t place = 0; place < std::min(kLeadersPerProblem, results.configs.size()); ++place) {
        const ConfigResult& result = results.configs[place];
        if (results.published && result.status == Status::ok)
          leads[result.perfconfig] += kLeadersPerProblem - place;
      }
    });
  }
  for (const auto& [config, count] : leads) entry->second.push_back(config);
  std::ranges::stable_sort(entry->second, std::greater(),
                           [&](const std::string& config) { return leads[config]; });
  return entry->second;
}

}  // namespace tiletune::sweep
