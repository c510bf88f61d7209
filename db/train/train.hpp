#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "db/store/store.hpp"

namespace tiletune {

struct TrainOptions {
  std::string kernels;  // Empty means every set.
  // A series keeps its models if it is unchanged, or grew by less than this fraction. Unset trains every
  // series.
  std::optional<double> least_growth;
  // A series with more measurements than this is not trained, and loses any model from when it was smaller.
  // That way the stored models do not depend on how its growth was split into imports.
  std::optional<int64_t> largest;
  bool also_unmerged = false;  // Train f16 and bf16 apart as well as together, for queries with --no-merge.
  std::function<bool()> is_cancelled = [] { return false; };
};

struct TrainedModel {
  Series series;
  std::string types;
  size_t problems = 0;
};

struct Training {
  std::vector<TrainedModel> models;
  int too_large = 0;  // Series that are left without a model.
};

// Trains and stores the models of each series. The database is locked only to store them.
Training train_models(Store& store, const TrainOptions& options = {});

}  // namespace tiletune
