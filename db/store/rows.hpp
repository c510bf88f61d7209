#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "db/store/store.hpp"

// Helpers that work on row IDs, private to db/store.
namespace tiletune::rows {

std::optional<int64_t> find_problem(sql::Connection& db, std::string_view text);

// IDs and texts, in the order of the texts.
std::vector<std::pair<int64_t, std::string>> problems_of(sql::Connection& db, const Series& series,
                                                         std::optional<DataType> type);

// Finds or adds the build. `first_seen` replaces the stored date if it is earlier. Without it, a new build
// becomes the newest.
int64_t intern_build(sql::Connection& db, const Setup& setup, Op op, std::optional<int64_t> first_seen);

Catalog read_catalog(sql::Connection& db);

ProblemResults combine(sql::Connection& db, int64_t series, OriginKind kind, int64_t problem);
void refresh_winner(sql::Connection& db, int64_t series, OriginKind kind, int64_t problem);

// After a deletion, drops what only the deleted rows needed, and the series itself if it is empty.
void tidy_series(sql::Connection& db, int64_t series);

// Deletes the measurements that the table `retractions` covers, and returns their number.
int64_t apply_retractions(sql::Connection& db);

}  // namespace tiletune::rows
