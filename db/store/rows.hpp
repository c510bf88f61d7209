#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "db/store/store.hpp"

// Helpers that work on row IDs, private to db/store.
namespace tiletune::rows {

std::optional<int64_t> find_problem(sql::Connection& db, std::string_view text);
std::optional<int64_t> find_problem(sql::Connection& db, const Series& series, const Problem& problem);
std::optional<int64_t> find_series(sql::Connection& db, const Setup& setup, Op op, OriginKind kind);
std::optional<int64_t> find_origin(sql::Connection& db, const Origin& origin);

// A stamp above all that the database has given or merged. It is the time of day unless that is too low.
int64_t next_stamp(sql::Connection& db);

// FNV-1a of lines.
struct LineHash {
  void add(std::string_view line) {
    constexpr uint64_t kPrime = 0x100000001b3;
    for (const char letter : line) value = (value ^ static_cast<unsigned char>(letter)) * kPrime;
    value = (value ^ '\n') * kPrime;
  }

  uint64_t value = 0xcbf29ce484222325;
};

// IDs and texts, in the order of the texts.
std::vector<std::pair<int64_t, std::string>> problems_of(sql::Connection& db, const Series& series,
                                                         std::optional<DataType> type);

int64_t intern_space(sql::Connection& db, std::vector<std::string> perfconfigs);
std::vector<std::string> space_texts(sql::Connection& db, int64_t space);
std::vector<int64_t> current_spaces(sql::Connection& db, int64_t series, int64_t problem);
StatedWork current_work(sql::Connection& db, int64_t series, int64_t problem);

// Stores a runner's names for a build's fields, unless there are none.
void name_fields(sql::Connection& db, int64_t build, const std::vector<std::string>& fields);

Catalog read_catalog(sql::Connection& db);

ProblemResults combine(sql::Connection& db, int64_t series, OriginKind kind, int64_t problem);
// Call it when a sweep has stored a winner with this stamp. See Measurement::replaces_earlier_times.
void uphold_verdict(sql::Connection& db, int64_t series, int64_t problem, int64_t stamp);
void refresh_winner(sql::Connection& db, int64_t series, OriginKind kind, int64_t problem);

// Tells caches that this problem has new rows, or without a problem that any rows may no longer count.
void note_change(sql::Connection& db, std::optional<int64_t> problem);

// After a deletion, drops what only the deleted rows needed, and the series itself if it is empty.
void tidy_series(sql::Connection& db, int64_t series);

// Drops the origins that have neither measurements nor weights.
void drop_unused_origins(sql::Connection& db);

// The lowest epoch that no retraction of this source or host covers, or none if all are covered.
std::optional<int64_t> unretracted_epoch(sql::Connection& db, const std::string& source,
                                         const std::string& host);

// Deletes the measurements that the table `retractions` covers, and returns their number.
int64_t apply_retractions(sql::Connection& db);

}  // namespace tiletune::rows
