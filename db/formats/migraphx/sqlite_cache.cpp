// MIGraphX's problem cache as an SQLite file, whose one table has a device, a key and a solution as JSON.

#include <fmt/format.h>

#include <filesystem>
#include <nlohmann/json.hpp>

#include "base/files.hpp"
#include "db/formats/file_format.hpp"
#include "db/formats/io/json_text.hpp"
#include "db/formats/migraphx/cache_entries.hpp"
#include "db/formats/migraphx/exported_cache.hpp"
#include "db/store/sqlite.hpp"
#include "schemas/perfconfig.hpp"

namespace tiletune {
namespace {

using nlohmann::json;

// The first page of an SQLite file has the text of its schema. A tiletune database has its own application
// ID.
bool is_sqlite_cache(const Input& input) {
  constexpr size_t kApplicationIdAt = 68;
  ByteReader bytes(input);
  const std::string_view head = bytes.next();
  return head.starts_with("SQLite format 3") && head.find("problem_key") != std::string_view::npos &&
         head.find("TILE", kApplicationIdAt) != kApplicationIdAt;
}

void add_solutions(sql::Connection& db, const std::string& name, const ResultVisitor& visitor,
                   CacheEntries& entries) {
  // A view could run without end.
  if (!db.integer("SELECT 1 FROM sqlite_master WHERE name = 'solutions' AND type = 'table'"))
    throw InputError(name + ": has no table named solutions");
  int64_t count = 0;
  for (auto row = db.query("SELECT device_key, problem_key, solution FROM solutions"); row.next();) {
    ++count;
    try {
      const json device = JsonText(row.view(0), "device_key").value;
      if (!device.is_object() || device.contains("problem")) throw InputError("device_key is not a device");
      entries.add(device, json::array({JsonText(row.view(1), "problem_key").value,
                                       JsonText(row.view(2), "solution").value}));
    } catch (const InputError& error) {
      visitor.bad_row(fmt::format("{}: row {}: {}", name, count, error.what()));
    }
  }
}

void read_sqlite_cache(const Input& input, const ResultLabels& labels, const ResultVisitor& visitor) {
  // SQLite reads only files, and the input may be gzipped.
  const TemporaryFolder folder(std::filesystem::temp_directory_path() / "tiletune-import");
  const std::filesystem::path copy = folder / "cache";
  write_gunzipped(input, copy);
  CacheEntries entries(labels, visitor);
  try {
    sql::Connection db(copy, sql::Access::read_only);
    add_solutions(db, input.name, visitor, entries);
  } catch (const StorageError& error) {
    std::string_view cause = error.what();
    if (cause.starts_with(copy.string())) cause.remove_prefix(copy.string().size());
    // What follows the cause is a remedy for tiletune's own database.
    throw InputError(input.name + std::string(cause.substr(0, cause.find("; "))));
  }
  entries.pass_on();
}

void write_solutions(const ExportedCache& cache, const std::filesystem::path& path) {
  const auto text = [](const json& value) {
    return value.dump(-1, ' ', false, json::error_handler_t::replace);
  };
  sql::Connection db(path, sql::Access::read_write);
  sql::Transaction transaction(db);
  db.run_script(R"(CREATE TABLE solutions (device_key TEXT NOT NULL, problem_key TEXT NOT NULL,
      solution TEXT NOT NULL, PRIMARY KEY (device_key, problem_key)) WITHOUT ROWID)");
  for (const auto& [device, entries] : cache.entries) {
    for (const json& entry : entries)
      db.run("INSERT OR IGNORE INTO solutions VALUES (?, ?, ?)", device, text(entry[0]), text(entry[1]));
  }
  transaction.commit();
}

Omissions write_sqlite_cache(Store& store, const ExportOptions& options, const TextSink& sink) {
  const ExportedCache cache(store, options, CacheForm::by_device);
  const TemporaryFolder folder(std::filesystem::temp_directory_path() / "tiletune-export");
  write_solutions(cache, folder / "cache");
  sink(ByteReader(file_input(folder / "cache")).rest());
  return cache.omissions;
}

}  // namespace

FileFormat migraphx_sqlite_format() {
  return {.name = "migraphx-sqlite",
          .description = "a MIGraphX SQLite cache",
          .recognize = is_sqlite_cache,
          .read_results = read_sqlite_cache,
          .write = write_sqlite_cache,
          .content_type = "application/vnd.sqlite3",
          .usual_kernels = {kRocmlirKernels, kRocmlirTritonKernels, kBuiltinKernels},
          .holds_foreign_entries = true};
}

}  // namespace tiletune
