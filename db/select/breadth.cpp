#include "db/select/breadth.hpp"

#include <algorithm>

namespace tiletune {
namespace {

constexpr int64_t kShareNeeded = 4;
constexpr int64_t kAlwaysBroadEnough = 128;
constexpr int64_t kMostCounted = kShareNeeded * kAlwaysBroadEnough;

class TunedCounts final : public Tracker {
 public:
  using View = std::map<int64_t, int64_t>;

  TunedCounts(Store& store, const Scope& scope) : types_(scope.types) {
    for (const Series* series : scope.series) count(store, tallies_[series->id] = {*series});
  }

  void update(Store& store, const Additions& additions) override {
    for (const int64_t series : additions.series) {
      Tally& tally = tallies_.at(series);
      for (const ChangedProblem& changed : additions.problems) {
        const bool is_full = std::ssize(tally.problems) == kMostCounted;
        const bool was_counted = std::ranges::count(tally.problems, changed.id) > 0;
        if (is_full && !was_counted) continue;
        const auto problem = problem_in_scope(changed, tally.series, types_);
        if (!problem || store.winner(tally.series, *problem).has_value() == was_counted) continue;
        was_counted ? count(store, tally) : tally.problems.push_back(changed.id);
      }
    }
  }

  std::shared_ptr<const void> make_view() override {
    const auto view = std::make_shared<View>();
    for (const auto& [series, tally] : tallies_)
      view->emplace_hint(view->end(), series, std::ssize(tally.problems));
    return view;
  }

  size_t rough_bytes() const override {
    return tallies_.size() * (sizeof(Tally) + kMostCounted * sizeof(int64_t));
  }

 private:
  struct Tally {
    Series series;
    std::vector<int64_t> problems;
  };

  void count(Store& store, Tally& tally) const {
    tally.problems.clear();
    for (const DataType type : types_) {
      std::ranges::copy(store.tuned_problems(tally.series, type, kMostCounted - std::ssize(tally.problems)),
                        std::back_inserter(tally.problems));
    }
  }

  std::vector<DataType> types_;
  std::map<int64_t, Tally> tallies_;
};

}  // namespace

Breadth::Breadth(ViewCache& views, Store& store, const std::vector<SourceList>& source_lists,
                 std::vector<DataType> types)
    : views_(views), store_(store), source_lists_(source_lists), types_(std::move(types)) {}

// The first source usually settles a query. If it does not, one view has the counts of all builds.
int64_t Breadth::of(const Series& series) {
  if (!counts_) counts_ = views_.get<TunedCounts>(store_, {{&series}, types_});
  if (const auto known = counts_->find(series.id); known != counts_->end()) return known->second;
  Scope all{.types = types_};
  for (const SourceList& sources : source_lists_) {
    for (const Source& source : sources) all.series.push_back(source.series);
  }
  counts_ = views_.get<TunedCounts>(store_, all);
  return counts_->at(series.id);
}

int64_t Breadth::least_to_predict(const ConfigList* embedded) {
  int64_t broadest =
      embedded != nullptr && embedded->from.match <= Match::predicted ? embedded->table_problems : 0;
  any_source(source_lists_, [&](const SourceList& /*sources*/, const Source& source) {
    const int64_t own = of(*source.series);
    broadest = std::max(broadest, own);
    return own >= kAlwaysBroadEnough;
  });
  return std::min(broadest / kShareNeeded, kAlwaysBroadEnough);
}

}  // namespace tiletune
