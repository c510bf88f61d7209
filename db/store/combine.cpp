// How a problem's measurements become its ranking and its winner. Nothing here depends on the order of
// storing.

#include <algorithm>
#include <limits>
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
                           (SELECT text FROM perfconfigs WHERE id = m.perfconfig)
                         FROM measurements m WHERE series = ? AND problem = ? ORDER BY perfconfig)",
                      series, problem);
  while (row.next()) {
    rows.push_back({row.integer(0), row.integer(1), row.integer(2), static_cast<Status>(row.integer(3)),
                    static_cast<Role>(row.integer(4)), row.optional_real(5), row.optional_real(6),
                    row.integer(7), row.integer(8) != 0, row.text(9)});
  }
  return rows;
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

}  // namespace

ProblemResults combine(sql::Connection& db, int64_t series, OriginKind kind, int64_t problem) {
  std::vector<Row> rows = read_rows(db, series, problem);
  if (kind == OriginKind::import) {
    const auto superseded = superseded_rows(db, series, problem);
    std::erase_if(rows, [&](const Row& row) { return superseded.contains({row.perfconfig, row.origin}); });
  }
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
  results.configs.reserve(configs.size());
  for (Combined& config : configs) results.configs.push_back(std::move(config.result));
  return results;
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
