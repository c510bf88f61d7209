// How a problem's measurements become its ranking and its winner. Nothing here depends on the order of
// storing.

#include <algorithm>
#include <limits>
#include <map>
#include <tuple>

#include "db/store/rows.hpp"
#include "db/store/superseded_rows.hpp"

namespace tiletune::rows {
namespace {

struct Row {
  int64_t perfconfig;
  int64_t origin;
  int64_t stamp;
  Status status;
  Role role;
  std::optional<double> nanoseconds;
  std::optional<double> spread;
  int64_t reason;
  bool is_failure;  // Not `ok`, and no retest has passed.
  std::string perfconfig_text;
  std::optional<double> nanoseconds_under_load;
  bool replaces_earlier_times;
};

using Repeats = std::span<const Row>;

struct Combined {
  ConfigResult result;
  Repeats repeats;
};

std::vector<Row> read_rows(sql::Connection& db, int64_t series, int64_t problem) {
  std::vector<Row> rows;
  auto row = db.query(R"(SELECT perfconfig, origin, stamp, status, role, nanoseconds, spread, reason,
                           iif(status = 0, 0, NOT EXISTS (
                             SELECT 1 FROM retests r WHERE (r.series, r.problem, r.perfconfig, r.origin, r.stamp)
                                                         = (m.series, m.problem, m.perfconfig, m.origin, m.stamp))),
                           (SELECT text FROM perfconfigs WHERE id = m.perfconfig),
                           nanoseconds_under_load, replaces_earlier_times
                         FROM measurements m LEFT JOIN race_notes USING (series, problem, perfconfig, origin, stamp)
                         WHERE series = ? AND problem = ? ORDER BY perfconfig)",
                      series, problem);
  while (row.next()) {
    rows.push_back({row.integer(0), row.integer(1), row.integer(2), static_cast<Status>(row.integer(3)),
                    static_cast<Role>(row.integer(4)), row.optional_real(5), row.optional_real(6),
                    row.integer(7), row.integer(8) != 0, row.text(9), row.optional_real(10),
                    row.integer(11) != 0});
  }
  return rows;
}

// The times that led to a verdict: those of its origin, and for a sweep only since its previous verdict. Each
// config gives its newest.
std::map<int64_t, const Row*> times_behind(const Row& verdict, OriginKind kind,
                                           const std::vector<Row>& rows) {
  const bool is_swept = kind == OriginKind::sweep;
  int64_t previous = std::numeric_limits<int64_t>::min();
  for (const Row& row : rows) {
    if (row.origin == verdict.origin && row.role == Role::winner && row.stamp < verdict.stamp)
      previous = std::max(previous, row.stamp);
  }
  std::map<int64_t, const Row*> times;
  for (const Row& row : rows) {
    if (row.origin != verdict.origin || row.status != Status::ok || !row.nanoseconds) continue;
    if (is_swept && (row.stamp <= previous || row.stamp > verdict.stamp)) continue;
    const Row*& newest = times[row.perfconfig];
    if (newest == nullptr || newest->stamp < row.stamp) newest = &row;
  }
  return times;
}

void drop_replaced_times(std::vector<Row>& rows) {
  std::map<int64_t, int64_t> first_stamps;
  for (const Row& verdict : rows) {
    if (!verdict.replaces_earlier_times) continue;
    for (const auto& [config, row] : times_behind(verdict, OriginKind::sweep, rows))
      first_stamps[config] = std::max(first_stamps[config], row->stamp);
  }
  for (Row& row : rows) {
    const auto first = first_stamps.find(row.perfconfig);
    if (first != first_stamps.end() && row.stamp < first->second) row.nanoseconds.reset();
  }
}

std::string text_of(sql::Connection& db, std::string_view query, int64_t id) {
  auto row = db.query(query, id);
  return row.next() ? row.text(0) : "";
}

const Row& deciding_row(OriginKind kind, Repeats repeats) {
  if (kind == OriginKind::import) {
    return *std::ranges::min_element(
        repeats, {}, [](const Row& row) { return std::pair(row.status != Status::wrong, row.status); });
  }
  return *std::ranges::max_element(repeats, {}, [](const Row& row) {
    const bool counts = row.is_failure || row.status == Status::ok;
    return std::tuple(counts, row.is_failure, row.status == Status::wrong, row.stamp, row.status);
  });
}

std::optional<double> median(std::vector<double>& values) {
  if (values.empty()) return std::nullopt;
  std::ranges::sort(values);
  return (values[(values.size() - 1) / 2] + values[values.size() / 2]) / 2;
}

// For a sweep, times from the final race override those from screening. For imports, the fastest winners file
// counts, as it does in the tools that write those files.
void combine_times(OriginKind kind, Repeats repeats, ConfigResult& result) {
  std::vector<double> screened;
  std::vector<double> finals;
  std::vector<double> spreads;
  for (const Row& row : repeats) {
    if (row.status != Status::ok || !row.nanoseconds) continue;
    // Skip duplicates: importing a file again after it has grown stores its old rows twice.
    const auto is_same = [&](const Row& other) {
      return std::tie(other.stamp, other.nanoseconds, other.role) ==
             std::tie(row.stamp, row.nanoseconds, row.role);
    };
    if (kind == OriginKind::import && std::any_of(repeats.data(), &row, is_same)) continue;
    (row.role == Role::candidate ? screened : finals).push_back(*row.nanoseconds);
    if (row.spread) spreads.push_back(*row.spread);
  }
  result.spread = median(spreads);
  if (finals.empty()) {
    result.nanoseconds = median(screened);
  } else if (kind == OriginKind::sweep) {
    result.nanoseconds = median(finals);
  } else {
    result.nanoseconds = std::min(std::ranges::min(finals), median(screened).value_or(finals.front()));
  }
}

ConfigResult combine_repeats(sql::Connection& db, OriginKind kind, Repeats repeats) {
  const Row& deciding = deciding_row(kind, repeats);
  ConfigResult result{.perfconfig = deciding.perfconfig_text,
                      .status = deciding.status,
                      .role = std::ranges::max(repeats, {}, &Row::role).role,
                      .repeats = static_cast<int>(repeats.size()),
                      .latest_stamp = std::ranges::max(repeats, {}, &Row::stamp).stamp};
  if (deciding.status == Status::ok) combine_times(kind, repeats, result);
  if (deciding.reason != 0)
    result.reason = text_of(db, "SELECT text FROM texts WHERE id = ?", deciding.reason);
  return result;
}

// Picks among the winners of several sweeps; `configs` are in rank order. A later sweep's winner replaces an
// earlier one if that sweep timed both, which preserves its tie-breaking and side-by-side timing. Winners
// that were never timed together are compared by their times.
std::optional<size_t> standing_verdict(const std::vector<Combined>& configs) {
  std::vector<std::tuple<int64_t, size_t, int64_t>> verdicts;
  for (size_t index = 0; index < configs.size(); ++index) {
    if (configs[index].result.status != Status::ok) continue;
    for (const Row& row : configs[index].repeats) {
      if (row.role == Role::winner) verdicts.emplace_back(row.stamp, index, row.origin);
    }
  }
  std::ranges::sort(verdicts);
  std::optional<size_t> standing;
  for (const auto& [stamp, index, origin] : verdicts) {
    if (!standing || index < *standing ||
        std::ranges::count(configs[*standing].repeats, origin, &Row::origin) > 0) {
      standing = index;
    }
  }
  return standing;
}

// An imported snapshot's winner beats faster times from the same snapshot, since those were noise.
std::optional<size_t> imported_verdict(const std::vector<Combined>& configs) {
  for (size_t index = 0; index < configs.size() && configs[index].result.status == Status::ok; ++index) {
    for (const Row& verdict : configs[index].repeats) {
      const auto was_beside = [&](const Combined& faster) {
        return std::ranges::count(faster.repeats, verdict.origin, &Row::origin) > 0;
      };
      if (verdict.role == Role::finalist && std::all_of(configs.data(), &configs[index], was_beside))
        return index;
    }
  }
  return std::nullopt;
}

// Times under load can be compared only within one race, so they come from the winner's latest.
void add_times_under_load(OriginKind kind, const std::vector<Row>& rows, std::vector<Combined>& configs) {
  const auto is_verdict = [&](const Row& row) {
    return kind == OriginKind::sweep ? row.role == Role::winner : row.role != Role::candidate;
  };
  const Row& verdict = *std::ranges::max_element(configs.front().repeats, {}, [&](const Row& row) {
    return std::tuple(is_verdict(row), row.stamp, row.nanoseconds_under_load);
  });
  if (!is_verdict(verdict) || !verdict.nanoseconds_under_load) return;
  const auto times = times_behind(verdict, kind, rows);
  for (auto& [result, repeats] : configs) {
    const auto own = times.find(repeats.front().perfconfig);
    if (own != times.end() && result.status == Status::ok)
      result.nanoseconds_under_load = own->second->nanoseconds_under_load;
  }
}

// A winner under load may be slower cold, so then the fastest entrant of that race stands in for it.
bool is_winner_behind(const ProblemResults& results) {
  constexpr double kNever = std::numeric_limits<double>::infinity();
  double winning = results.configs.front().nanoseconds.value_or(0);
  double fastest = kNever;
  for (const ConfigResult& result : results.configs) {
    const double time = result.nanoseconds.value_or(kNever);
    fastest = std::min(fastest, time);
    if (result.nanoseconds_under_load) winning = std::min(winning, time);
  }
  return winning > fastest * kWidestTie;
}

}  // namespace

