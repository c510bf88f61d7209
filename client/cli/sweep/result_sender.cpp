#include "client/cli/sweep/result_sender.hpp"

#include "base/files.hpp"
#include "db/store/merge.hpp"
#include "db/store/migrate.hpp"

namespace tiletune::sweep {

ResultSender::Counts ResultSender::count(Store& store) const {
  Counts counts;
  const auto catalog = store.catalog();
  for (const History& history : catalog->histories) {
    for (const Build& build : history.builds) {
      for (const Series& series : build.series) {
        if (series.kind != OriginKind::sweep) continue;
        store.for_each_measurement(series, [&](const Origin& origin, const Measurement& measurement) {
          if (origin.source == sweep_) ++counts[{series.id, measurement.problem}];
        });
      }
    }
  }
  return counts;
}

void ResultSender::send(Store& store, const std::function<void(const std::filesystem::path&)>& upload,
                        const std::set<Problem>& also) {
  Counts counts = count(store);
  // A problem goes whole, with its earlier rows: a retest counts only beside the failure that it overrules.
  const auto is_due = [&](const Series& series, const Problem& problem) {
    const auto now = counts.find({series.id, problem});
    return also.contains(problem) || (now != counts.end() && now->second != sent_[now->first]);
  };
  const TemporaryFolder folder(std::filesystem::temp_directory_path() / "tiletune-results");
  {
    Store part(folder / "part.db");
    copy_part(store, part,
              {[](const Series& series) { return series.kind == OriginKind::sweep; }, is_due,
               [&](const Origin& origin) { return origin.source == sweep_; }});
    downgrade(part.connection(), schema_);
  }
  upload(folder / "part.db");
  sent_ = std::move(counts);
}

}  // namespace tiletune::sweep
