#include "db/store/changes.hpp"

namespace tiletune {

ChangeFeed::Changes ChangeFeed::poll(Store& store) {
  sql::Connection& db = store.connection();
  const sql::Snapshot snapshot(db);
  const int64_t catalog_version = *db.integer("SELECT version FROM catalog_version");
  const int64_t last_change = db.integer("SELECT max(id) FROM changes").value_or(0);
  Changes changes{.everything = catalog_version != catalog_version_};
  if (!changes.everything && last_change != last_change_) {
    auto row = db.query("SELECT text FROM changes c JOIN problems p ON p.id = c.problem WHERE c.id > ?",
                        last_change_);
    while (row.next()) changes.problems.push_back(row.text(0));
    // Only the latest changes are stored. If some were missed, assume that everything changed.
    changes.everything = std::ssize(changes.problems) != last_change - last_change_;
  }
  catalog_version_ = catalog_version;
  last_change_ = last_change;
  return changes;
}

}  // namespace tiletune
