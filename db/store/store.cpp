#include "db/store/store.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <chrono>
#include <random>

#include "base/environment.hpp"
#include "db/store/build_order.hpp"
#include "db/store/measurement_writer.hpp"
#include "db/store/migrate.hpp"
#include "db/store/rows.hpp"
#include "db/store/superseded_rows.hpp"
#include "db/store/weights.hpp"
#include "kernels/space/perfconfig.hpp"

namespace tiletune {
namespace {

namespace fs = std::filesystem;

fs::path with_folder(fs::path path, sql::Access access) {
  std::error_code reported_on_opening;
  if (access == sql::Access::read_write) fs::create_directories(path.parent_path(), reported_on_opening);
  return path;
}

std::optional<std::string_view> type_filter(const Series& series, std::optional<DataType> type) {
  return type ? std::optional(to_string(on_arch(*type, series.setup.device.arch))) : std::nullopt;
}

std::string stored_text(const Series& series, const Problem& problem) {
  return to_string(on_arch(problem, series.setup.device.arch));
}

bool is_unknown_config(const Series& series, std::string_view perfconfig) {
  return is_from_later_release(perfconfig, series.setup.kernels, series.op);
}

ProblemResults known_results(sql::Connection& db, const Series& series, int64_t problem) {
  ProblemResults results = rows::combine(db, series.id, series.kind, problem);
  results.weight = rows::weight_of(db, problem);
  const auto is_unknown = [&](const ConfigResult& result) {
    return is_unknown_config(series, result.perfconfig);
  };
  if (std::erase_if(results.configs, is_unknown) > 0 &&
      (results.configs.empty() || results.configs.front().status != Status::ok)) {
    results.published = false;
  }
  return results;
}

// The stored winner, or the next best if this release cannot read it.
std::optional<Winner> known_winner(Store& store, const Series& series, Winner stored) {
  if (!is_unknown_config(series, stored.perfconfig)) return stored;
  const ProblemResults results = store.results(series, stored.parsed_problem);
  if (!results.published) return std::nullopt;
  stored.perfconfig = results.configs.front().perfconfig;
  stored.nanoseconds = results.configs.front().nanoseconds;
  return stored;
}

}  // namespace

fs::path default_database_path() {
  if (fs::path named = environment_variable("TILETUNE_DB"); !named.empty()) return named;
  if (const fs::path data = environment_variable("XDG_DATA_HOME"); !data.empty())
    return data / "tiletune/tiletune.db";
  if (const fs::path home = environment_variable("HOME"); !home.empty())
    return home / ".local/share/tiletune/tiletune.db";
  throw InputError("neither HOME nor XDG_DATA_HOME is set; name a database with --db or TILETUNE_DB");
}

std::string new_source_id() {
  std::random_device entropy;
  // A leading letter keeps spreadsheets and shells from reading it as a number.
  return fmt::format("s{:03x}{:08x}", entropy() & 0xfff, entropy());
}

int64_t now_microseconds() {
  return std::chrono::duration_cast<std::chrono::microseconds>(
             std::chrono::system_clock::now().time_since_epoch())
      .count();
}

std::optional<int64_t> rows::find_problem(sql::Connection& db, std::string_view text) {
  return db.integer("SELECT id FROM problems WHERE text = ?", text);
}

std::optional<int64_t> rows::find_problem(sql::Connection& db, const Series& series, const Problem& problem) {
  return find_problem(db, stored_text(series, problem));
}

std::optional<int64_t> rows::find_series(sql::Connection& db, const Setup& setup, Op op, OriginKind kind) {
  return db.integer(R"(
      SELECT s.id FROM devices d JOIN builds b ON b.device = d.id JOIN series s ON s.build = b.id
      WHERE (arch, cus, chiplets, d.name, kernels, op, b.name, method, kind) = (?, ?, ?, ?, ?, ?, ?, ?, ?))",
                    setup.device.arch, setup.device.cus, setup.device.chiplets, setup.device.name,
                    setup.kernels, stored_name(op), setup.build, setup.method, kind);
}

