#include "db/select/selector_cache.hpp"

namespace tiletune {
namespace {

constexpr int64_t kShareNeeded = 4;
constexpr int64_t kAlwaysBroadEnough = 128;

}  // namespace

std::shared_ptr<const NearShapes> SelectorCache::shapes(Store& store, const Series& series, DataType type,
                                                        bool merge) {
  const std::vector<DataType> types = type_class(type, merge);
  return shapes_.get(store, series, {types}, [&] { return NearShapes(store, series, types); });
}

std::shared_ptr<const GreedyList> SelectorCache::greedy_list(Store& store, const Series& series,
                                                             DataType type, bool merge,
                                                             const std::set<std::string>& left_out,
                                                             bool without_variants) {
  const std::vector<DataType> types = type_class(type, merge);
  return lists_.get(store, series, {types, left_out, without_variants}, [&] {
    return make_greedy_list(store, series, types, kLongestList, left_out, without_variants);
  });
}

int64_t SelectorCache::tuned_problem_count(Store& store, const Series& series, DataType type, bool merge) {
  const std::vector<DataType> types = type_class(type, merge);
  return *tuned_counts_.get(store, series, {types}, [&] {
    int64_t count = 0;
    for (const DataType each : types)
      count += store.count_winners(series, each, kShareNeeded * kAlwaysBroadEnough - count);
    return count;
  });
}

int64_t SelectorCache::least_problems_to_predict(Store& store, const std::vector<SourceList>& source_lists,
                                                 DataType type, bool merge, const ConfigList* embedded) {
  int64_t broadest =
      embedded != nullptr && embedded->from.match <= Match::predicted ? embedded->table_problems : 0;
  any_source(source_lists, [&](const SourceList& /*sources*/, const Source& source) {
    const int64_t own = tuned_problem_count(store, *source.series, type, merge);
    broadest = std::max(broadest, own);
    return own >= kAlwaysBroadEnough;
  });
  return std::min(broadest / kShareNeeded, kAlwaysBroadEnough);
}

}  // namespace tiletune
