#include "db/store/misses.hpp"

#include <algorithm>

namespace tiletune {
namespace {

MissCounts misses_in(sql::Rows row) {
  MissCounts counts;
  while (row.next()) {
    const DeviceKey device{row.text(1), static_cast<int>(row.integer(2)), static_cast<int>(row.integer(3)),
                           row.text(4)};
    counts[{row.text(0), device, row.text(5)}] = {row.text(6), row.integer(7), row.integer(8)};
  }
  return counts;
}

// Evicts problems that have since been tuned first. It always keeps the most recent misses, or a new one
// could never build up a count.
MissCounts evict_misses(sql::Connection& db) {
  constexpr int64_t kKept = 4 * kMostMisses;
  constexpr int64_t kNewcomers = kKept / 2;
  constexpr int64_t kMostStored = kKept + kMostMisses;  // So that few saves have to sort them.
  if (db.integer("SELECT count(*) FROM misses") <= kMostStored) return {};
  return misses_in(db.query(R"(
      DELETE FROM misses WHERE rowid IN (
        SELECT rowid FROM misses
        ORDER BY rowid NOT IN (SELECT rowid FROM misses ORDER BY last_asked DESC LIMIT ?),
                 last_asked < ifnull((SELECT max(first_seen) FROM origins), 0)
                 AND problem IN (SELECT text FROM problems), count DESC, last_asked DESC
        LIMIT -1 OFFSET ?)
      RETURNING kernels, arch, cus, chiplets, name, problem, match, count, last_asked)",
                            kNewcomers, kKept));
}

}  // namespace

void add_miss(MissCounts& counts, MissKey key, const MissTally& tally) {
  MissTally& total = counts[std::move(key)];
  total = {tally.match, total.count + tally.count, std::max(total.last_asked, tally.last_asked)};
}

std::vector<Miss> most_wanted(MissCounts counts) {
  std::vector<Miss> misses;
  misses.reserve(counts.size());
  while (!counts.empty()) {
    auto first = counts.extract(counts.begin());
    misses.emplace_back(std::move(first.key()), std::move(first.mapped()));
  }
  std::ranges::stable_sort(misses, std::greater(), [](const Miss& miss) {
    return std::pair(miss.second.count, miss.second.last_asked);
  });
  return misses;
}

MissCounts read_misses(Store& store) {
  return misses_in(store.connection().query(
      "SELECT kernels, arch, cus, chiplets, name, problem, match, count, last_asked FROM misses"));
}

MissCounts save_misses(Store& store, const MissCounts& counts) {
  sql::Connection& db = store.connection();
  sql::Transaction transaction(db, sql::Patience::brief);
  for (const auto& [key, tally] : counts) {
    db.run(R"(INSERT INTO misses VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?) ON CONFLICT DO UPDATE
              SET match = excluded.match, count = count + excluded.count, last_asked = excluded.last_asked)",
           key.kernels, key.device.arch, key.device.cus, key.device.chiplets, key.device.name, key.problem,
           tally.match, tally.count, tally.last_asked);
  }
  MissCounts evicted = evict_misses(db);
  transaction.commit();
  return evicted;
}

}  // namespace tiletune