std::optional<int64_t> rows::find_origin(sql::Connection& db, const Origin& origin) {
  return db.integer(
      "SELECT id FROM origins WHERE (source, kind, host, gpu_uuid, target_name) = (?, ?, ?, ?, ?)",
      origin.source, origin.kind, origin.host, origin.gpu_uuid, origin.target_name);
}

int64_t rows::next_stamp(sql::Connection& db) {
  db.run("UPDATE latest_stamp SET stamp = max(stamp + 1, ?)", now_microseconds());
  return *db.integer("SELECT stamp FROM latest_stamp");
}

// Skips through the index from one problem to the next, so the cost is independent of the measurement count.
std::vector<std::pair<int64_t, std::string>> rows::problems_of(sql::Connection& db, const Series& series,
                                                               std::optional<DataType> type) {
  auto row = db.query(R"(
      WITH RECURSIVE measured(id) AS (
        SELECT min(problem) FROM measurements WHERE series = ?1
        UNION ALL
        SELECT (SELECT min(problem) FROM measurements WHERE series = ?1 AND problem > id) FROM measured
        WHERE id IS NOT NULL)
      SELECT id, text FROM measured JOIN problems USING (id) WHERE ifnull(type = ?2, 1) ORDER BY text)",
                      series.id, type_filter(series, type));
  std::vector<std::pair<int64_t, std::string>> problems;
  while (row.next()) problems.emplace_back(row.integer(0), row.text(1));
  return problems;
}

Store::Store(const fs::path& path, sql::Access access) : connection_(with_folder(path, access), access) {
  open_schema();
}

void Store::open_schema() {
  const auto data_version =
      connection_.is_read_only() ? connection_.integer("PRAGMA data_version") : std::nullopt;
  warning_ = migrate(connection_);
  if (connection_.is_on_full_disk())
    warning_ =
        connection_.path().string() + ": its disk is full, so nothing can be stored until there is room";
  copied_data_version_ = data_version && has_upgraded_copy(connection_) ? data_version : std::nullopt;
}

void Store::catch_up() {
  if (!copied_data_version_ || connection_.in_transaction() ||
      copied_data_version_ == connection_.integer("PRAGMA data_version"))
    return;
  drop_upgraded_copy(connection_);
  catalog_ = nullptr;
  revision_ = nullptr;
  open_schema();
}

int64_t Store::add(const Setup& setup, const Origin& origin, std::span<const Measurement> measurements) {
  MeasurementWriter writer(*this);
  for (const Measurement& measurement : measurements) writer.add(setup, origin, measurement);
  return writer.commit().added;
}

void Store::note_build(const Setup& setup, Op op, const std::vector<std::string>& fields) {
  // A build is usually known, and then there is no need to wait for other writers.
  const auto known = catalog();
  const History* history = known->find(setup.kernels, op, setup.device);
  const Build* build = history != nullptr ? history->find(setup.build) : nullptr;
  if (build != nullptr && (fields.empty() || fields == build->fields)) return;
  sql::Transaction transaction(connection_);
  rows::name_fields(connection_, rows::intern_build(connection_, setup, op), fields);
  transaction.commit();
}

std::shared_ptr<const Catalog> Store::catalog() {
  catch_up();
  if (catalog_ && catalog_->version == connection_.integer("SELECT version FROM catalog_version"))
    return catalog_;
  auto catalog = std::make_shared<const Catalog>(rows::read_catalog(connection_));
  // Don't cache during a write: it may be rolled back, and its version number used again.
  catalog_ = connection_.is_writing() ? nullptr : catalog;
  return catalog;
}

SeriesSize Revision::size_of(int64_t series) const {
  const auto found = std::ranges::lower_bound(sizes, series, {}, [](const auto& each) { return each.first; });
  return found != sizes.end() && found->first == series ? found->second : SeriesSize{};
}

std::shared_ptr<const Revision> Store::revision() {
  const sql::Snapshot snapshot(connection_);
  const auto version = connection_.content_version();
  if (revision_ && version == revision_read_at_) return revision_;
  auto revision = std::make_shared<Revision>(
      Revision{.last_change = connection_.integer("SELECT max(id) FROM changes").value_or(0),
               .retractions = connection_.integer("SELECT count(*) FROM retractions").value_or(0)});
  for (auto row = connection_.query(
           "SELECT id, measurements, answers_version, weights_version FROM series ORDER BY id");
       row.next();) {
    revision->sizes.emplace_back(row.integer(0), SeriesSize{row.integer(1), row.integer(2), row.integer(3)});
    revision->sum += row.integer(1) + row.integer(2);
  }
  revision_ = connection_.is_writing() ? nullptr : revision;
  revision_read_at_ = version;
  return revision;
}

