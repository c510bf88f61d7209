#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "schemas/measurement.hpp"

namespace tiletune {

class Store;
struct Series;

struct MeasuredConfig {
  uint32_t config = 0;  // An index into Dataset::configs.
  Status status = Status::ok;
  double nanoseconds = 0;             // 0 without a time.
  double nanoseconds_under_load = 0;  // 0 unless it raced under load beside the winner.
};

struct MeasuredProblem {
  Problem problem;
  bool has_winner = false;  // If so, it is the first result.
  std::vector<MeasuredConfig> results;
  double weight = 1;  // How much it counts in lists and reports.
};

struct DatasetConfig {
  std::string text;      // The perfconfig in its newest syntax version.
  std::string spelling;  // The oldest syntax in which it was imported; otherwise the same as `text`.
  bool was_wrong_elsewhere = false;  // In another series of the device, such as an earlier build.
};

// One series' measurements in memory, with repeats combined. Lists, models and reports are made from these.
struct Dataset {
  Setup setup;
  Op op;
  std::vector<std::string> fields;        // The perfconfig fields' names, as given by a runner.
  std::vector<DatasetConfig> configs;     // Sorted by text.
  std::vector<MeasuredProblem> problems;  // Sorted by text.
};

Dataset load_dataset(Store& store, const Series& series);

// Visits the problems that `load_dataset` would hold, one at a time. `type` is the input type; nullopt means
// all.
void for_each_measured(Store& store, const Series& series, std::optional<DataType> type,
                       const std::function<uint32_t(const std::string& perfconfig)>& index_of,
                       const std::function<void(MeasuredProblem)>& visit);

// Each result's speed over the first one's, by the rule in db/store/speeds.hpp.
std::vector<double> speeds_over_winner(std::span<const MeasuredConfig> results);

// The texts of the configs that have a wrong result, or the mark of one elsewhere.
std::set<std::string> wrong_configs_in(const Dataset& dataset);
// Marks those of `perfconfigs` that the dataset does not yet show to be wrong.
void mark_wrong_elsewhere(std::set<std::string> perfconfigs, Dataset& dataset);

}  // namespace tiletune
