#pragma once

#include <map>
#include <memory>
#include <set>
#include <string>
#include <unordered_map>
#include <vector>

#include "db/select/select.hpp"
#include "db/select/view_cache.hpp"

namespace tiletune {

// How close each config comes to the winner, on the tuned problems of one series and some types. It is
// thread-safe.
class EfficiencyTable {
 public:
  // A quick-tune list built greedily: each entry is the config that most improves on those before it, so
  // every prefix is a good list. Problems count by their weights. It ends once every problem's best config is
  // in it. One that lags may hold configs that are no longer `working`.
  std::vector<std::string> greedy_list(const std::set<std::string>& left_out, ListAge age) const;

  // Every config that ran correctly on a tuned problem.
  const std::set<std::string>& working() const { return configs_->working; }
  const std::set<DataType>& measured_types() const { return measured_types_; }

 private:
  friend class EfficiencyTracker;

  struct Cell {
    uint32_t config;
    float of_best;

    bool operator==(const Cell&) const = default;
  };
  struct Row {
    std::vector<Cell> cells;  // Sorted by config. Empty for a problem that has lost its winner.
    double weight = 0;

    bool operator==(const Row&) const = default;
  };
  // Versions of the table share all blocks that did not change.
  using Block = std::vector<std::shared_ptr<const Row>>;
  struct Configs {
    std::vector<std::string> texts;
    std::set<std::string> working;
  };
  struct KnownLists;

  std::vector<std::string> choose(const std::set<std::string>& left_out) const;

  std::vector<std::shared_ptr<const Block>> blocks_;
  size_t cells_ = 0;
  uint64_t version_ = 0;
  std::shared_ptr<const Configs> configs_;
  std::set<DataType> measured_types_;
  std::shared_ptr<KnownLists> known_lists_;  // All versions share them.
};

class EfficiencyTracker : public Tracker {
 public:
  using View = EfficiencyTable;

  EfficiencyTracker(Store& store, const Scope& scope) : EfficiencyTracker(store, scope, SIZE_MAX) {}

  void update(Store& store, const Additions& additions) override;
  std::shared_ptr<const void> make_view() override;
  size_t rough_bytes() const override;

 protected:
  // Takes about `most` of each type's present problems, and as large a share of later ones.
  EfficiencyTracker(Store& store, const Scope& scope, size_t most);

 private:
  using Row = EfficiencyTable::Row;

  bool is_taken(const std::string& problem, DataType type) const;
  Row row_of(const ProblemResults& results);
  void set(const Problem& problem, const ProblemResults& results);
  void count(const Row& row, DataType type, int step);

  Series series_;
  std::vector<DataType> types_;
  bool without_variants_;
  std::map<DataType, size_t> one_in_;
  EfficiencyTable table_;
  std::map<size_t, EfficiencyTable::Block> changed_blocks_;
  std::unordered_map<std::string, size_t> row_numbers_;
  std::unordered_map<std::string, uint32_t> config_numbers_;
  std::vector<int64_t> rows_by_config_;
  std::map<DataType, int64_t> rows_by_type_;
};

// A sample of the problems, which is quick to read however many there are.
class SampledEfficiencyTracker final : public EfficiencyTracker {
 public:
  SampledEfficiencyTracker(Store& store, const Scope& scope) : EfficiencyTracker(store, scope, kProblems) {}

 private:
  static constexpr size_t kProblems = 500;
};

}  // namespace tiletune
