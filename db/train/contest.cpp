#include "db/train/contest.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "kernels/space/automatic.hpp"
#include "kernels/space/space.hpp"

namespace tiletune {
namespace {

constexpr size_t kMostListedProblems = 4000;

ListedProblems listed_problems(const EfficiencyMatrix& matrix) {
  constexpr double kLeastWeight = 1e-9;
  const auto weight_of = [&](const EfficiencyRow& row) { return std::max(row.weight(), kLeastWeight); };
  double total = 0;
  for (const EfficiencyRow& row : matrix.rows) total += weight_of(row);
  const auto draws_up_to = [&](double sum) { return std::floor(sum / total * kMostListedProblems); };
  ListedProblems listed;
  double before = 0;
  for (const EfficiencyRow& row : matrix.rows) {
    const double after = before + weight_of(row);
    const bool samples = matrix.rows.size() > kMostListedProblems;
    const double weight = samples ? draws_up_to(after) - draws_up_to(before) : row.weight();
    before = after;
    if (samples && weight == 0) continue;
    listed.rows.push_back(&row);
    listed.weights.push_back(weight);
  }
  return listed;
}

}  // namespace

Contest::Contest(const EfficiencyMatrix& matrix, const Forest& forest, const InputNames& names,
                 std::set<std::string> wrong)
    : listed_(listed_problems(matrix)),
      op_(matrix.dataset->op),
      target_(builtin_target(matrix.dataset->setup.kernels, matrix.dataset->setup.device)),
      extremes_(target_ ? extreme_problems(op_, matrix.types.front()) : std::vector<Problem>()),
      wrong_(std::move(wrong)),
      guesser_(matrix, forest, names) {}

void Contest::enter(const ConfigTexts& configs) {
  const size_t first = configs_.size();
  for (const std::string& config : configs) {
    if (!may_be_wrong(config) && entered_.insert(config).second) configs_.push_back(config);
  }
  cells_.resize(configs_.size());
  for (const EfficiencyRow* row : listed_.rows) {
    size_t index = first;
    for (const Guesser::Cell& cell : guesser_.cells_of(*row, std::span(configs_).subspan(first)))
      cells_[index++].push_back(cell);
  }
}

bool Contest::may_be_wrong(const std::string& config) const {
  return wrong_.contains(config) || (target_ && may_settle_to_any(config, wrong_, op_));
}

bool Contest::runs_any(const std::string& config) const {
  return target_ && runs_problems(*target_, extremes_, config);
}

std::vector<size_t> Contest::all() const {
  std::vector<size_t> indices(configs_.size());
  std::iota(indices.begin(), indices.end(), 0);
  return indices;
}

std::vector<size_t> Contest::that_have_worked() const {
  const auto worked = [](const Guesser::Cell& cell) { return !cell.is_guess && cell.efficiency > 0; };
  std::vector<size_t> indices = all();
  std::erase_if(indices, [&](size_t index) { return std::ranges::none_of(cells_[index], worked); });
  return indices;
}

std::vector<size_t> Contest::timed_everywhere() const {
  std::vector<size_t> indices = that_have_worked();
  std::erase_if(indices,
                [&](size_t index) { return std::ranges::any_of(cells_[index], &Guesser::Cell::is_guess); });
  return indices;
}

ConfigTexts Contest::texts_of(std::span<const size_t> indices) const {
  ConfigTexts texts;
  for (const size_t index : indices) texts.push_back(configs_[index]);
  return texts;
}

ListChoice Contest::choice(double trust) const {
  std::vector<Contender> contenders;
  for (size_t index = 0; index < configs_.size(); ++index) {
    Contender& contender = contenders.emplace_back(Contender{.runs_any_problem = runs_any(configs_[index])});
    for (const Guesser::Cell& cell : cells_[index])
      contender.losses.push_back(loss_of(cell.efficiency * (cell.is_guess ? trust : 1)));
  }
  return {std::move(contenders), listed_.weights};
}

}  // namespace tiletune
