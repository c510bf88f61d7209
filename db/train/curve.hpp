#pragma once

#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "db/store/spaces.hpp"
#include "db/train/efficiency.hpp"
#include "kernels/space/target.hpp"

// A list's efficiency by length. Every figure that is shown for a list comes from here.
namespace tiletune {

struct EfficiencySummary {
  size_t problems = 0;
  double mean = 0;   // Geometric, and weighted.
  double worst = 0;  // Of all the problems, whatever their weights.
  // For a list, the share of (entry, problem) pairs whose outcome is known. Under 1, `mean` and `worst` are
  // lower bounds.
  std::optional<double> measured;
};

// Sums up problems' efficiencies. If all weights are 0, the problems count alike.
class EfficiencyTally {
 public:
  void add(double efficiency, double weight);
  EfficiencySummary summary() const;

 private:
  size_t problems_ = 0;
  double log_sum_ = 0;
  double weighted_log_sum_ = 0;
  double weight_ = 0;
  double worst_ = 1;
};

// Each list entry's efficiency on one problem. It is 0 if the entry does not work there, and missing if the
// entry may apply but was not timed.
using Outcomes = std::vector<std::optional<float>>;

// The highest known efficiency, or 0.
float best_known(const Outcomes& outcomes);

// The series that a dataset was loaded from. It knows a runner's spaces, which a dataset does not hold.
struct StoredSeries {
  Store& store;
  const Series& series;
};

// Finds a list's outcomes on a dataset's problems.
class ListJudge {
 public:
  // The entries are in their canonical spelling, and need not be in the dataset.
  ListJudge(const Dataset& dataset, std::span<const std::string> list, const StoredSeries* stored = nullptr);

  Outcomes outcomes(const EfficiencyRow& row);
  // The same, but an entry that does not apply is missing too.
  Outcomes measured(const EfficiencyRow& row) const;

  // For rows that are not the dataset's: the index that their cells must give the config.
  uint32_t index_for(const std::string& perfconfig);

 private:
  const std::vector<bool>& outside_space(const Problem& problem);

  std::vector<std::string> list_;
  ConfigIndex index_;
  std::optional<Target> target_;  // For the built-in kernels.
  const StoredSeries* stored_;    // For all others.
  std::map<SpaceIds, std::vector<bool>> outside_spaces_;
};

// Every length is judged on all the problems that were added, by its best entry that was timed there.
class Curve {
 public:
  explicit Curve(size_t longest = 0) : points_(longest + 1) {}

  // Outcomes past the longest length are ignored.
  void add(const Outcomes& outcomes, double weight);
  void add(const EfficiencyMatrix& matrix, std::span<const std::string> list);

  // A length past the list's end gives the whole list's figures.
  EfficiencySummary at(size_t length) const;

 private:
  struct Point {
    EfficiencyTally tally;
    size_t pairs = 0;
    size_t known_pairs = 0;
  };

  std::vector<Point> points_;  // By length, from 0.
};

// The list's curve on a series' problems of these input types. It holds one problem's results at a time.
Curve stored_curve(const StoredSeries& stored, const TypeGroup& types, std::span<const std::string> list);

}  // namespace tiletune
