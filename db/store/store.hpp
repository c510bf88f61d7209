#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "db/store/catalog.hpp"
#include "db/store/sqlite.hpp"
#include "schemas/measurement.hpp"

namespace tiletune {

// One config's measurements of one problem in one series, combined.
struct ConfigResult {
  std::string perfconfig;
  // A sweep's failure stands until a retest passes, which for `wrong` must be on the same host.
  Status status = Status::ok;
  Role role = Role::candidate;  // The highest role among its measurements.
  // The median of the repeats, or of just the final races if it was in any.
  std::optional<double> nanoseconds;
  std::optional<double> spread;
  std::string reason;
  int repeats = 0;
  int64_t latest_stamp = 0;
  std::optional<double> nanoseconds_under_load;  // Only from the race that chose the winner.
};

struct ProblemResults {
  // In order: the winner, a sweep's other finalists, the other `ok` configs, and the rest. Each group is
  // sorted by time, then by text.
  std::vector<ConfigResult> configs;
  bool published = false;  // Whether the problem has a winner, which is then configs[0].
  double weight = 1;       // How much the problem counts in lists and reports.
};

struct Winner {
  std::string problem;  // Canonical text.
  std::string perfconfig;
  std::optional<double> nanoseconds;
  Problem parsed_problem;
};

struct SeriesSize {
  int64_t measurements = 0;
  int64_t answers_version = 0;  // Changes whenever a winner, its time, a space or a weight does.
  int64_t weights_version = 0;  // Changes whenever the weight of one of its problems does.

  bool operator==(const SeriesSize&) const = default;
};

// One state of the database, as far as caches need to tell states apart.
struct Revision {
  int64_t last_change = 0;  // Goes up with every write of measurements, and with every removal.
  int64_t retractions = 0;
  int64_t sum = 0;                                    // Of all the sizes' numbers.
  std::vector<std::pair<int64_t, SeriesSize>> sizes;  // Sorted by the series' IDs.

  SeriesSize size_of(int64_t series) const;
};

// TILETUNE_DB, or else tiletune/tiletune.db under XDG_DATA_HOME.
std::filesystem::path default_database_path();

// A random ID for a sweep, so that no two databases share one.
std::string new_source_id();

int64_t now_microseconds();

enum class UnknownRows { passed_over, included };

// A connection to the database, for one thread at a time. Any number may be open, in any processes.
//
// A later release may have stored problems and built-in configs that this one cannot parse. Reads skip them,
// so a problem whose winner is such a config is answered by its next best.
class Store {
 public:
  // `read_write` creates and migrates the file, and falls back to reading where it cannot be written.
  explicit Store(const std::filesystem::path& path, sql::Access access = sql::Access::read_write);

  // For the tables that other files in this folder keep.
  sql::Connection& connection() { return connection_; }

  // What the user should know about the file, such as that it is on a network file system. Usually empty.
  const std::string& warning() const { return warning_; }

  // A file of an older schema that cannot be written is read through an upgraded copy. Outside a transaction,
  // this renews the copy if the file has changed.
  void catch_up();

  // Stores a few rows in one transaction (see MeasurementWriter for many). Returns how many were new.
  int64_t add(const Setup& setup, const Origin& origin, std::span<const Measurement> measurements);

  // Registers a build before it has measurements. This makes the results of earlier builds stale.
  void note_build(const Setup& setup, Op op, const std::vector<std::string>& fields = {});

  std::shared_ptr<const Catalog> catalog();
  std::shared_ptr<const Revision> revision();
  SeriesSize size_of(const Series& series);
  int64_t count_measurements(const History& history);
  // The problems measured on any build, the newest first.
  // They are not parsed, so some may be a later release's.
  std::vector<std::string> problems(const History& history);
  // The input types that have a winner on any build.
  std::vector<std::string> answered_types(const History& history);

  // What sweeps have stored under this setup, whether or not there is a winner yet.
  ProblemResults results(const Setup& setup, const Problem& problem);
  ProblemResults results(const Series& series, const Problem& problem);

  // The oldest spelling in which the config was imported: older compilers skip newer versions.
  std::string spelling_of(const Series& series, const std::string& perfconfig);

  std::optional<Winner> winner(const Series& series, const Problem& problem);
  // The IDs of up to `most` problems that have a winner.
  std::vector<int64_t> tuned_problems(const Series& series, DataType type, int64_t most);
  // These two are sorted by problem text. `type` is the input type; nullopt means all.
  std::vector<Winner> winners(const Series& series, std::optional<DataType> type = std::nullopt);
  void for_each_problem(const Series& series, std::optional<DataType> type,
                        const std::function<void(const Problem&, const ProblemResults&)>& visit);
  // By problem, perfconfig, origin and stamp, so the order does not depend on the order of storing.
  void for_each_measurement(const Series& series,
                            const std::function<void(const Origin&, const Measurement&)>& visit,
                            UnknownRows unknown = UnknownRows::passed_over,
                            const std::function<bool(const Problem&)>& takes_problem = {});

 private:
  void open_schema();

  sql::Connection connection_;
  std::string warning_;
  std::optional<int64_t> copied_data_version_;  // SQLite's, when the upgraded copy was made.
  std::shared_ptr<const Catalog> catalog_;
  std::shared_ptr<const Revision> revision_;
  std::pair<int64_t, int64_t> revision_read_at_;
};

}  // namespace tiletune
