#pragma once

#include <optional>
#include <span>
#include <unordered_map>
#include <vector>

#include "db/formats/dataset.hpp"
#include "db/select/learned/ranker.hpp"
#include "kernels/space/target.hpp"

namespace tiletune {

// A config's efficiency on a problem is its speed over the winner's: 1 at best, and 0 if it does not work.
// A pair that was not measured has none.
struct Efficiency {
  uint32_t config = 0;
  float value = 0;
};

struct EfficiencyRow {
  const MeasuredProblem* measured = nullptr;
  std::vector<Efficiency> cells;  // Sorted by config.

  const Problem& problem() const { return measured->problem; }
  double weight() const { return measured->weight; }
  std::optional<float> of(uint32_t config) const;
};

// The problem must have a winner. The row points to it.
EfficiencyRow row_of(const MeasuredProblem& measured);

// One row for each problem that has one of these input types and a winner. It points into the dataset.
struct EfficiencyMatrix {
  const Dataset* dataset = nullptr;
  TypeGroup types;
  std::vector<EfficiencyRow> rows;

  const std::string& text_of(uint32_t config) const { return dataset->configs[config].text; }
  ConfigContext context() const;
};

EfficiencyMatrix efficiency_matrix(const Dataset& dataset, const TypeGroup& types);

// Adds other input types' rows, to form a model's training set. The built-in kernels tile all types but f32
// alike, so a type with few measurements gains from the others. An f16/bf16 twin that the matrix leaves out
// is not added.
EfficiencyMatrix with_related_types(EfficiencyMatrix matrix);

// What the features of the matrix's model stand for.
InputNames input_names_of(const EfficiencyMatrix& matrix);

// The input types that have winners, with f16 and bf16 in one group if `merge`.
std::vector<TypeGroup> type_groups(const Dataset& dataset, bool merge);

// Finds a dataset's configs by their canonical spelling.
class ConfigIndex {
 public:
  explicit ConfigIndex(const Dataset& dataset);

  // The perfconfigs' indices, in order, skipping those that the dataset lacks.
  std::vector<uint32_t> find(std::span<const std::string> perfconfigs) const;
  std::optional<uint32_t> index_of(const std::string& perfconfig) const;
  // Gives it the next index, unless it has one.
  uint32_t add(const std::string& perfconfig);

  // The config's efficiency, if it was measured on the row. An automatic config has that of the one it
  // settles to, unless an import gave it a time of its own.
  std::optional<float> efficiency_on(const EfficiencyRow& row, const std::string& perfconfig) const;

 private:
  std::unordered_map<std::string, uint32_t> indices_;
  std::optional<Target> target_;  // For the built-in kernels.
};

// A floor on efficiency, so that one problem without a working config does not make a geometric mean 0.
inline constexpr double kLeastEfficiency = 0.01;

}  // namespace tiletune
