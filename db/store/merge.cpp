#include "db/store/merge.hpp"

#include <fmt/format.h>

#include <map>
#include <set>

#include "db/store/build_order.hpp"
#include "db/store/rows.hpp"

namespace tiletune {
namespace {

struct OtherOrigins {
  std::map<Origin, Arrival> arrivals;
  std::map<int64_t, Origin> by_id;
};

OtherOrigins read_origins(sql::Connection& db) {
  OtherOrigins origins;
  auto row = db.query(
      "SELECT kind, source, host, gpu_uuid, target_name, first_seen, epoch, description, id FROM origins");
  while (row.next()) {
    const Origin origin{static_cast<OriginKind>(row.integer(0)), row.text(1), row.text(2), row.text(3),
                        row.text(4)};
    origins.arrivals[origin] = {
        .origin_seen = row.integer(5), .epoch = row.integer(6), .description = row.text(7)};
    origins.by_id[row.integer(8)] = origin;
  }
  return origins;
}

// A hash of the origins, so that a copy of a database has the same ID.
std::string import_id_of(const OtherOrigins& origins) {
  rows::LineHash hash;
  for (const auto& [origin, arrival] : origins.arrivals) {
    for (const std::string* line : {&origin.source, &origin.host, &origin.gpu_uuid}) hash.add(*line);
  }
  return fmt::format("d{:011x}", hash.value >> 20);
}

int64_t merge_retractions(sql::Connection& into, sql::Connection& from) {
  int64_t added = 0;
  for (auto row = from.query("SELECT source, host, until FROM retractions"); row.next();) {
    const auto nullable = [&](int column) {
      return row.is_null(column) ? std::nullopt : std::optional(row.text(column));
    };
    added += into.run(R"(INSERT INTO retractions SELECT ?1, ?2, ?3
                         WHERE NOT EXISTS (SELECT 1 FROM retractions WHERE (source, host, until) IS (?1, ?2, ?3)))",
                      nullable(0), nullable(1), row.integer(2));
  }
  return added > 0 ? rows::apply_retractions(into) : 0;
}

// Copies the rows of problems that this release cannot parse. MeasurementWriter could not create them, since
// it cannot tell their type.
void copy_unknown_problems(sql::Connection& into, sql::Connection& from) {
  for (auto row = from.query("SELECT text, op, type FROM problems"); row.next();) {
    if (stored_problem(row.view(0), stored_op(row.view(1)))) continue;
    into.run("INSERT OR IGNORE INTO problems (text, op, type) VALUES (?, ?, ?)", row.text(0), row.text(1),
             row.text(2));
  }
}

class Merger {
 public:
  Merger(Store& store, Store& other, MergeFilter filter)
      : into_(store.connection()),
        other_(other),
        from_(other.connection()),
        one_state_(from_),
        filter_(std::move(filter)),
        origins_(read_origins(from_)),
        writer_(store) {}

  MergeResult run() {
    const std::string import_id = import_id_of(origins_);
    for (auto& [origin, arrival] : origins_.arrivals) arrival.import_id = import_id;
    const int64_t retracted = merge_retractions(into_, from_);
    copy_unknown_problems(into_, from_);
    rows::merge_build_order(into_, from_);
    const auto catalog = other_.catalog();
    for (const History* history : catalog->all_histories()) {
      for (const Build& build : history->builds) copy_build(*history, build);
    }
    copy_weights();
    return {import_id, writer_.commit(), retracted};
  }

 private:
  // A build whose rows were all retracted is left out, or it would make the other builds' results stale.
  void copy_build(const History& history, const Build& build) {
    bool is_present = build.series.empty();
    for (const Series& series : build.series) {
      if (!filter_.takes_series(series)) continue;
      copy_measurements(series);
      const auto own = rows::find_series(into_, series.setup, series.op, series.kind);
      if (!own) continue;
      is_present = true;
      copy_retests(series, *own);
      copy_spaces(series);
    }
    if (!is_present) return;
    const Setup setup{.kernels = history.kernels, .build = build.name, .device = history.device};
    rows::name_fields(into_, rows::restore_build(into_, setup, history.op), build.fields);
  }

  void copy_measurements(const Series& series) {
    const int64_t series_seen = *from_.integer("SELECT first_seen FROM series WHERE id = ?", series.id);
    for (auto& [origin, arrival] : origins_.arrivals) arrival.series_seen = series_seen;
    const auto copy = [&](const Origin& origin, const Measurement& measurement) {
      writer_.add(series.setup, origin, measurement, &origins_.arrivals.at(origin));
    };
    other_.for_each_measurement(series, copy, UnknownRows::included, [&](const Problem& problem) {
      return filter_.takes_problem(series, problem);
    });
  }