SeriesSize Store::size_of(const Series& series) {
  auto row = connection_.query(
      "SELECT measurements, answers_version, weights_version FROM series WHERE id = ?", series.id);
  return row.next() ? SeriesSize{row.integer(0), row.integer(1), row.integer(2)} : SeriesSize{};
}

int64_t Store::count_measurements(const History& history) {
  return connection_
      .integer(R"(
      SELECT sum(s.measurements) FROM builds one JOIN builds b USING (kernels, op, device)
      JOIN series s ON s.build = b.id WHERE one.id = ?)",
               history.builds.front().id)
      .value_or(0);
}

std::vector<std::string> Store::problems(const History& history) {
  auto row = connection_.query(R"(
      SELECT text FROM problems p WHERE op = ? AND EXISTS (
        SELECT 1 FROM builds one CROSS JOIN builds b USING (kernels, op, device) CROSS JOIN series s ON s.build = b.id
        CROSS JOIN measurements m ON m.series = s.id AND m.problem = p.id WHERE one.id = ?)
      ORDER BY id DESC)",
                               stored_name(history.op), history.builds.front().id);
  std::vector<std::string> problems;
  while (row.next()) problems.push_back(row.text(0));
  return problems;
}

std::vector<std::string> Store::answered_types(const History& history) {
  auto row = connection_.query(R"(
      SELECT DISTINCT type FROM problems p WHERE op = ? AND EXISTS (
        SELECT 1 FROM builds one CROSS JOIN builds b USING (kernels, op, device) CROSS JOIN series s ON s.build = b.id
        CROSS JOIN winners w ON w.series = s.id AND w.problem = p.id WHERE one.id = ?)
      ORDER BY type)",
                               stored_name(history.op), history.builds.front().id);
  std::vector<std::string> types;
  while (row.next()) {
    if (find_stored_type(row.view(0))) types.push_back(row.text(0));
  }
  return types;
}

ProblemResults Store::results(const Setup& setup, const Problem& problem) {
  const sql::Snapshot snapshot(connection_);
  const auto known = catalog();
  const Series* series = known->find(setup, op_of(problem), OriginKind::sweep);
  return series != nullptr ? results(*series, problem) : ProblemResults{};
}

ProblemResults Store::results(const Series& series, const Problem& problem) {
  const sql::Snapshot snapshot(connection_);
  const auto id = rows::find_problem(connection_, series, problem);
  return id ? known_results(connection_, series, *id) : ProblemResults{};
}

std::optional<Winner> Store::winner(const Series& series, const Problem& problem) {
  std::string text = stored_text(series, problem);
  auto row = connection_.query(R"(
      SELECT c.text, w.nanoseconds FROM problems p
      JOIN winners w ON w.series = ? AND w.problem = p.id JOIN perfconfigs c ON c.id = w.perfconfig
      WHERE p.text = ?)",
                               series.id, text);
  if (!row.next()) return std::nullopt;
  return known_winner(*this, series, {std::move(text), row.text(0), row.optional_real(1), problem});
}

std::vector<int64_t> Store::tuned_problems(const Series& series, DataType type, int64_t most) {
  auto row = connection_.query(R"(
      SELECT p.id FROM winners w CROSS JOIN problems p ON p.id = w.problem WHERE w.series = ? AND p.type = ? LIMIT ?)",
                               series.id, type_filter(series, type), most);
  std::vector<int64_t> problems;
  while (row.next()) problems.push_back(row.integer(0));
  return problems;
}

