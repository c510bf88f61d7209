#include "db/select/wrong_configs.hpp"

#include <algorithm>

#include "db/store/correctness.hpp"

namespace tiletune {
namespace {

// Whether a correct result in `later`, which queries consult first, overrules a wrong one in `earlier`.
bool supersedes(const Series& later, const Series& earlier) {
  if (later.kind == OriginKind::sweep && earlier.kind == OriginKind::import) return true;
  return !later.setup.build.empty() && later.setup.build != earlier.setup.build;
}

}  // namespace

std::vector<std::string> wrong_configs_on(Store& store, std::span<const Series* const> series,
                                          const std::string& problem) {
  std::map<std::string, std::set<int64_t>> wrong_in;
  for (WrongResult& wrong : wrong_results(store, problem))
    wrong_in[std::move(wrong.perfconfig)].insert(wrong.series);
  std::vector<std::string> standing;
  for (const auto& wrong : wrong_in) {
    std::vector<const Series*> correct;
    for (size_t index = 0, checked = 0; index < series.size(); ++index) {
      if (!wrong.second.contains(series[index]->id)) continue;
      const auto overrules = [&](const Series* later) { return supersedes(*later, *series[index]); };
      for (; checked < index && std::ranges::none_of(correct, overrules); ++checked) {
        if (ran_correctly(store, *series[checked], problem, wrong.first)) correct.push_back(series[checked]);
      }
      if (std::ranges::any_of(correct, overrules)) continue;
      standing.push_back(wrong.first);
      break;
    }
  }
  return standing;
}

WrongConfigs::WrongConfigs(Store& store, const Scope& scope) {
  own_series_.reserve(scope.series.size());
  std::set<std::string> problems;
  for (const Series* series : scope.series) {
    series_.push_back(&own_series_.emplace_back(*series));
    for (std::string& problem : problems_with_wrong_results(store, *series))
      problems.insert(std::move(problem));
  }
  for (const std::string& problem : problems) read(store, problem);
}

void WrongConfigs::update(Store& store, const Additions& additions) {
  for (const ChangedProblem& changed : additions.problems) read(store, changed.text);
}

void WrongConfigs::read(Store& store, const std::string& problem) {
  if (const auto before = by_problem_.extract(problem)) {
    for (const Counts::iterator& count : before.mapped()) {
      if (--count->second == 0) problem_counts_.erase(count);
    }
  }
  for (std::string& perfconfig : wrong_configs_on(store, series_, problem))
    ++by_problem_[problem].emplace_back(problem_counts_.try_emplace(std::move(perfconfig)).first)->second;
}

std::shared_ptr<const void> WrongConfigs::make_view() {
  const auto view = std::make_shared<View>();
  for (const auto& [perfconfig, count] : problem_counts_) view->insert(view->end(), perfconfig);
  return view;
}

size_t WrongConfigs::rough_bytes() const {
  constexpr size_t kEntryBytes = 256;
  return kEntryBytes * (by_problem_.size() + problem_counts_.size() + series_.size());
}

}  // namespace tiletune
