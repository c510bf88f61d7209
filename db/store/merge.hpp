#pragma once

#include <filesystem>
#include <functional>
#include <string>

#include "db/store/measurement_writer.hpp"

namespace tiletune {

struct MergeResult {
  std::string import_id;  // For `forget --import`.
  WriteCounts counts;
  int64_t retracted = 0;  // Stored measurements that the other database had forgotten.
};

// Atomically merges in another tiletune database's measurements, spaces, weights, builds and retractions.
// Repeating a merge changes nothing, and the order of merges does not matter. The other file is only read.
// Throws InputError if it is not a tiletune database.
MergeResult merge_database(Store& store, const std::filesystem::path& other);

struct MergeFilter {
  std::function<bool(const Series&)> takes_series = [](const Series&) { return true; };
  std::function<bool(const Series&, const Problem&)> takes_problem = [](const Series&, const Problem&) {
    return true;
  };
  // A problem's weights go with its measurements. This says whose weights go even without.
  std::function<bool(const Origin&)> takes_all_weights = [](const Origin&) { return true; };
};

// Copies part of a database, with all that puts those rows in order.
void copy_part(Store& from, Store& into, const MergeFilter& filter);

}  // namespace tiletune
