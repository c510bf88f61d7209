#include "db/formats/export.hpp"

#include <algorithm>
#include <tuple>

#include "db/formats/dataset.hpp"
#include "db/formats/migraphx/problem_cache.hpp"
#include "db/formats/rocmlir/problem_key.hpp"
#include "db/formats/rocmlir/table_writer.hpp"
#include "db/formats/snapshot/snapshot.hpp"
#include "db/store/foreign_entries.hpp"
#include "db/store/source_list.hpp"

namespace tiletune {
namespace {

bool fits(const History& history, const SeriesFilter& filter) {
  DeviceKey wanted = filter.device;
  if (wanted.arch.empty()) wanted.arch = history.device.arch;
  return history.kernels == filter.kernels && history.op == filter.op.value_or(history.op) &&
         tiletune::fits(wanted, history.device);
}

std::vector<Series> series_of(const History& history, const std::string& build_name) {
  std::vector<Series> series;
  for (const Source& source : sources_of(history, build_name)) {
    if (build_name.empty() || source.series->setup.build == build_name) series.push_back(*source.series);
  }
  return series;
}

void write_snapshot(Store& store, std::span<const Series> series, const TextSink& sink) {
  std::set<Problem> answered;
  for (const Series& each : series) {
    Dataset dataset = load_dataset(store, each);
    std::erase_if(dataset.problems,
                  [&](const MeasuredProblem& measured) { return answered.contains(measured.problem); });
    for (const MeasuredProblem& measured : dataset.problems) {
      if (measured.has_winner) answered.insert(measured.problem);
    }
    if (!dataset.problems.empty()) sink(snapshot_text(dataset));
  }
}

// Where several devices give one key, a sweep's winner counts, and then the first.
struct Solutions {
  std::map<std::string, std::string> swept;
  std::map<std::string, std::string> imported;
};

// Every key that was imported for the problem, as MIGraphX matches them exactly; else those that it would
// write.
void add_solutions(const ExportedProblem& exported, const ExportOptions& options, Solutions& solutions) {
  if (!exported.has_winner) return;
  const DeviceKey& device = exported.series.setup.device;
  std::vector<std::string> keys;
  for (const auto& [name, spelling] : exported.names) {
    if (split_problem_key(spelling)) keys.push_back(spelling);
  }
  if (canonical_arch(options.target_name) == device.arch) {
    keys.push_back(compiler_key(options.target_name, device, exported.problem));
  }
  if (keys.empty()) keys.push_back(compiler_key(exported.fullest_target_name(), device, exported.problem));
  auto& of_kind = exported.series.kind == OriginKind::sweep ? solutions.swept : solutions.imported;
  for (const std::string& key : keys) of_kind.emplace(key, exported.configs.front().spelling);
}

}  // namespace

std::vector<std::vector<Series>> find_series(Store& store, const SeriesFilter& filter) {
  std::vector<std::vector<Series>> found;
  const auto catalog = store.catalog();
  for (const History& history : catalog->histories) {
    if (!fits(history, filter)) continue;
    if (auto series = series_of(history, filter.build); !series.empty()) found.push_back(std::move(series));
  }
  std::ranges::sort(found, {}, [](const std::vector<Series>& series) {
    return std::tie(series[0].op, series[0].setup.device);
  });
  return found;
}

Omissions export_results(Store& store, ResultFormat format, const ExportOptions& options,
                         const TextSink& sink) {
  const sql::Snapshot one_state(store.connection());
  const auto histories = find_series(store, options.filter);
  Omissions omissions;
  if (format == ResultFormat::snapshot) {
    sink(snapshot_header());
    for (const auto& series : histories)
      write_snapshot(store, std::span(series).first(options.with_earlier_builds ? series.size() : 1), sink);
    return omissions;
  }
  TableWriter writer(sink);
  if (format == ResultFormat::debug) {
    for (const auto& series : histories) {
      for (const Winner& winner : store.winners(series.front())) writer.expect(parse_problem(winner.problem));
    }
  }
  Solutions solutions;
  for (const auto& series : histories) {
    for_each_exported_problem(store, series, options, omissions, [&](const ExportedProblem& exported) {
      if (format == ResultFormat::winners) writer.write_winner(exported);
      if (format == ResultFormat::debug) writer.write_measurements(exported);
      if (format == ResultFormat::migraphx) add_solutions(exported, options, solutions);
    });
  }
  if (format == ResultFormat::migraphx) {
    solutions.swept.merge(solutions.imported);
    sink(migraphx_cache_text(solutions.swept, foreign_entries(store, options.filter.device.arch)));
  }
  return omissions;
}

}  // namespace tiletune
