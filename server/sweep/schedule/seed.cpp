#include "server/sweep/schedule/seed.hpp"

#include <set>

#include "db/store/measurement_writer.hpp"

namespace tiletune::sweep {
namespace {

constexpr size_t kBuilds = 2;

std::set<Problem> problems_on(const std::string& arch, const SweepOptions& options) {
  std::set<Problem> problems;
  for (const std::string& text : options.problems) {
    const Problem problem = on_arch(parse_problem(text), arch);
    problems.insert(problem);
    if (const auto twin = merge_twin(problem)) problems.insert(*twin);
  }
  return problems;
}

void copy_history(Store& from, const History& history, const SweepOptions& options, Store& to) {
  const std::set<Problem> wanted = problems_on(history.device.arch, options);
  // Copy the oldest build first, since the order in which builds are first seen decides which is stale.
  for (size_t age = std::min(kBuilds, history.builds.size()); age-- > 0;) {
    for (const Series& series : history.builds[age].series) {
      if (series.kind != OriginKind::sweep) continue;
      MeasurementWriter writer(to);
      from.for_each_measurement(series, [&](const Origin& origin, const Measurement& row) {
        if (options.from_database || wanted.contains(row.problem)) writer.add(series.setup, origin, row);
      });
      writer.commit();
    }
  }
}

}  // namespace

void write_seed(Store& store, const SweepOptions& options, const std::filesystem::path& path) {
  // The path may be on a network file system, where SQLite cannot keep a write-ahead log.
  const std::filesystem::path draft = store.connection().path().string() + "-seed-" + new_source_id();
  {
    Store seed(draft);
    const auto catalog = store.catalog();
    for (const History& history : catalog->histories) copy_history(store, history, options, seed);
    seed.connection().copy_to(path);
  }
  for (const char* suffix : {"", "-wal", "-shm"}) std::filesystem::remove(draft.string() + suffix);
}

}  // namespace tiletune::sweep
