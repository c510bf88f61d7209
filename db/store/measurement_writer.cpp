#include "db/store/measurement_writer.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <map>
#include <set>
#include <tuple>
#include <unordered_map>

#include "db/store/build_order.hpp"
#include "db/store/rows.hpp"
#include "db/store/weights.hpp"
#include "kernels/space/perfconfig.hpp"

namespace tiletune {
namespace {

// SQLite stores NaN as NULL.
double finite_or_null(std::optional<double> value) {
  constexpr double kNull = std::numeric_limits<double>::quiet_NaN();
  return std::isfinite(value.value_or(kNull)) ? value.value_or(kNull) : kNull;
}

class TextTable {
 public:
  TextTable(sql::Connection& db, const std::string& table)
      : db_(db),
        find_("SELECT id FROM " + table + " WHERE text = ?"),
        insert_("INSERT INTO " + table + " (text) VALUES (?)") {}

  std::optional<int64_t> intern(const std::string& text) {
    constexpr size_t kMostCached = 200'000;
    if (text.empty()) return std::nullopt;
    if (const auto found = ids_.find(text); found != ids_.end()) return found->second;
    if (ids_.size() == kMostCached) ids_.clear();
    if (const auto id = db_.integer(find_, text)) return ids_[text] = *id;
    db_.run(insert_, text);
    return ids_[text] = db_.last_insert_id();
  }

 private:
  sql::Connection& db_;
  std::string find_;
  std::string insert_;
  std::unordered_map<std::string, int64_t> ids_;
};

}  // namespace

class MeasurementWriter::State {
 public:
  explicit State(sql::Connection& db)
      : db_(db), transaction_(db), perfconfigs_(db, "perfconfigs"), texts_(db, "texts") {}

  void add(const Setup& setup, const Origin& origin, const Measurement& row, const Arrival* arrival) {
    if (row.perfconfig.empty()) throw InputError("a measurement has no perfconfig");
    const bool is_timed = finite_or_null(row.nanoseconds) > 0;
    if (row.status == Status::ok && !is_timed && (row.nanoseconds || row.role != Role::winner)) {
      ++counts_.without_time;
      return;
    }
    Place& place = place_of(setup, op_of(row.problem), origin, arrival);
    if (place.is_retracted) {
      ++counts_.forgotten;
      return;
    }
    const int64_t problem = problem_id(row.problem, setup.device.arch);
    const bool is_swept_here = origin.kind == OriginKind::sweep && arrival == nullptr;
    const int64_t stamp = is_swept_here && row.stamp == 0 ? next_stamp() : row.stamp;
    if (origin.kind == OriginKind::sweep) note_stamp(stamp);
    const int64_t perfconfig = *perfconfigs_.intern(row.perfconfig);
    const auto spelling = keeps_spelling(row.perfconfig_spelling, setup.kernels)
                              ? texts_.intern(row.perfconfig_spelling)
                              : std::nullopt;
    const int64_t added = db_.run(
        "INSERT OR IGNORE INTO measurements VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)", place.series,
        problem, perfconfig, place.origin, stamp, row.status, row.role, row.samples,
        finite_or_null(is_timed ? row.nanoseconds : std::nullopt), finite_or_null(row.spread),
        finite_or_null(row.error), texts_.intern(row.reason), texts_.intern(row.problem_spelling), spelling);
    ++(added > 0 ? counts_.added : counts_.known);
    place.added += added;
    if (added == 0) return;
    if (row.nanoseconds_under_load || row.replaces_earlier_times) {
      db_.run("REPLACE INTO race_notes VALUES (?, ?, ?, ?, ?, ?, ?)", place.series, problem, perfconfig,
              place.origin, stamp, finite_or_null(row.nanoseconds_under_load), row.replaces_earlier_times);
    }
    if (is_swept_here && row.status == Status::ok) pass_retest(place, problem, perfconfig);
    if (is_swept_here && row.role == Role::winner) rows::uphold_verdict(db_, place.series, problem, stamp);
    if (spelling && spelled_.emplace(place.series, perfconfig, *spelling).second) {
      db_.run("INSERT OR IGNORE INTO spellings VALUES (?, ?, ?)", place.series, perfconfig, spelling);
    }
    touched_[{place.series, origin.kind, problem}] |=
        origin.kind == OriginKind::import || row.role == Role::winner;
  }

