#include "db/train/contenders.hpp"

#include <algorithm>
#include <cmath>
#include <map>

#include "base/interruption.hpp"
#include "kernels/space/automatic.hpp"
#include "kernels/space/space.hpp"

namespace tiletune {

// A problem's weight drops with each chosen config that serves it, so unusual problems are covered before
// common ones get a third choice.
ConfigTexts specialists(const EfficiencyMatrix& matrix, const std::set<std::string>& wrong_texts,
                        size_t most) {
  constexpr float kNearlyBest = 0.97F;
  std::vector<bool> wrong(matrix.dataset->configs.size());
  for (size_t config = 0; config < wrong.size(); ++config)
    wrong[config] = wrong_texts.contains(matrix.text_of(config));
  std::map<uint32_t, std::vector<size_t>> served;
  for (size_t row = 0; row < matrix.rows.size(); ++row) {
    float best = 0;
    for (const Efficiency& cell : matrix.rows[row].cells)
      best = std::max(best, wrong[cell.config] ? 0 : cell.value);
    for (const Efficiency& cell : matrix.rows[row].cells) {
      if (!wrong[cell.config] && cell.value > 0 && cell.value >= best * kNearlyBest)
        served[cell.config].push_back(row);
    }
  }
  std::vector<int64_t> votes(matrix.rows.size(), int64_t{1} << 30);
  ConfigTexts chosen;
  while (!served.empty() && chosen.size() < most) {
    throw_if_interrupted();
    auto best = served.begin();
    int64_t most_votes = 0;
    for (auto each = served.begin(); each != served.end(); ++each) {
      int64_t sum = 0;
      for (const size_t row : each->second) sum += votes[row];
      if (sum > most_votes) std::tie(best, most_votes) = std::pair(each, sum);
    }
    chosen.push_back(matrix.text_of(best->first));
    for (const size_t row : best->second) votes[row] = std::max<int64_t>(1, votes[row] / 8);
    served.erase(best);
  }
  return chosen;
}

ConfigTexts all_rounders(const EfficiencyMatrix& matrix, const ConfigTest& runs_any) {
  constexpr size_t kMost = 192;
  constexpr int kUniversal = 16;
  std::map<uint32_t, int64_t> merits;
  for (const EfficiencyRow& row : matrix.rows) {
    for (const Efficiency& cell : row.cells) {
      if (cell.value > 0) merits[cell.config] += std::lround(std::pow(cell.value, 8) * 1000);
    }
  }
  std::vector<uint32_t> configs;
  configs.reserve(merits.size());
  for (const auto& [config, merit] : merits) configs.push_back(config);
  std::ranges::stable_sort(configs, std::greater(), [&](uint32_t config) { return merits[config]; });
  ConfigTexts best;
  int universal = 0;
  for (const uint32_t config : configs) {
    const bool is_wanted_universal = universal < kUniversal && runs_any(matrix.text_of(config));
    universal += int{is_wanted_universal};
    if (is_wanted_universal || best.size() < kMost) best.push_back(matrix.text_of(config));
  }
  return best;
}

ConfigTexts timed_everywhere(const EfficiencyMatrix& matrix, std::span<const EfficiencyRow* const> rows,
                             bool with_automatic) {
  const Dataset& dataset = *matrix.dataset;
  std::set<uint32_t> working;
  for (const EfficiencyRow* row : rows) {
    for (const Efficiency& cell : row->cells) {
      if (cell.value > 0) working.insert(cell.config);
    }
  }
  ConfigTexts configs;
  std::set<std::string> forms;
  for (const uint32_t config : working) {
    configs.push_back(matrix.text_of(config));
    if (!with_automatic) continue;
    for (std::string& form : automatic_forms(configs.back(), dataset.op)) forms.insert(std::move(form));
  }
  configs.insert(configs.end(), forms.begin(), forms.end());

  const std::optional<Target> target = builtin_target(dataset.setup.kernels, dataset.setup.device);
  const ConfigIndex index(dataset);
  std::erase_if(configs, [&](const std::string& config) {
    throw_if_interrupted();
    return std::ranges::any_of(rows, [&](const EfficiencyRow* row) {
      return !index.efficiency_on(*row, config) && (!target || runs_problem(*target, row->problem(), config));
    });
  });
  return configs;
}

ConfigTexts neighbours_of(std::span<const std::string> entries, std::span<const std::string> known, Op op) {
  constexpr ptrdiff_t kFarthest = 2;
  constexpr size_t kFewValues = 6;
  std::map<std::pair<const KernelFamily*, size_t>, std::set<int>> seen;
  for (const std::string& text : known) {
    const BuiltinConfig config = parse_builtin_config(text, op);
    for (size_t field = 0; field < config.values.size(); ++field)
      seen[{config.family, field}].insert(config.values[field]);
  }
  for (auto& [field, values] : seen) values.insert(2 * *values.rbegin());
  ConfigTexts neighbours;
  for (const std::string& text : entries) {
    const BuiltinConfig entry = parse_builtin_config(text, op);
    for (size_t field = 0; !entry.flaw && field < entry.values.size(); ++field) {
      if (is_automatic_field(entry, field)) continue;
      const std::set<int>& values = seen[{entry.family, field}];
      ptrdiff_t distance = -std::distance(values.begin(), values.lower_bound(entry.values[field]));
      for (const int value : values) {
        if (std::abs(distance++) > kFarthest && values.size() > kFewValues) continue;
        FieldValues changed = entry.values;
        changed[field] = value;
        neighbours.push_back(canonical_text(*entry.space, *entry.family, changed));
      }
    }
  }
  return neighbours;
}

}  // namespace tiletune
