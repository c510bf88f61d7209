#include "server/sweep/schedule/seed.hpp"

#include <algorithm>
#include <map>
#include <set>

#include "base/files.hpp"
#include "db/select/learned/ranker.hpp"
#include "db/store/merge.hpp"
#include "db/store/migrate.hpp"
#include "db/store/ranker_store.hpp"
#include "db/store/replacements.hpp"
#include "schemas/similarity.hpp"

namespace tiletune::sweep {
namespace {

constexpr size_t kSeededBuilds = 2;
// For each input type, these bound how many other problems a seed holds.
constexpr size_t kSpreadProblems = 128;
constexpr size_t kProblemsWithNeighbours = 64;
constexpr size_t kSeededNeighbours = 4;

using ProblemsByType = std::map<DataType, std::vector<Problem>>;

// At most `count` items, evenly spaced.
template <class T>
std::vector<const T*> spread_over(const std::vector<T>& items, size_t count) {
  count = std::min(count, items.size());
  std::vector<const T*> chosen;
  chosen.reserve(count);
  for (size_t index = 0; index < count; ++index) chosen.push_back(&items[index * items.size() / count]);
  return chosen;
}

ProblemsByType own_problems(const History& history, const SweepOptions& options) {
  ProblemsByType problems;
  // A cross pass takes its configs from the other shards' problems too.
  const bool needs_all = options.cross || options.from_database;
  for (const std::string& text : needs_all ? options.problems : shard_of(options.problems, options)) {
    const Problem problem = on_arch(parse_problem(text), history.device.arch);
    if (op_of(problem) != history.op) continue;
    problems[input_type(problem)].push_back(problem);
    if (const auto twin = merge_twin(problem)) problems[input_type(*twin)].push_back(*twin);
  }
  return problems;
}

// Near problems give the first guesses, and a spread of all gives the quick-tune list.
void add_other_problems(const std::vector<Winner>& winners, const std::vector<Problem>& own,
                        std::set<Problem>& wanted) {
  for (const Winner* winner : spread_over(winners, kSpreadProblems)) wanted.insert(winner->parsed_problem);
  if (winners.size() <= kSpreadProblems) return;
  std::vector<Coordinates> places;
  places.reserve(winners.size());
  for (const Winner& winner : winners) places.push_back(coordinates_of(winner.parsed_problem));
  std::vector<std::pair<double, size_t>> nearest(winners.size());
  for (const Problem* problem : spread_over(own, kProblemsWithNeighbours)) {
    const DistanceFrom distance(*problem);
    for (size_t index = 0; index < places.size(); ++index)
      nearest[index] = {distance.to(places[index]), index};
    std::ranges::partial_sort(nearest, nearest.begin() + kSeededNeighbours);
    for (size_t place = 0; place < kSeededNeighbours; ++place)
      wanted.insert(winners[nearest[place].second].parsed_problem);
  }
}

std::vector<Series> seeded_series(const History& history, const SweepOptions& options,
                                  const std::vector<RemoteDevice>& devices) {
  bool is_for_them = devices.empty() && (options.kernels.empty() || options.kernels == history.kernels) &&
                     (options.arch.empty() || options.arch == history.device.arch);
  std::set<std::string> builds{""};
  for (const RemoteDevice& device : devices) {
    if (device.kernels != history.kernels || device.key.arch != history.device.arch) continue;
    is_for_them = true;
    builds.insert(device.builds.begin(), device.builds.end());
  }
  std::vector<Series> series;
  for (size_t age = 0; is_for_them && age < history.builds.size(); ++age) {
    const Build& build = history.builds[age];
    if (age < kSeededBuilds || builds.contains(build.name))
      series.insert(series.end(), build.series.begin(), build.series.end());
  }
  return series;
}

void copy_rankers(Store& store, const Series& series, Store& seed) {
  const auto catalog = seed.catalog();
  const Series* copy = catalog->find(series.setup, series.op, series.kind);
  const auto trained = trained_size(store, series, kRankerFormat, kWideRankerFormat);
  if (copy == nullptr || !trained) return;
  std::map<std::string, std::string> texts;
  for (const StoredRanker& ranker : stored_rankers(store, series))
    texts[ranker.types] = ranker_text(store, ranker.id).value();
  // A ranker's list counts only while the series has the size and the weights that it was trained on.
  const bool is_current =
      trained == store.size_of(series).measurements && !is_reweighted_since_training(store, series);
  replace_rankers(seed, *copy, is_current ? seed.size_of(*copy) : SeriesSize(), kWideRankerFormat, texts);
}

}  // namespace

void write_seed(Store& store, const SweepOptions& options, const std::vector<RemoteDevice>& devices,
                int64_t schema, const std::filesystem::path& path) {
  const sql::Snapshot one_state(store.connection());
  const auto catalog = store.catalog();
  std::vector<Series> all_series;
  std::map<int64_t, std::set<Problem>> wanted;  // By the series' ID.
  for (const History& history : catalog->histories) {
    const std::vector<Series> chosen = seeded_series(history, options, devices);
    const ProblemsByType own = chosen.empty() ? ProblemsByType() : own_problems(history, options);
    for (const Series& series : chosen) {
      all_series.push_back(series);
      std::set<Problem>& problems = wanted[series.id];
      for (const auto& [type, of_type] : own) {
        problems.insert(of_type.begin(), of_type.end());
        add_other_problems(store.winners(series, type), of_type, problems);
      }
    }
  }

  // The path may be on a network file system, where SQLite cannot keep a write-ahead log.
  const TemporaryFolder folder(std::filesystem::temp_directory_path() / "tiletune-seed");
  Store seed(folder / "seed.db");
  copy_part(store, seed,
            {[&](const Series& series) { return wanted.contains(series.id); },
             [&](const Series& series, const Problem& problem) {
               return options.from_database || wanted.at(series.id).contains(problem);
             },
             [](const Origin&) { return false; }});
  copy_replacements(store, seed);
  for (const Series& series : all_series) copy_rankers(store, series, seed);
  downgrade(seed.connection(), schema);
  seed.connection().copy_to(path);
}

}  // namespace tiletune::sweep
