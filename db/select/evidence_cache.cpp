#include "db/select/evidence_cache.hpp"

#include <algorithm>

#include "db/select/wrong_configs.hpp"
#include "db/store/correctness.hpp"

namespace tiletune {
namespace {

// Tracks one tuned problem with the scope's operand types on which its config ran correctly.
class CorrectRun final : public Tracker {
 public:
  using View = bool;

  CorrectRun(Store& store, const Scope& scope)
      : series_(*scope.series.front()),
        operands_(scope.types),
        perfconfig_(scope.perfconfig),
        problem_(find(store)) {}

  void update(Store& store, const Additions& additions) override {
    for (const ChangedProblem& changed : additions.problems) {
      if (problem_ && problem_ != changed.text) continue;
      const auto problem = problem_in_scope(changed, series_, {operands_.front()});
      if (problem && operand_types(*problem) == operands_ && store.winner(series_, *problem) &&
          ran_correctly(store, series_, changed.text, perfconfig_)) {
        problem_ = changed.text;
      } else if (problem_) {
        problem_ = find(store);
      }
    }
  }

  std::shared_ptr<const void> make_view() override { return std::make_shared<View>(problem_.has_value()); }
  size_t rough_bytes() const override { return sizeof(*this); }

 private:
  std::optional<std::string> find(Store& store) const {
    return find_correct_run(store, series_, operands_.front(), perfconfig_,
                            [&](const Problem& problem) { return operand_types(problem) == operands_; });
  }

  Series series_;
  std::vector<DataType> operands_;
  std::string perfconfig_;
  std::optional<std::string> problem_;
};

}  // namespace

std::vector<DataType> operand_types(const Problem& problem) {
  std::vector<DataType> types;
  with_types(problem, [&](DataType type) {
    types.push_back(is_fp8(type) && is_fp8(input_type(problem)) ? input_type(problem) : type);
    return type;
  });
  return types;
}

std::vector<const Series*> series_in(const SourceList& sources) {
  std::vector<const Series*> series(sources.size());
  std::ranges::transform(sources, series.begin(), &Source::series);
  return series;
}

std::shared_ptr<const std::set<std::string>> EvidenceCache::wrong_configs(Store& store,
                                                                          const SourceList& sources) {
  return views_.get<WrongConfigs>(store, {series_in(sources)});
}

std::shared_ptr<const SpaceMap> EvidenceCache::space_map(Store& store,
                                                         const std::vector<const Series*>& series,
                                                         const std::vector<DataType>& input_types) {
  return views_.get<SpaceTracker>(store, {series, input_types});
}

bool EvidenceCache::ran_with(Store& store, const Series& series, const std::vector<DataType>& operands,
                             const std::string& perfconfig) {
  return *views_.get<CorrectRun>(store, {{&series}, operands, perfconfig});
}

}  // namespace tiletune