std::vector<Winner> Store::winners(const Series& series, std::optional<DataType> type) {
  auto row = connection_.query(R"(
      SELECT p.text, c.text, w.nanoseconds FROM winners w
      CROSS JOIN problems p ON p.id = w.problem JOIN perfconfigs c ON c.id = w.perfconfig
      WHERE w.series = ? AND ifnull(p.type = ?, 1) ORDER BY p.text)",
                               series.id, type_filter(series, type));
  std::vector<Winner> winners;
  while (row.next()) {
    const auto problem = stored_problem(row.view(0), series.op);
    if (!problem) continue;
    if (auto winner = known_winner(*this, series, {row.text(0), row.text(1), row.optional_real(2), *problem}))
      winners.push_back(std::move(*winner));
  }
  return winners;
}

std::string Store::spelling_of(const Series& series, const std::string& perfconfig) {
  if (series.kind == OriginKind::sweep) return perfconfig;
  auto row = connection_.query(R"(
      SELECT t.text FROM spellings s JOIN texts t ON t.id = s.spelling
      WHERE s.series = ? AND s.perfconfig = (SELECT id FROM perfconfigs WHERE text = ?))",
                               series.id, perfconfig);
  std::vector<std::pair<int, std::string>> spellings;
  while (row.next()) spellings.emplace_back(perfconfig_version(row.view(0)), row.text(0));
  return spellings.empty() ? perfconfig : std::ranges::min(spellings).second;
}

void Store::for_each_problem(const Series& series, std::optional<DataType> type,
                             const std::function<void(const Problem&, const ProblemResults&)>& visit) {
  const sql::Snapshot snapshot(connection_);
  for (const auto& [id, text] : rows::problems_of(connection_, series, type)) {
    if (const auto problem = stored_problem(text, series.op))
      visit(*problem, known_results(connection_, series, id));
  }
}

void Store::for_each_measurement(const Series& series,
                                 const std::function<void(const Origin&, const Measurement&)>& visit,
                                 UnknownRows unknown,
                                 const std::function<bool(const Problem&)>& takes_problem) {
  const sql::Snapshot snapshot(connection_);
  for (const auto& [id, text] : rows::problems_of(connection_, series, std::nullopt)) {
    const auto problem = stored_problem(text, series.op);
    if (!problem && unknown == UnknownRows::passed_over) continue;
    Measurement measurement{.problem = problem ? *problem : Problem::unknown(series.op, text)};
    if (takes_problem && !takes_problem(measurement.problem)) continue;
    auto row = connection_.query(R"(
        SELECT c.text, o.source, o.host, o.gpu_uuid, o.target_name, stamp, status, role, samples, nanoseconds, spread,
               error, (SELECT text FROM texts WHERE id = reason), (SELECT text FROM texts WHERE id = problem_spelling),
               (SELECT text FROM texts WHERE id = perfconfig_spelling), m.perfconfig, m.origin,
               nanoseconds_under_load, replaces_earlier_times
        FROM measurements m LEFT JOIN race_notes USING (series, problem, perfconfig, origin, stamp)
        JOIN perfconfigs c ON c.id = m.perfconfig JOIN origins o ON o.id = m.origin
        WHERE series = ? AND problem = ? ORDER BY 1, 2, 3, 4, 5, 6)",
                                 series.id, id);
    const auto superseded = rows::superseded_rows(connection_, series.id, id);
    while (row.next()) {
      if (unknown == UnknownRows::passed_over && superseded.contains({row.integer(15), row.integer(16)}))
        continue;
      if (unknown == UnknownRows::passed_over && is_unknown_config(series, row.view(0))) continue;
      measurement.perfconfig = row.view(0);
      measurement.stamp = row.integer(5);
      measurement.status = static_cast<Status>(row.integer(6));
      measurement.role = static_cast<Role>(row.integer(7));
      measurement.samples = static_cast<int>(row.integer(8));
      measurement.nanoseconds = row.optional_real(9);
      measurement.spread = row.optional_real(10);
      measurement.error = row.optional_real(11);
      measurement.reason = row.view(12);
      measurement.problem_spelling = row.view(13);
      measurement.perfconfig_spelling = row.view(14);
      measurement.nanoseconds_under_load = row.optional_real(17);
      measurement.replaces_earlier_times = row.integer(18) != 0;
      visit({series.kind, row.text(1), row.text(2), row.text(3), row.text(4)}, measurement);
    }
  }
}

}  // namespace tiletune
