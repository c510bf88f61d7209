#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "kernels/space/perfconfig.hpp"
#include "schemas/measurement.hpp"

namespace tiletune {

class EmbeddedTables;
class SelectorCache;
class Store;
struct Series;

// Where an answer came from, in the order in which they are tried.
enum class Match { exact, merged, predicted, fallback, by_default };

std::string_view to_string(Match match);

struct Query {
  std::string kernels{kBuiltinKernels};
  DeviceKey device;   // A count of 0 or an empty name matches any device.
  std::string build;  // Empty means the pinned one, or else the newest.
  bool merge = true;  // Whether f16 results may answer bf16 queries, and the reverse.
  // Leaves out configs that the caller cannot use, such as those that its pointers' alignment rules out.
  std::function<bool(const std::string& perfconfig)> accepts;
  // The configs that the caller allows, in any spelling. Only those are then offered.
  std::optional<std::vector<std::string>> candidates;
  // A static list is made from plain problems alone. See `plain_form_of`.
  bool without_variants = false;
  // No automatic config is offered, and a static list is chosen without them.
  bool without_automatic = false;
  // Only exact and merged answers are wanted, which saves the time of a prediction.
  bool measured_only = false;
};

struct Provenance {
  Match match = Match::by_default;
  bool stale = false;
  DeviceKey device;   // The device that was measured. For a default, the one in the query.
  std::string build;  // Empty for a default, and for rows imported without one.
};

struct Answer {
  std::string perfconfig;
  std::optional<double> nanoseconds;  // Only for `exact`.
  Provenance from;
  // Whether the config is known to be allowed for the problem: by a built-in rule, by the problem's stored
  // space or measurements, or by the caller's candidates.
  bool applies = false;
  std::vector<ConfigField> fields;  // Empty where their names are unknown.
};

struct ConfigList {
  std::vector<std::string> perfconfigs;  // The best first.
  Provenance from;
  int64_t table_problems = 0;  // How many problems an embedded table was made from.
  bool applies = false;        // As an answer's, for every entry.
};

// A config's fields, under the names that its kernel set gives them or that the runner of `from` did.
std::vector<ConfigField> fields_of(Store* store, const std::string& perfconfig, const ConfigContext& context,
                                   const Provenance& from);

inline constexpr size_t kDefaultListSize = 30;
inline constexpr size_t kLongestList = 100;  // The limit for a static list.

// Whether the order of a large series' static list may lag a few seconds behind new results, so that a sweep
// does not have every query make it anew. What may be offered never lags.
enum class ListAge { current, may_lag };

// Answers queries. It is thread-safe, and caches what it derives, so keep one for each database. Without a
// store it answers from the embedded tables and the defaults.
class Selector {
 public:
  Selector();
  explicit Selector(ListAge list_age);
  // With other tables than those that are compiled in. They must outlive it.
  explicit Selector(const EmbeddedTables& tables);
  ~Selector();

  std::optional<Answer> best(Store* store, const Query& query, const Problem& problem) const;

  // `best`'s answer if the database has one for this very problem and device. It reads no other problem.
  std::optional<Answer> measured(Store* store, const Query& query, const Problem& problem) const;

  // Whether the database has an answer for this very problem and device, fresh or stale.
  bool is_measured(Store* store, const Query& query, const Problem& problem) const;

  // The configs to try for one problem, starting with `best`'s.
  std::optional<ConfigList> ranked(Store* store, const Query& query, const Problem& problem,
                                   size_t size = kDefaultListSize) const;

  // The configs to try for any problem of an operation and input type.
  std::optional<ConfigList> quick_tune(Store* store, const Query& query, Op op, DataType type,
                                       size_t size = kDefaultListSize) const;

  // The configs that the series' list still guesses at, or that may improve it once they are timed on every
  // problem. Nothing if no training has looked for them.
  std::optional<std::vector<std::string>> untimed_entries(Store& store, const Series& series, DataType type,
                                                          bool merge) const;

  // Reads where a series' tuned problems lie, unless it has a model. Otherwise its first prediction does.
  void read_ahead(Store& store, const Series& series) const;

 private:
  std::unique_ptr<SelectorCache> cache_;
};

}  // namespace tiletune
