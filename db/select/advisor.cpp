#include "db/select/advisor.hpp"

#include <algorithm>
#include <map>
#include <mutex>

#include "db/select/sources.hpp"
#include "db/store/ranker_store.hpp"

namespace tiletune {
namespace {

// With `merge`, prefers the ranker trained on both f16 and bf16, then one trained on either. Without it,
// accepts only a ranker trained on exactly this type.
std::optional<int64_t> choose_ranker(const std::vector<StoredRanker>& rankers, DataType type, bool merge) {
  std::vector<TypeGroup> wanted{{type}};
  if (const auto twin = twin_type(type); twin && merge)
    wanted = {{DataType::f16, DataType::bf16}, {type}, {*twin}};
  for (const TypeGroup& types : wanted) {
    const auto found = std::ranges::find(rankers, to_string(types), &StoredRanker::types);
    if (found != rankers.end()) return found->id;
  }
  return std::nullopt;
}

class LearnedAdvisor final : public Advisor {
 public:
  explicit LearnedAdvisor(const EmbeddedTables& tables) : tables_(tables) {}

  std::vector<std::string> rank(Store& store, const Series& series, const Problem& problem,
                                bool merge) const override {
    const auto predictor = trained_size(store, series, kRankerFormat, kWideRankerFormat)
                               ? find(store, series, input_type(problem), merge)
                               : nullptr;
    return predictor ? predictor->rank(problem) : std::vector<std::string>();
  }

  // A trained list is used only if nothing was measured or reweighted since, because it must cover every
  // known problem. A model, by contrast, stays useful as measurements arrive.
  std::vector<std::string> list(Store& store, const Series& series, DataType type,
                                bool merge) const override {
    const bool is_current =
        trained_size(store, series, kRankerFormat, kWideRankerFormat) == store.size_of(series).measurements &&
        !is_reweighted_since_training(store, series);
    const auto predictor = is_current ? find(store, series, type, merge) : nullptr;
    return predictor ? predictor->list(type) : std::vector<std::string>();
  }

  std::optional<std::vector<std::string>> untimed(Store& store, const Series& series, DataType type,
                                                  bool merge) const override {
    const auto predictor = find(store, series, type, merge);
    if (!predictor) return std::nullopt;
    // An earlier release's ranker says of no entry whether it was timed.
    const Ranker& ranker = predictor->ranker();
    if (ranker.untimed.empty() && std::ranges::none_of(ranker.configs, &RankerConfig::is_timed_everywhere))
      return std::nullopt;
    return ranker.untimed;
  }

  std::optional<TableList> embedded(const Query& query, Op op, DataType type,
                                    const Problem* problem) const override {
    return tables_.answer(query, op, type, problem);
  }

 private:
  std::shared_ptr<const Predictor> find(Store& store, const Series& series, DataType type, bool merge) const {
    constexpr size_t kMostCached = 64;
    const auto id =
        choose_ranker(stored_rankers(store, series), on_arch(type, series.setup.device.arch), merge);
    if (!id) return nullptr;
    const std::lock_guard lock(mutex_);
    if (const auto cached = predictors_.find(*id); cached != predictors_.end()) return cached->second;
    const auto text = ranker_text(store, *id);
    if (!text) return nullptr;
    if (predictors_.size() == kMostCached) predictors_.erase(predictors_.begin());
    try {
      return predictors_[*id] = std::make_shared<const Predictor>(parse_ranker(*text));
    } catch (const InputError&) {
      return predictors_[*id] = nullptr;  // A later release trained it, and near shapes can still answer.
    }
  }

  const EmbeddedTables& tables_;
  mutable std::mutex mutex_;
  mutable std::map<int64_t, std::shared_ptr<const Predictor>> predictors_;
};

}  // namespace

std::unique_ptr<Advisor> make_advisor(const EmbeddedTables& tables) {
  return std::make_unique<LearnedAdvisor>(tables);
}

}  // namespace tiletune