  void add_space(const Setup& setup, const Origin& origin, const Problem& problem,
                 std::vector<std::string> perfconfigs, const StatedWork& work, const Arrival* arrival) {
    if (setup.kernels == kBuiltinKernels) return;
    const auto series = rows::find_series(db_, setup, op_of(problem), origin.kind);
    const auto id = rows::find_problem(db_, to_string(on_arch(problem, setup.device.arch)));
    if (!db_.integer("SELECT 1 FROM measurements WHERE series = ? AND problem = ?", series, id)) return;
    const int64_t space = rows::intern_space(db_, std::move(perfconfigs));
    // A sweep that measured nothing and found nothing new leaves no trace.
    if (arrival == nullptr && rows::current_spaces(db_, *series, *id) == std::vector{space} &&
        rows::current_work(db_, *series, *id) == work &&
        !db_.integer("SELECT 1 FROM measurements WHERE series = ? AND problem = ? AND origin = ?", series, id,
                     rows::find_origin(db_, origin))) {
      return;
    }
    const Place& place = place_of(setup, op_of(problem), origin, arrival);
    if (place.is_retracted) return;
    const int64_t added = db_.run(
        R"(INSERT INTO problem_spaces VALUES (?1, ?2, ?3, coalesce(
             ?4, (SELECT max(generation) + 1 FROM problem_spaces WHERE series = ?1 AND problem = ?2), 1), ?5, ?6, ?7)
           ON CONFLICT DO UPDATE SET generation = excluded.generation, space = excluded.space,
             flops = excluded.flops, bytes = excluded.bytes
           WHERE excluded.generation > generation)",
        series, id, place.origin,
        arrival != nullptr ? std::optional(arrival->space_generation) : std::nullopt, space, work.flops,
        work.bytes);
    if (added == 0) return;
    db_.run("UPDATE series SET answers_version = answers_version + 1 WHERE id = ?", series);
    touched_.try_emplace({*series, origin.kind, *id});
  }

  void set_weight(const Origin& origin, const Problem& problem, double weight, const Arrival* arrival) {
    const auto [known, is_new] = weighers_.try_emplace(origin);
    if (const auto dates = is_new ? dates_of(origin, arrival) : std::nullopt)
      known->second = intern_origin(origin, *dates);
    if (!known->second) return;
    const int64_t id = intern_problem(problem);
    if (arrival == nullptr &&
        db_.integer("SELECT 1 FROM weights WHERE problem = ? AND origin = ?", id, known->second) &&
        (origin.kind == OriginKind::sweep || rows::weight_of(db_, id) == weight)) {
      return;
    }
    const int64_t stamp = arrival != nullptr ? arrival->weight_stamp : next_stamp();
    note_stamp(stamp);
    weights_before_.try_emplace(id, rows::weight_of(db_, id));
    rows::store_weight(db_, id, *known->second, stamp, weight);
  }

  void describe_source(const Origin& origin, const std::string& description) {
    descriptions_[origin.source] = description;
  }

  WriteCounts commit() {
    for (const auto& [key, place] : places_) {
      db_.run("UPDATE series SET measurements = measurements + ? WHERE id = ?", place.added, place.series);
    }
    for (const auto& [key, publishes] : touched_) {
      const auto& [series, kind, problem] = key;
      rows::note_change(db_, problem);
      db_.run(R"(UPDATE catalog_version SET wrong_version = wrong_version + 1 WHERE EXISTS (
                   SELECT 1 FROM measurements INDEXED BY wrong_by_problem WHERE problem = ? AND status = 1))",
              problem);
      if (publishes ||
          db_.integer("SELECT 1 FROM winners WHERE series = ? AND problem = ?", series, problem)) {
        rows::refresh_winner(db_, series, kind, problem);
      }
    }
    for (const auto& [problem, before] : weights_before_)
      counts_.reweighted += rows::weight_of(db_, problem) != before ? 1 : 0;
    for (const auto& [source, description] : descriptions_) {
      db_.run("UPDATE origins SET description = ? WHERE source = ? AND description = ''", description,
              source);
    }
    db_.run("UPDATE latest_stamp SET stamp = max(stamp, ?)", latest_stamp_);
    // A cache that falls further behind has to read its series anew.
    constexpr int kChangesKept = 50'000;
    db_.run("DELETE FROM changes WHERE id <= (SELECT max(id) FROM changes) - ?", kChangesKept);
    transaction_.commit();
    return counts_;
  }

 private:
  struct Place {
    bool is_retracted = false;
    int64_t series = 0;
    int64_t origin = 0;
    int64_t added = 0;
  };
  using Places = std::map<std::tuple<Setup, Op, Origin>, Place>;

  void note_stamp(int64_t stamp) {
    constexpr int64_t kHighestStamp = int64_t{1}
                                      << 62;  // So that a damaged file cannot make later ones overflow.
    latest_stamp_ = std::max(latest_stamp_, std::min(stamp, kHighestStamp));
  }

  int64_t next_stamp() { return ++latest_stamp_; }

  // A correct run clears the failures that the database holds by now, and no others. A wrong result is
  // cleared only by another run on the same host.
  void pass_retest(const Place& place, int64_t problem, int64_t perfconfig) {
    db_.run(R"(
        INSERT OR IGNORE INTO retests SELECT series, problem, perfconfig, origin, stamp, ?4 FROM measurements
        WHERE series = ?1 AND problem = ?2 AND perfconfig = ?3 AND status != 0 AND (status != 1 OR (
          origin != ?4 AND (SELECT host FROM origins WHERE id = origin) = (SELECT host FROM origins WHERE id = ?4))))",
            place.series, problem, perfconfig, place.origin);
  }

  Place& place_of(const Setup& setup, Op op, const Origin& origin, const Arrival* arrival) {
    if (last_place_ == nullptr || last_place_->first != std::tie(setup, op, origin)) {
      auto found = places_.find({setup, op, origin});
      if (found == places_.end())
        found = places_.emplace(std::tuple(setup, op, origin), make_place(setup, op, origin, arrival)).first;
      last_place_ = &*found;
    }
    return last_place_->second;
  }

  // None if the origin was retracted.
  std::optional<Arrival> dates_of(const Origin& origin, const Arrival* arrival) {
    const auto least_epoch = rows::unretracted_epoch(db_, origin.source, origin.host);
    if (!least_epoch || (arrival != nullptr && arrival->epoch < *least_epoch)) return std::nullopt;
    if (arrival != nullptr) return *arrival;
    const int64_t now = now_microseconds();
    return Arrival{.series_seen = next_stamp(),
                   .origin_seen = now,
                   .epoch = std::max(*least_epoch, origin.kind == OriginKind::sweep ? now : 0)};
  }

  Place make_place(const Setup& setup, Op op, const Origin& origin, const Arrival* arrival) {
    const std::optional<Arrival> dates = dates_of(origin, arrival);
    if (!dates) return {.is_retracted = true};
    note_stamp(dates->series_seen);
    const int64_t build =
        arrival != nullptr ? rows::restore_build(db_, setup, op) : rows::intern_build(db_, setup, op);
    const Place place{.series = intern_series(build, setup.method, origin.kind, dates->series_seen),
                      .origin = intern_origin(origin, *dates)};
    db_.run("INSERT OR IGNORE INTO origin_series VALUES (?, ?)", place.origin, place.series);
    return place;
  }

  int64_t intern_series(int64_t build, const std::string& method, OriginKind kind, int64_t first_seen) {
    if (const auto id = db_.integer("SELECT id FROM series WHERE (build, method, kind) = (?, ?, ?)", build,
                                    method, kind)) {
      db_.run("UPDATE series SET first_seen = ?2 WHERE id = ?1 AND first_seen > ?2", *id, first_seen);
      return *id;
    }
    db_.run("INSERT INTO series (build, method, kind, first_seen) VALUES (?, ?, ?, ?)", build, method, kind,
            first_seen);
    return db_.last_insert_id();
  }

  int64_t intern_origin(const Origin& origin, const Arrival& dates) {
    return *db_.integer(R"(
        INSERT INTO origins (kind, source, host, gpu_uuid, target_name, first_seen, epoch, description, merged_by)
        VALUES (?, ?, ?, ?, ?, ?, ?, ?, nullif(?, ''))
        ON CONFLICT DO UPDATE SET first_seen = min(first_seen, excluded.first_seen), epoch = max(epoch, excluded.epoch)
        RETURNING id)",
                        origin.kind, origin.source, origin.host, origin.gpu_uuid, origin.target_name,
                        dates.origin_seen, dates.epoch, dates.description, dates.import_id);
  }

  int64_t problem_id(const Problem& problem, const std::string& arch) {
    if (last_problem_id_ != 0 && problem == last_problem_ && arch == last_arch_) return last_problem_id_;
    last_problem_id_ = intern_problem(on_arch(problem, arch));
    last_problem_ = problem;
    last_arch_ = arch;
    return last_problem_id_;
  }

  int64_t intern_problem(const Problem& problem) {
    const std::string text = to_string(problem);
    if (const auto id = rows::find_problem(db_, text)) return *id;
    db_.run("INSERT INTO problems (text, op, type) VALUES (?, ?, ?)", text, stored_name(op_of(problem)),
            to_string(input_type(problem)));
    return db_.last_insert_id();
  }

  sql::Connection& db_;
  sql::Transaction transaction_;
  TextTable perfconfigs_;
  TextTable texts_;
  Places places_;
  Places::value_type* last_place_ = nullptr;
  std::map<Origin, std::optional<int64_t>> weighers_;  // Their IDs, or none if they were retracted.
  std::map<int64_t, double> weights_before_;           // By problem.
  Problem last_problem_;
  std::string last_arch_;
  int64_t last_problem_id_ = 0;
  int64_t latest_stamp_ = rows::next_stamp(db_);
  // The (series, kind, problem) keys with new rows, and whether those rows can give the problem its first
  // winner.
  std::map<std::tuple<int64_t, OriginKind, int64_t>, bool> touched_;
  std::set<std::tuple<int64_t, int64_t, int64_t>> spelled_;
  std::map<std::string, std::string> descriptions_;
  WriteCounts counts_;
};

MeasurementWriter::MeasurementWriter(Store& store) : state_(std::make_unique<State>(store.connection())) {}
MeasurementWriter::~MeasurementWriter() = default;

void MeasurementWriter::add(const Setup& setup, const Origin& origin, const Measurement& measurement,
                            const Arrival* arrival) {
  state_->add(setup, origin, measurement, arrival);
}

void MeasurementWriter::add_space(const Setup& setup, const Origin& origin, const Problem& problem,
                                  std::vector<std::string> perfconfigs, const StatedWork& work,
                                  const Arrival* arrival) {
  state_->add_space(setup, origin, problem, std::move(perfconfigs), work, arrival);
}

void MeasurementWriter::set_weight(const Origin& origin, const Problem& problem, double weight,
                                   const Arrival* arrival) {
  state_->set_weight(origin, problem, weight, arrival);
}

void MeasurementWriter::describe_source(const Origin& origin, const std::string& description) {
  state_->describe_source(origin, description);
}

WriteCounts MeasurementWriter::commit() { return state_->commit(); }

}  // namespace tiletune