ProblemResults combine(sql::Connection& db, int64_t series, OriginKind kind, int64_t problem) {
  std::vector<Row> rows = read_rows(db, series, problem);
  if (kind == OriginKind::import) {
    const auto superseded = superseded_rows(db, series, problem);
    std::erase_if(rows, [&](const Row& row) { return superseded.contains({row.perfconfig, row.origin}); });
  }
  drop_replaced_times(rows);
  std::vector<Combined> configs;
  for (auto first = rows.begin(); first != rows.end();) {
    const auto last =
        std::find_if(first, rows.end(), [&](const Row& row) { return row.perfconfig != first->perfconfig; });
    configs.push_back({combine_repeats(db, kind, {first, last}), {first, last}});
    first = last;
  }
  const auto rank = [&](const Combined& config) {
    const ConfigResult& result = config.result;
    return std::tuple(result.status, kind == OriginKind::sweep && result.role == Role::candidate,
                      result.nanoseconds.value_or(std::numeric_limits<double>::infinity()),
                      std::string_view(result.perfconfig));
  };
  std::ranges::sort(configs, {}, rank);

  ProblemResults results;
  const bool is_settled =
      kind == OriginKind::import || std::ranges::count(rows, Role::winner, &Row::role) > 0;
  results.published = is_settled && !configs.empty() && configs.front().result.status == Status::ok;
  if (const auto index = kind == OriginKind::sweep ? standing_verdict(configs) : imported_verdict(configs)) {
    std::rotate(configs.begin(), configs.begin() + *index, configs.begin() + *index + 1);
  }
  if (results.published) add_times_under_load(kind, rows, configs);
  results.configs.reserve(configs.size());
  for (Combined& config : configs) results.configs.push_back(std::move(config.result));
  return results;
}

