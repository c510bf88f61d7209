#include "db/train/cross_validation.hpp"

#include <algorithm>
#include <array>
#include <map>

#include "base/interruption.hpp"
#include "db/select/select.hpp"
#include "db/train/boosting.hpp"
#include "db/train/make_ranker.hpp"
#include "kernels/space/space.hpp"
#include "schemas/similarity.hpp"

namespace tiletune {
namespace {

constexpr std::array<size_t, 6> kLengths{1, 2, 4, 8, 16, kDefaultListSize};
constexpr size_t kMostJudgedPerFold = 400;

class Scores {
 public:
  explicit Scores(const Dataset& dataset)
      : index_(dataset),
        target_(dataset.setup.kernels == kBuiltinKernels ? target_for(dataset.setup.device) : std::nullopt) {}

  void judge(const Predictor& predictor, const EfficiencyRow& row) {
    throw_if_interrupted();
    const std::vector<std::string> list = predictor.list(input_type(row.problem()));
    std::vector<std::string> ranking = predictor.rank(row.problem());
    const auto first = std::ranges::find_if(ranking, [&](const std::string& perfconfig) {
      return !target_ || !why_inapplicable(*target_, row.problem(), perfconfig);
    });
    ++judged_;
    if (first != ranking.end() && best_of(row, index_.find({&*first, 1}))) ++first_measured_;
    std::vector<uint32_t> ranked = index_.find(ranking);
    std::erase_if(ranked,
                  [&](uint32_t config) { return !row.of(config) || (target_ && row.of(config) == 0); });
    for (size_t index = 0; index < kLengths.size(); ++index) {
      const auto front = [&](const auto& all) {
        return std::span(all).first(std::min(kLengths[index], all.size()));
      };
      if (const auto best = best_of(row, index_.find(front(list)))) list_[index].push_back(*best);
      if (const auto best = best_of(row, front(ranked))) ranked_[index].push_back(*best);
    }
  }

  CrossValidation result(size_t folds) const {
    CrossValidation result{.folds = folds,
                           .first_choice_measured = static_cast<double>(first_measured_) / judged_};
    for (size_t index = 0; index < kLengths.size(); ++index) {
      result.lengths.push_back({kLengths[index], summarize(list_[index]), summarize(ranked_[index])});
    }
    return result;
  }

 private:
  ConfigIndex index_;
  std::optional<Target> target_;
  std::array<std::vector<double>, kLengths.size()> list_;
  std::array<std::vector<double>, kLengths.size()> ranked_;
  int judged_ = 0;
  int first_measured_ = 0;
};

}  // namespace

EfficiencySummary summarize(std::span<const double> efficiencies) {
  if (efficiencies.empty()) return {};
  return {efficiencies.size(), geometric_mean(efficiencies), std::ranges::min(efficiencies)};
}

CrossValidation cross_validate(const EfficiencyMatrix& matrix, size_t most_folds) {
  std::map<std::vector<double>, size_t> fold_of;
  for (const EfficiencyRow& row : matrix.rows) fold_of[layer_key(row.problem())] = 0;
  const size_t folds = std::min(most_folds, fold_of.size());
  if (folds < 2) return {};
  size_t next = 0;
  for (auto& [layer, fold] : fold_of) fold = next++ % folds;

  Scores scores(*matrix.dataset);
  for (size_t fold = 0; fold < folds; ++fold) {
    EfficiencyMatrix training{.dataset = matrix.dataset, .types = matrix.types};
    std::vector<const EfficiencyRow*> held_out;
    for (const EfficiencyRow& row : matrix.rows) {
      fold_of[layer_key(row.problem())] == fold ? held_out.push_back(&row) : training.rows.push_back(row);
    }
    EfficiencyMatrix teaching = with_related_types(training);
    std::erase_if(teaching.rows, [&](const EfficiencyRow& row) {
      const auto found = fold_of.find(layer_key(row.problem()));
      return found != fold_of.end() && found->second == fold;
    });
    Ranker ranker = make_ranker(training, train_forest(teaching));
    add_winners(training, ranker);
    const Predictor predictor(std::move(ranker));
    const size_t count = std::min(held_out.size(), kMostJudgedPerFold);
    for (size_t index = 0; index < count; ++index)
      scores.judge(predictor, *held_out[index * held_out.size() / count]);
  }
  return scores.result(folds);
}

}  // namespace tiletune