  // A retest is copied only if the failure and the run that passed are both here.
  void copy_retests(const Series& series, int64_t own_series) {
    auto row = from_.query(R"(
        SELECT p.text, c.text, origin, stamp, passed_by FROM retests r
        JOIN problems p ON p.id = r.problem JOIN perfconfigs c ON c.id = r.perfconfig WHERE series = ?)",
                           series.id);
    std::set<int64_t> problems;
    const auto own_origin = [&](int column) {
      return rows::find_origin(into_, origins_.by_id.at(row.integer(column)));
    };
    while (row.next()) {
      const auto problem = rows::find_problem(into_, row.view(0));
      const int64_t added =
          into_.run(R"(
          INSERT OR IGNORE INTO retests SELECT series, problem, perfconfig, bad.origin, bad.stamp, good.origin
          FROM measurements bad JOIN measurements good USING (series, problem, perfconfig)
          WHERE series = ? AND problem = ? AND perfconfig = (SELECT id FROM perfconfigs WHERE text = ?)
          AND bad.origin = ? AND bad.stamp = ? AND good.origin = ?)",
                    own_series, problem, row.view(1), own_origin(2), row.integer(3), own_origin(4));
      if (added > 0) problems.insert(*problem);
    }
    if (problems.empty()) return;
    for (const int64_t problem : problems) {
      rows::refresh_winner(into_, own_series, series.kind, problem);
      rows::note_change(into_, problem);
    }
    into_.run("UPDATE series SET answers_version = answers_version + 1 WHERE id = ?", own_series);
    into_.run("UPDATE catalog_version SET wrong_version = wrong_version + 1");
  }

  void copy_spaces(const Series& series) {
    auto row = from_.query(R"(
        SELECT space, text, origin, generation, flops, bytes FROM problem_spaces s JOIN problems p ON p.id = s.problem
        WHERE series = ? ORDER BY space)",
                           series.id);
    std::vector<std::string> perfconfigs;
    for (std::optional<int64_t> space; row.next(); space = row.integer(0)) {
      if (space != row.integer(0)) perfconfigs = rows::space_texts(from_, row.integer(0));
      const Origin& origin = origins_.by_id.at(row.integer(2));
      Arrival& arrival = origins_.arrivals.at(origin);
      arrival.space_generation = row.integer(3);
      const Problem problem =
          stored_problem(row.view(1), series.op).value_or(Problem::unknown(series.op, row.text(1)));
      if (!filter_.takes_problem(series, problem)) continue;
      writer_.add_space(series.setup, origin, problem, perfconfigs, {row.real(4), row.real(5)}, &arrival);
    }
  }

  void copy_weights() {
    auto row = from_.query(
        "SELECT text, op, origin, stamp, weight FROM weights JOIN problems ON id = problem ORDER BY problem");
    while (row.next()) {
      const Origin& origin = origins_.by_id.at(row.integer(2));
      if (!filter_.takes_all_weights(origin) && !rows::find_problem(into_, row.view(0))) continue;
      Arrival& arrival = origins_.arrivals.at(origin);
      arrival.weight_stamp = row.integer(3);
      const Op op = stored_op(row.view(1));
      writer_.set_weight(origin, stored_problem(row.view(0), op).value_or(Problem::unknown(op, row.text(0))),
                         row.real(4), &arrival);
    }
  }

  sql::Connection& into_;
  Store& other_;
  sql::Connection& from_;
  const sql::Snapshot one_state_;
  const MergeFilter filter_;
  OtherOrigins origins_;
  MeasurementWriter writer_;
};

}  // namespace

void copy_part(Store& from, Store& into, const MergeFilter& filter) {
  Merger(into, from, filter).run();
  // What is stored in the copy comes after the rows that were left out, too.
  into.connection().run("UPDATE latest_stamp SET stamp = max(stamp, ?)",
                        from.connection().integer("SELECT stamp FROM latest_stamp"));
}

MergeResult merge_database(Store& store, const std::filesystem::path& other) {
  const std::string other_prefix = other.string() + ": ";
  try {
    Store source(other, sql::Access::read_only);
    return Merger(store, source, {}).run();
  } catch (const StorageError& error) {
    if (std::string_view(error.what()).starts_with(other_prefix)) throw InputError(error.what());
    throw;
  }
}

}  // namespace tiletune
