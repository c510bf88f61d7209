#include "db/store/misses.hpp"

#include <algorithm>

namespace tiletune {

void add_miss(MissCounts& counts, MissKey key, const MissTally& tally) {
  if (counts.size() >= 2 * kMostMisses) {
    const std::vector<Miss> kept = most_wanted(counts);
    counts = MissCounts(kept.begin(), kept.end());
  }
  MissTally& total = counts[std::move(key)];
  total = {tally.match, total.count + tally.count, std::max(total.last_asked, tally.last_asked)};
}

std::vector<Miss> most_wanted(const MissCounts& counts) {
  std::vector<Miss> misses(counts.begin(), counts.end());
  std::ranges::stable_sort(misses, std::greater(), [](const Miss& miss) {
    return std::pair(miss.second.count, miss.second.last_asked);
  });
  if (misses.size() > kMostMisses) misses.resize(kMostMisses);
  return misses;
}

MissCounts read_misses(Store& store) {
  MissCounts counts;
  auto row = store.connection().query(
      "SELECT kernels, arch, cus, chiplets, name, problem, match, count, last_asked FROM misses");
  while (row.next()) {
    const DeviceKey device{row.text(1), static_cast<int>(row.integer(2)), static_cast<int>(row.integer(3)),
                           row.text(4)};
    counts[{row.text(0), device, row.text(5)}] = {row.text(6), row.integer(7), row.integer(8)};
  }
  return counts;
}

void save_misses(Store& store, const MissCounts& counts) {
  sql::Connection& db = store.connection();
  sql::Transaction transaction(db, sql::Patience::brief);
  for (const auto& [key, tally] : counts) {
    db.run(R"(INSERT INTO misses VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?) ON CONFLICT DO UPDATE
              SET match = excluded.match, count = count + excluded.count, last_asked = excluded.last_asked)",
           key.kernels, key.device.arch, key.device.cus, key.device.chiplets, key.device.name, key.problem,
           tally.match, tally.count, tally.last_asked);
  }
  // Evict problems that have since been tuned first. Always keep the most recent misses, or a new one could
  // never build up a count.
  constexpr size_t kNewcomers = kMostMisses / 5;
  db.run(R"(DELETE FROM misses WHERE rowid IN (
              SELECT rowid FROM misses
              ORDER BY rowid NOT IN (SELECT rowid FROM misses ORDER BY last_asked DESC LIMIT ?),
                       last_asked < ifnull((SELECT max(first_seen) FROM origins), 0)
                       AND problem IN (SELECT text FROM problems), count DESC, last_asked DESC
              LIMIT -1 OFFSET ?))",
         kNewcomers, kMostMisses);
  transaction.commit();
}

}  // namespace tiletune
