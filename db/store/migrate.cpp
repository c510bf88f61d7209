#include "db/store/migrate.hpp"

#include <fmt/format.h>
#include <sys/vfs.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <thread>
#include <vector>

namespace tiletune {
namespace {

constexpr int64_t kApplicationId = 0x54494c45;  // "TILE"

int number_of(const EmbeddedFile& migration) {
  return std::stoi(std::string(migration.path.substr(migration.path.rfind('/') + 1)));
}

int64_t checked_version(sql::Connection& db, int newest) {
  const sql::Snapshot snapshot(db);
  const bool is_empty = db.integer("SELECT count(*) FROM sqlite_master") == 0;
  if (!is_empty && db.integer("PRAGMA application_id") != kApplicationId) {
    throw StorageError(
        fmt::format("{}: this is another program's SQLite database; use another --db", db.path().string()));
  }
  const int64_t version = is_empty ? 0 : *db.integer("PRAGMA user_version");
  if (version > newest) {
    throw StorageError(
        fmt::format("{}: its schema is version {}, and this tiletune reads up to {}; upgrade tiletune",
                    db.path().string(), version, newest));
  }
  return version;
}

bool is_on_network(const std::filesystem::path& path) {
  // NFS, SMB, CIFS, SMB2, Lustre, GPFS, Ceph, BeeGFS and AFS, as statfs(2) numbers them.
  constexpr std::array<uint32_t, 9> kNetworkTypes{0x6969,     0x517b,     0xff534d42, 0xfe534d42, 0x0bd00bd0,
                                                  0x47504653, 0x00c36400, 0x19830326, 0x5346414f};
  struct statfs system{};
  return statfs(path.c_str(), &system) == 0 &&
         std::ranges::count(kNetworkTypes, static_cast<uint32_t>(system.f_type)) > 0;
}

// Changing the journal mode ignores the busy timeout, so retry in case several processes start together.
std::string set_journal_mode(sql::Connection& db, std::string_view mode) {
  constexpr int kTries = 200;
  for (int attempt = 1;; ++attempt) {
    try {
      auto row = db.query(fmt::format("PRAGMA journal_mode = {}", mode));
      std::string chosen = row.next() ? row.text(0) : "";
      row.next();
      return chosen;
    } catch (const StorageError& error) {
      if (attempt == kTries || std::string_view(error.what()).find("is locked") == std::string_view::npos)
        throw;
      std::this_thread::sleep_for(std::chrono::milliseconds(25));
    }
  }
}

std::string choose_journal(sql::Connection& db) {
  if (set_journal_mode(db, is_on_network(db.path()) ? "DELETE" : "WAL") == "wal") {
    db.run_script("PRAGMA synchronous = NORMAL; PRAGMA journal_size_limit = 16777216");
    return "";
  }
  return fmt::format(
      "{}: its file system cannot hold a write-ahead log, so queries wait for writes; put --db on a "
      "local disk, and share it between hosts with `tiletune serve`",
      db.path().string());
}

// An index or a trigger follows its table.
std::string as_temporary(std::string statements) {
  for (const std::string_view creation : {"CREATE TABLE", "CREATE VIEW"}) {
    for (size_t at = 0; (at = statements.find(creation, at)) != std::string::npos;)
      statements.insert(at + creation.find(' '), " TEMP");
  }
  return statements;
}

std::vector<std::string> statements_from(sql::Connection& db, std::string_view query) {
  std::vector<std::string> statements;
  for (auto row = db.query(query); row.next();) statements.push_back(row.text(0));
  return statements;
}

void upgrade_copy(sql::Connection& db, std::span<const EmbeddedFile> migrations) {
  db.run_script("PRAGMA temp_store = FILE");  // The copy may be larger than the memory.
  const sql::Snapshot one_state(db);
  const int64_t version = checked_version(db, number_of(migrations.back()));
  for (const std::string& statement : statements_from(db, R"(
           SELECT sql, iif(type = 'table', 0, 2) FROM main.sqlite_master WHERE name NOT GLOB 'sqlite_*'
           UNION ALL SELECT printf('INSERT INTO temp."%w" SELECT * FROM main."%w"', name, name), 1
           FROM main.sqlite_master WHERE type = 'table' AND name NOT GLOB 'sqlite_*' ORDER BY 2)")) {
    db.run(as_temporary(statement));
  }
  for (const EmbeddedFile& migration : migrations) {
    if (number_of(migration) > version) db.run_script(as_temporary(std::string(migration.content)));
  }
  // A write would otherwise go into the copy, and be lost.
  db.run_script("COMMIT; PRAGMA query_only = ON");
}

}  // namespace

bool has_upgraded_copy(sql::Connection& db) {
  return db.integer("SELECT count(*) FROM temp.sqlite_master") > 0;
}

void drop_upgraded_copy(sql::Connection& db) {
  db.run_script("PRAGMA query_only = OFF");
  for (const std::string& statement : statements_from(db, R"(
           SELECT printf('DROP %s temp."%w"', type, name) FROM temp.sqlite_master
           WHERE type IN ('table', 'view') AND name NOT GLOB 'sqlite_*')")) {
    db.run(statement);
  }
}

std::string migrate(sql::Connection& db, std::span<const EmbeddedFile> migrations) {
  const int newest = number_of(migrations.back());
  int64_t version = checked_version(db, newest);
  if (db.is_read_only()) {
    if (version == newest) return "";
    if (version == 0) {
      throw StorageError(
          fmt::format("{}: it is empty, and it is read-only here; open it once where it is writable",
                      db.path().string()));
    }
    upgrade_copy(db, migrations);
    return fmt::format(
        "{}: its schema {} is upgraded in a temporary copy each time it is opened read-only; open it once "
        "for "
        "writing, as `tiletune builds` does",
        db.path().string(), version);
  }
  // This lets `prune` return disk space without rewriting the file. It must be set before any table exists.
  if (version == 0) db.run_script("PRAGMA auto_vacuum = INCREMENTAL");
  // Debian's SQLite defaults to zeroing every page that `prune` frees, which would all go through the log.
  db.run_script("PRAGMA secure_delete = FAST");
  std::string warning = choose_journal(db);
  if (version == newest) return warning;

  sql::Transaction transaction(db);
  version = checked_version(db, newest);
  if (version > 0 && version < newest) {
    sql::Connection(db.path(), sql::Access::read_only)
        .copy_to(fmt::format("{}.schema-{}.backup", db.path().string(), version));
  }
  for (const EmbeddedFile& migration : migrations) {
    if (number_of(migration) > version) db.run_script(std::string(migration.content));
  }
  db.run_script(fmt::format("PRAGMA application_id = {}; PRAGMA user_version = {}", kApplicationId, newest));
  transaction.commit();
  return warning;
}

int64_t newest_schema() { return number_of(migration_files().back()); }

int64_t schema_of(const std::filesystem::path& database) {
  return *sql::Connection(database, sql::Access::read_only).integer("PRAGMA user_version");
}

void downgrade(sql::Connection& db, int64_t schema) {
  sql::Transaction transaction(db);
  if (schema < 4) {
    db.run_script(R"(
        DROP TABLE weights;
        ALTER TABLE series DROP COLUMN weights_version;
        ALTER TABLE trainings DROP COLUMN weights_version;
        DROP TABLE race_notes;
        PRAGMA user_version = 3)");
  }
  transaction.commit();
}

}  // namespace tiletune
