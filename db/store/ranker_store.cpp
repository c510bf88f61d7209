#include "db/store/ranker_store.hpp"

namespace tiletune {

std::vector<StoredRanker> stored_rankers(Store& store, const Series& series) {
  std::vector<StoredRanker> rankers;
  auto row =
      store.connection().query("SELECT id, types FROM rankers WHERE series = ? ORDER BY types", series.id);
  while (row.next()) rankers.push_back({row.integer(0), row.text(1)});
  return rankers;
}

std::optional<std::string> ranker_text(Store& store, int64_t id) {
  auto row = store.connection().query("SELECT text FROM rankers WHERE id = ?", id);
  return row.next() ? std::optional(row.text(0)) : std::nullopt;
}

std::optional<int64_t> trained_size(Store& store, const Series& series, int oldest_format,
                                    int newest_format) {
  return store.connection().integer(
      "SELECT measurements FROM trainings WHERE series = ? AND format BETWEEN ? AND ?", series.id,
      oldest_format, newest_format);
}

bool is_reweighted_since_training(Store& store, const Series& series) {
  return store.connection()
      .integer("SELECT 1 FROM trainings WHERE series = ? AND weights_version != ?", series.id,
               store.size_of(series).weights_version)
      .has_value();
}

void drop_rankers(Store& store, const Series& series) {
  sql::Transaction transaction(store.connection());
  store.connection().run("DELETE FROM rankers WHERE series = ?", series.id);
  store.connection().run("DELETE FROM trainings WHERE series = ?", series.id);
  transaction.commit();
}

void replace_rankers(Store& store, const Series& series, const SeriesSize& size, int format,
                     const std::map<std::string, std::string>& texts_by_types) {
  sql::Connection& db = store.connection();
  sql::Transaction transaction(db);
  if (!db.integer("SELECT 1 FROM series WHERE id = ? AND measurements >= ?", series.id, size.measurements))
    return;
  db.run("DELETE FROM rankers WHERE series = ?", series.id);
  for (const auto& [types, text] : texts_by_types) {
    db.run("INSERT INTO rankers (series, types, text) VALUES (?, ?, ?)", series.id, types, text);
  }
  db.run("REPLACE INTO trainings VALUES (?, ?, ?, ?)", series.id, size.measurements, format,
         size.weights_version);
  transaction.commit();
}

}  // namespace tiletune
