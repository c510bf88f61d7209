#include "db/train/cross_validation.hpp"

#include <algorithm>
#include <array>
#include <map>

#include "base/parallel.hpp"
#include "db/select/select.hpp"
#include "db/train/boosting.hpp"
#include "db/train/make_ranker.hpp"
#include "kernels/space/space.hpp"
#include "schemas/similarity.hpp"

namespace tiletune {
namespace {

constexpr std::array<size_t, 6> kLengths{1, 2, 4, 8, 16, kDefaultListSize};
constexpr size_t kMostJudgedPerFold = 2000;

struct Curves {
  Curve list{kLengths.back()};
  Curve ranked{kLengths.back()};

  bool is_empty() const { return list.at(0).problems == 0; }

  HeldOutScore at(size_t length) const {
    HeldOutScore score{list.at(length), ranked.at(length)};
    score.ranked.measured.reset();
    return score;
  }
};

class Scores {
 public:
  Scores(const Dataset& dataset, const StoredSeries* stored)
      : dataset_(dataset),
        stored_(stored),
        index_(dataset),
        target_(builtin_target(dataset.setup.kernels, dataset.setup.device)) {}

  void judge(const Predictor& predictor, const std::vector<const EfficiencyRow*>& rows) {
    std::map<DataType, ListJudge> judges;
    for (const DataType type : predictor.ranker().types)
      judges.try_emplace(type, dataset_, predictor.list(type), stored_);
    const size_t count = std::min(rows.size(), kMostJudgedPerFold);
    for (size_t index = 0; index < count; ++index) {
      const EfficiencyRow& row = *rows[index * rows.size() / count];
      const Outcomes listed = judges.at(input_type(row.problem())).outcomes(row);
      const std::vector<std::string> ranking = predictor.rank(row.problem());
      const Outcomes ranked = measured_outcomes(ranking, row);
      if (is_first_measured(ranking, row)) ++first_measured_;
      for (Curves* curves : {&all_, plain_form_of(row.problem()) ? &variants_ : &plain_}) {
        curves->list.add(listed, row.weight());
        curves->ranked.add(ranked, row.weight());
      }
    }
  }

  CrossValidation result(size_t folds) const {
    CrossValidation result{
        .folds = folds,
        .first_choice_measured = first_measured_ / static_cast<double>(all_.list.at(0).problems)};
    for (const size_t length : kLengths) {
      LengthScore& score = result.lengths.emplace_back(LengthScore{all_.at(length), length});
      if (plain_.is_empty() || variants_.is_empty()) continue;
      score.plain = plain_.at(length);
      score.variants = variants_.at(length);
    }
    return result;
  }

 private:
  // A built-in config that does not work is never offered, so it takes no place.
  Outcomes measured_outcomes(const std::vector<std::string>& ranking, const EfficiencyRow& row) const {
    Outcomes outcomes;
    for (const uint32_t config : index_.find(ranking)) {
      if (const auto efficiency = row.of(config); efficiency && (!target_ || *efficiency > 0))
        outcomes.push_back(efficiency);
    }
    return outcomes;
  }

  bool is_first_measured(const std::vector<std::string>& ranking, const EfficiencyRow& row) const {
    const auto first = std::ranges::find_if(ranking, [&](const std::string& perfconfig) {
      return !target_ || !why_inapplicable(*target_, row.problem(), perfconfig);
    });
    return first != ranking.end() && index_.efficiency_on(row, *first);
  }

  const Dataset& dataset_;
  const StoredSeries* stored_;
  ConfigIndex index_;
  std::optional<Target> target_;
  Curves all_;
  Curves plain_;
  Curves variants_;
  int first_measured_ = 0;
};

}  // namespace

CrossValidation cross_validate(const EfficiencyMatrix& matrix, size_t most_folds,
                               const StoredSeries* stored) {
  std::map<std::vector<double>, size_t> fold_of;
  for (const EfficiencyRow& row : matrix.rows) fold_of[layer_key(row.problem())] = 0;
  const size_t folds = std::min(most_folds, fold_of.size());
  if (folds < 2) return {};
  size_t next = 0;
  for (auto& [layer, fold] : fold_of) fold = next++ % folds;

  std::vector<Ranker> rankers(folds);
  std::vector<std::vector<const EfficiencyRow*>> held_out(folds);
  in_parallel(folds, [&](size_t fold) {
    EfficiencyMatrix training{.dataset = matrix.dataset, .types = matrix.types};
    for (const EfficiencyRow& row : matrix.rows) {
      fold_of.at(layer_key(row.problem())) == fold ? held_out[fold].push_back(&row)
                                                   : training.rows.push_back(row);
    }
    EfficiencyMatrix teaching = with_related_types(training);
    std::erase_if(teaching.rows, [&](const EfficiencyRow& row) {
      const auto found = fold_of.find(layer_key(row.problem()));
      return found != fold_of.end() && found->second == fold;
    });
    rankers[fold] = make_ranker(training, train_forest(teaching));
    add_winners(training, rankers[fold]);
  });
  Scores scores(*matrix.dataset, stored);
  for (size_t fold = 0; fold < folds; ++fold)
    scores.judge(Predictor(std::move(rankers[fold])), held_out[fold]);
  return scores.result(folds);
}

}  // namespace tiletune
