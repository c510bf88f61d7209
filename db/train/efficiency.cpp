#include "db/train/efficiency.hpp"

#include <algorithm>
#include <set>

#include "db/select/sources.hpp"
#include "kernels/space/automatic.hpp"
#include "kernels/space/space.hpp"

namespace tiletune {

EfficiencyRow row_of(const MeasuredProblem& measured) {
  EfficiencyRow row{.measured = &measured};
  const std::vector<double> speeds = speeds_over_winner(measured.results);
  for (size_t place = 0; place < speeds.size(); ++place) {
    const MeasuredConfig& result = measured.results[place];
    if (result.status != Status::ok) {
      row.cells.push_back({result.config, 0});
    } else if (speeds[place] > 0) {
      // Cap at 1: the winner was timed carefully, so a faster time is noise.
      row.cells.push_back({result.config, static_cast<float>(std::min(1.0, speeds[place]))});
    }
  }
  std::ranges::sort(row.cells, {}, &Efficiency::config);
  return row;
}

std::optional<float> EfficiencyRow::of(uint32_t config) const {
  const auto found =
      std::lower_bound(cells.begin(), cells.end(), config,
                       [](const Efficiency& cell, uint32_t wanted) { return cell.config < wanted; });
  return found != cells.end() && found->config == config ? std::optional(found->value) : std::nullopt;
}

ConfigContext EfficiencyMatrix::context() const {
  return {dataset->setup.kernels, dataset->setup.device.arch, dataset->op, types.front()};
}

EfficiencyMatrix efficiency_matrix(const Dataset& dataset, const TypeGroup& types) {
  EfficiencyMatrix matrix{.dataset = &dataset, .types = types};
  for (const MeasuredProblem& measured : dataset.problems) {
    if (measured.has_winner && std::ranges::count(types, input_type(measured.problem)) > 0)
      matrix.rows.push_back(row_of(measured));
  }
  return matrix;
}

EfficiencyMatrix with_related_types(EfficiencyMatrix matrix) {
  const DataType own = matrix.types.front();
  if (matrix.dataset->setup.kernels != kBuiltinKernels || own == DataType::f32) return matrix;
  for (const MeasuredProblem& measured : matrix.dataset->problems) {
    const DataType type = input_type(measured.problem);
    if (measured.has_winner && type != DataType::f32 && type != own && type != twin_type(own))
      matrix.rows.push_back(row_of(measured));
  }
  return matrix;
}

InputNames input_names_of(const EfficiencyMatrix& matrix) {
  const Dataset& dataset = *matrix.dataset;
  if (has_version_tables(dataset.setup.kernels) && !is_named(dataset.op)) return {};
  std::vector<Problem> problems;
  std::set<uint32_t> measured;
  for (const EfficiencyRow& row : matrix.rows) {
    problems.push_back(row.problem());
    for (const Efficiency& cell : row.cells) measured.insert(cell.config);
  }
  std::vector<std::vector<ConfigField>> configs;
  configs.reserve(measured.size());
  for (const uint32_t config : measured)
    configs.push_back(user_config_fields(matrix.text_of(config), dataset.fields));
  return input_names(problems, configs);
}

std::vector<TypeGroup> type_groups(const Dataset& dataset, bool merge) {
  std::set<DataType> types;
  for (const MeasuredProblem& measured : dataset.problems) {
    if (measured.has_winner) types.insert(input_type(measured.problem));
  }
  std::vector<TypeGroup> groups;
  for (const DataType type : types) {
    if (merge && type == DataType::bf16 && types.contains(DataType::f16)) {
      groups.back().push_back(type);
    } else {
      groups.push_back({type});
    }
  }
  return groups;
}

ConfigIndex::ConfigIndex(const Dataset& dataset)
    : target_(builtin_target(dataset.setup.kernels, dataset.setup.device)) {
  for (uint32_t index = 0; index < dataset.configs.size(); ++index)
    indices_.emplace(dataset.configs[index].text, index);
}

std::vector<uint32_t> ConfigIndex::find(std::span<const std::string> perfconfigs) const {
  std::vector<uint32_t> configs;
  for (const std::string& perfconfig : perfconfigs) {
    if (const auto index = index_of(perfconfig)) configs.push_back(*index);
  }
  return configs;
}

std::optional<uint32_t> ConfigIndex::index_of(const std::string& perfconfig) const {
  const auto found = indices_.find(perfconfig);
  return found != indices_.end() ? std::optional(found->second) : std::nullopt;
}

uint32_t ConfigIndex::add(const std::string& perfconfig) {
  return indices_.try_emplace(perfconfig, indices_.size()).first->second;
}

std::optional<float> ConfigIndex::efficiency_on(const EfficiencyRow& row,
                                                const std::string& perfconfig) const {
  const auto stored_under = [&](const std::string& text) {
    const auto config = index_of(text);
    return config ? row.of(*config) : std::nullopt;
  };
  const std::optional<float> own = stored_under(perfconfig);
  return own || !target_ ? own : stored_under(settled_perfconfig(*target_, row.problem(), perfconfig));
}

}  // namespace tiletune