void uphold_verdict(sql::Connection& db, int64_t series, int64_t problem, int64_t stamp) {
  const ProblemResults results = combine(db, series, OriginKind::sweep, problem);
  if (!results.published || !is_winner_behind(results)) return;
  db.run(
      R"(INSERT INTO race_notes SELECT series, problem, perfconfig, origin, stamp, NULL, 1 FROM measurements
            WHERE (series, problem, stamp, role) = (?, ?, ?, ?)
            ON CONFLICT DO UPDATE SET replaces_earlier_times = 1)",
      series, problem, stamp, Role::winner);
}

void refresh_winner(sql::Connection& db, int64_t series, OriginKind kind, int64_t problem) {
  const ProblemResults results = combine(db, series, kind, problem);
  int64_t changed = 0;
  if (results.published) {
    const ConfigResult& winner = results.configs.front();
    changed = db.run("REPLACE INTO winners SELECT ?, ?, id, ? FROM perfconfigs WHERE text = ?", series,
                     problem, winner.nanoseconds, winner.perfconfig);
  } else {
    changed = db.run("DELETE FROM winners WHERE series = ? AND problem = ?", series, problem);
  }
  if (changed > 0) db.run("UPDATE series SET answers_version = answers_version + 1 WHERE id = ?", series);
}

}  // namespace tiletune::rows
