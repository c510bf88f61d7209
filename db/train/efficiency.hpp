#pragma once

#include <optional>
#include <span>
#include <unordered_map>
#include <vector>

#include "db/formats/dataset.hpp"
#include "db/select/learned/ranker.hpp"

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

// Finds a dataset's configs by their canonical spelling. It refers to the dataset.
class ConfigIndex {
 public:
  explicit ConfigIndex(const Dataset& dataset);

  // The perfconfigs' indices, in order, skipping those that the dataset lacks.
  std::vector<uint32_t> find(std::span<const std::string> perfconfigs) const;

 private:
  std::unordered_map<std::string_view, uint32_t> indices_;
};

// The highest efficiency among those of `configs` that were measured on the row, if any were.
std::optional<float> best_of(const EfficiencyRow& row, std::span<const uint32_t> configs);

// A floor on efficiency, so that one problem without a working config does not make a geometric mean 0.
inline constexpr double kLeastEfficiency = 0.01;

}  // namespace tiletune
