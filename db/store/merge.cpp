#include "db/store/merge.hpp"

#include <fmt/format.h>

#include <map>

#include "db/store/rows.hpp"

namespace tiletune {
namespace {

std::map<Origin, Arrival> read_origins(sql::Connection& db) {
  std::map<Origin, Arrival> origins;
  auto row =
      db.query("SELECT kind, source, host, gpu_uuid, target_name, first_seen, description FROM origins");
  while (row.next()) {
    const Origin origin{static_cast<OriginKind>(row.integer(0)), row.text(1), row.text(2), row.text(3),
                        row.text(4)};
    origins[origin] = {.origin_seen = row.integer(5), .description = row.text(6)};
  }
  return origins;
}

// FNV-1a of the origins, so that a copy of a database has the same ID.
std::string import_id_of(const std::map<Origin, Arrival>& origins) {
  uint64_t hash = 0xcbf29ce484222325;
  for (const auto& [origin, arrival] : origins) {
    for (const char letter : fmt::format("{}\n{}\n{}\n", origin.source, origin.host, origin.gpu_uuid)) {
      hash = (hash ^ static_cast<unsigned char>(letter)) * 0x100000001b3;
    }
  }
  return fmt::format("d{:011x}", hash >> 20);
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

// A build whose rows were all retracted is left out, or it would make the other builds' results stale.
void merge_build(Store& store, const History& history, const Build& build) {
  const Setup setup{.kernels = history.kernels, .build = build.name, .device = history.device};
  const bool is_known = store.connection()
                            .integer(R"(
      SELECT 1 FROM builds b JOIN devices d ON d.id = b.device
      WHERE (kernels, op, b.name, arch, cus, chiplets, d.name) = (?, ?, ?, ?, ?, ?, ?))",
                                     setup.kernels, to_string(history.op), setup.build, setup.device.arch,
                                     setup.device.cus, setup.device.chiplets, setup.device.name)
                            .has_value();
  if (!is_known && !build.series.empty()) return;
  rows::intern_build(store.connection(), setup, history.op, build.first_seen);
  store.note_build(setup, history.op, build.fields);
}

MergeResult merge_store(Store& store, Store& other) {
  const sql::Snapshot snapshot(other.connection());
  std::map<Origin, Arrival> origins = read_origins(other.connection());
  const std::string import_id = import_id_of(origins);
  for (auto& [origin, arrival] : origins) arrival.import_id = import_id;

  MeasurementWriter writer(store);
  const int64_t retracted = merge_retractions(store.connection(), other.connection());
  copy_unknown_problems(store.connection(), other.connection());
  const auto catalog = other.catalog();
  for (const History* history : catalog->all_histories()) {
    for (const Build& build : history->builds) {
      for (const Series& series : build.series) {
        const int64_t series_seen =
            *other.connection().integer("SELECT first_seen FROM series WHERE id = ?", series.id);
        const auto copy = [&](const Origin& origin, const Measurement& measurement) {
          Arrival& arrival = origins.at(origin);
          arrival.build_seen = build.first_seen;
          arrival.series_seen = series_seen;
          writer.add(series.setup, origin, measurement, &arrival);
        };
        other.for_each_measurement(series, copy, UnknownRows::included);
      }
      merge_build(store, *history, build);
    }
  }
  return {import_id, writer.commit(), retracted};
}

}  // namespace

MergeResult merge_database(Store& store, const std::filesystem::path& other) {
  const std::string other_prefix = other.string() + ": ";
  try {
    Store source(other, sql::Access::read_only);
    return merge_store(store, source);
  } catch (const StorageError& error) {
    if (std::string_view(error.what()).starts_with(other_prefix)) throw InputError(error.what());
    throw;
  }
}

}  // namespace tiletune
