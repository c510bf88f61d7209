#include "db/formats/exported_problem.hpp"

#include <algorithm>
#include <map>
#include <ranges>

#include "db/store/spellings.hpp"
#include "kernels/space/perfconfig.hpp"
#include "schemas/operation.hpp"

namespace tiletune {
namespace {

using Repeats = std::map<std::string, std::vector<Measurement>>;

std::string oldest_spelling(const std::vector<Measurement>& repeats) {
  const auto spelling = [](const Measurement& row) -> const std::string& {
    return row.perfconfig_spelling.empty() ? row.perfconfig : row.perfconfig_spelling;
  };
  return spelling(*std::ranges::min_element(repeats, is_older_spelling, spelling));
}

// Skips duplicates: importing a file again after it has grown stores its old rows twice.
void add_repeat(std::vector<Measurement>& repeats, const Measurement& row) {
  const auto is_same = [&](const Measurement& other) {
    return std::tie(other.stamp, other.nanoseconds, other.status, other.perfconfig_spelling) ==
           std::tie(row.stamp, row.nanoseconds, row.status, row.perfconfig_spelling);
  };
  if (std::ranges::none_of(repeats, is_same)) repeats.push_back(row);
}

void add_configs(ExportedProblem& exported, ProblemResults results, Repeats& repeats,
                 const ExportOptions& options, Omissions& omissions) {
  const Setup& setup = exported.series.setup;
  const ConfigContext context = context_of(setup.kernels, setup.device.arch, exported.problem);
  bool lost_winner = false;
  for (ConfigResult& result : results.configs) {
    std::vector<Measurement>& own = repeats.at(result.perfconfig);
    const std::string oldest = oldest_spelling(own);
    if (auto spelling = spelling_up_to(options.max_version.value_or(kNamedVersion), oldest, context)) {
      exported.configs.push_back({std::move(*spelling), std::move(result), std::move(own)});
    } else {
      omissions.perfconfigs.insert(oldest);
      lost_winner = lost_winner || exported.configs.empty();
    }
  }
  exported.has_winner =
      results.published && !exported.configs.empty() && exported.configs[0].result.status == Status::ok;
  if (results.published && lost_winner)
    ++(exported.has_winner ? omissions.problems_with_other_winner : omissions.problems_left_out);
}

}  // namespace

ExportRule::ExportRule(Store& store, const Series& series, const std::string& build)
    : query_{series.setup.kernels, series.setup.device, build},
      rule_(evidence_, &store, query_, series.op, DataType()),
      proposal_(rule_.exact_from(series)) {}

std::string ExportedProblem::fullest_target_name() const {
  std::string fullest = series.setup.device.arch;
  for (const auto& [name, spelling] : names) {
    if (name.size() > fullest.size() && bare_arch(name) == series.setup.device.arch) fullest = name;
  }
  return fullest;
}

void for_each_exported_problem(Store& store, const std::vector<Series>& series, const ExportOptions& options,
                               Omissions& omissions,
                               const std::function<void(const ExportedProblem&)>& visit) {
  std::map<std::string, const Series*> answering;
  for (const Series& each : series) {
    for (Winner& winner : store.winners(each)) answering.emplace(std::move(winner.problem), &each);
  }
  std::set<const Series*> needed{&series.front()};
  for (const auto& [problem, each] : answering) needed.insert(each);
  for (const Series& each : std::views::reverse(series)) {
    if (!needed.contains(&each)) continue;
    ExportRule rule(store, each, options.filter.build);
    std::optional<ExportedProblem> current;
    Repeats repeats;
    const auto finish = [&] {
      if (!current || (options.without_variants && plain_form_of(current->problem))) return;
      const auto answer = answering.find(to_string(current->problem));
      if (&each != &series.front() && (answer == answering.end() || answer->second != &each)) return;
      ProblemResults results = store.results(each, current->problem);
      rule.ask_about(current->problem);
      std::erase_if(results.configs, [&](const ConfigResult& result) {
        return result.status == Status::ok && !rule.allows(result.perfconfig);
      });
      add_configs(*current, std::move(results), repeats, options, omissions);
      visit(*current);
    };
    store.for_each_measurement(each, [&](const Origin& origin, const Measurement& measurement) {
      if (!current || current->problem != measurement.problem) {
        finish();
        current.emplace(ExportedProblem{.series = each, .problem = measurement.problem});
        repeats.clear();
      }
      current->names.emplace(origin.target_name, measurement.problem_spelling);
      add_repeat(repeats[measurement.perfconfig], measurement);
    });
    finish();
  }
}

Omissions for_each_exported_problem(Store& store, const ExportOptions& options,
                                    const std::function<void(const ExportedProblem&)>& visit) {
  Omissions omissions;
  for (const auto& series : find_series(store, options.filter))
    for_each_exported_problem(store, series, options, omissions, visit);
  return omissions;
}

}  // namespace tiletune
