#include "db/train/train.hpp"

#include <algorithm>
#include <map>

#include "base/parallel.hpp"
#include "db/store/ranker_store.hpp"
#include "db/train/boosting.hpp"
#include "db/train/make_ranker.hpp"

namespace tiletune {
namespace {

bool needs_training(Store& store, const Series& series, int64_t size, const TrainOptions& options) {
  const auto trained = trained_size(store, series, kRankerFormat, kWideRankerFormat);
  if (!trained || !options.least_growth || is_reweighted_since_training(store, series)) return true;
  // Reading a large series takes seconds, so retrain it only after it has grown by 10%.
  constexpr int64_t kLargeSeries = 200'000;
  const double least_growth = std::max(*options.least_growth, size > kLargeSeries ? 0.1 : 0);
  return size != *trained &&
         static_cast<double>(size - *trained) >= least_growth * static_cast<double>(*trained);
}

void train_series(Store& store, const Series& series, const TrainOptions& options,
                  std::vector<TrainedModel>& result) {
  const SeriesSize size = store.size_of(series);
  const Dataset dataset = load_dataset(store, series);
  std::vector<TypeGroup> groups = type_groups(dataset, true);
  if (options.also_unmerged) std::ranges::copy(type_groups(dataset, false), std::back_inserter(groups));
  std::vector<EfficiencyMatrix> matrices;
  for (const TypeGroup& types : groups) {
    if (std::ranges::count(matrices, types, &EfficiencyMatrix::types) > 0) continue;
    if (EfficiencyMatrix matrix = efficiency_matrix(dataset, types); has_enough_to_learn(matrix))
      matrices.push_back(std::move(matrix));
  }
  std::vector<Ranker> rankers(matrices.size());
  in_parallel(matrices.size(), [&](size_t index) {
    Forest forest = train_forest(with_related_types(matrices[index]), options.is_cancelled);
    if (!options.is_cancelled()) rankers[index] = make_ranker(matrices[index], std::move(forest));
  });
  if (options.is_cancelled()) return;

  std::map<std::string, std::string> texts;
  int format = kRankerFormat;
  for (size_t index = 0; index < rankers.size(); ++index) {
    const Ranker& ranker = rankers[index];
    if (uses_features_from(ranker.forest, kUsualFeatureCount)) format = kWideRankerFormat;
    texts[to_string(ranker.types)] = ranker_text(ranker);
    result.push_back({series, to_string(ranker.types), matrices[index].rows.size()});
  }
  replace_rankers(store, series, size, format, texts);
}

}  // namespace

Training train_models(Store& store, const TrainOptions& options) {
  Training result;
  const auto catalog = store.catalog();
  for (const History& history : catalog->histories) {
    if (!options.kernels.empty() && history.kernels != options.kernels) continue;
    for (const Build& build : history.builds) {
      for (const Series& series : build.series) {
        const int64_t size = store.size_of(series).measurements;
        if (size > options.largest.value_or(size)) {
          if (trained_size(store, series, kRankerFormat, kWideRankerFormat) > options.largest) continue;
          drop_rankers(store, series);
          ++result.too_large;
        } else if (!options.is_cancelled() && needs_training(store, series, size, options)) {
          train_series(store, series, options, result.models);
        }
      }
    }
  }
  return result;
}

}  // namespace tiletune
