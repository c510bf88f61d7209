#include "db/select/static_list.hpp"

#include <algorithm>

#include "kernels/space/perfconfig.hpp"
#include "kernels/space/space.hpp"

namespace tiletune {
namespace {

class ListMaker {
 public:
  ListMaker(SelectorCache& cache, Store* store, const Query& query, Op op, DataType type)
      : cache_(cache),
        store_(store),
        query_(query),
        op_(op),
        type_(type),
        target_(query.kernels == kBuiltinKernels ? target_for(query.device) : std::nullopt),
        universal_(target_ ? universal_config(*target_, op, type) : std::nullopt) {}

  std::optional<ConfigList> run(size_t size) && {
    const auto catalog = store_ != nullptr ? store_->catalog() : nullptr;
    if (cache_.advisor() != nullptr) embedded_ = cache_.advisor()->embedded(query_, op_, type_, nullptr);
    if (!catalog || !from_measured(own_sources(*store_, *catalog, query_, op_), false))
      from_embedded(Match::predicted);
    if (list_.perfconfigs.empty() && catalog) from_other_devices(*catalog);
    if (list_.perfconfigs.empty()) from_embedded(Match::by_default);
    if (list_.perfconfigs.empty()) from_defaults();
    if (list_.perfconfigs.empty()) return std::nullopt;
    cut_to(size);
    return std::move(list_);
  }

 private:
  // The list takes its provenance from its first entry.
  void add(const std::string& perfconfig, const Provenance& from, const Series* series = nullptr) {
    if (wrong_.contains(perfconfig) || (query_.accepts && !query_.accepts(perfconfig))) return;
    if (!listed_.insert(perfconfig).second) return;
    if (list_.perfconfigs.empty()) list_.from = from;
    list_.perfconfigs.push_back(series != nullptr ? store_->spelling_of(*series, perfconfig) : perfconfig);
  }

  // Another device's config may need an instruction, or more shared memory than this one has.
  bool runs_here(const std::string& perfconfig) const {
    if (query_.kernels != kBuiltinKernels)
      return is_readable(perfconfig, {query_.kernels, query_.device.arch, op_, type_});
    return universal_ && std::ranges::any_of(typical_problems(op_, type_), [&](const Problem& problem) {
             return applies(perfconfig, problem);
           });
  }

  // If `ranked` has configs that may be filtered out later, appends a list built without them as
  // replacements.
  void add_stand_ins(std::vector<std::string>& ranked, const Series& series, const GreedyList& greedy,
                     const std::function<bool(const std::string&)>& may_be_lost) {
    if (std::ranges::none_of(ranked, may_be_lost)) return;
    std::set<std::string> left_out = wrong_;
    for (const auto& [perfconfig, types] : greedy.types_of) {
      if (may_be_lost(perfconfig)) left_out.insert(perfconfig);
    }
    const auto rest = cache_.greedy_list(*store_, series, type_, query_.merge, left_out);
    ranked.insert(ranked.end(), rest->perfconfigs.begin(), rest->perfconfigs.end());
  }

  void from_source(const Source& source, bool is_fallback) {
    const Series& series = *source.series;
    const auto greedy = cache_.greedy_list(*store_, series, type_, query_.merge, wrong_);
    if (greedy->measured_types.empty()) return;
    std::vector<std::string> ranked;
    if (cache_.advisor() != nullptr) ranked = cache_.advisor()->list(*store_, series, type_, query_.merge);
    if (ranked.empty()) ranked = greedy->perfconfigs;

    const ConfigContext context{query_.kernels, series.setup.device.arch, op_, type_};
    const auto is_refused = [&](const std::string& perfconfig) {
      return query_.accepts && !query_.accepts(perfconfig);
    };
    add_stand_ins(ranked, series, *greedy, is_refused);
    // Configs that add with atomics do not carry over between f16 and bf16, so they need replacements too.
    if (query_.merge && twin_type(type_)) {
      add_stand_ins(ranked, series, *greedy, [&](const std::string& perfconfig) {
        return is_refused(perfconfig) || adds_with_atomics(perfconfig, context);
      });
    }
    const Match own_match = greedy->measured_types.contains(type_) ? Match::exact : Match::merged;
    const Provenance from = provenance_of(source, is_fallback ? Match::fallback : own_match);
    for (const std::string& perfconfig : ranked) {
      const auto types = greedy->types_of.find(perfconfig);
      if (types == greedy->types_of.end() || (is_fallback && !runs_here(perfconfig))) continue;
      if (!types->second.contains(type_) && adds_with_atomics(perfconfig, context)) continue;
      add(perfconfig, from, &series);
    }
  }

  // Starts with the first source that has a list. If that source has tuned too few problems (see
  // least_problems_to_predict), appends the list of the first one that has enough. Returns whether any had
  // enough.
  bool from_measured(const std::vector<SourceList>& source_lists, bool is_fallback) {
    const int64_t needed = cache_.least_problems_to_predict(*store_, source_lists, type_, query_.merge,
                                                            is_fallback ? std::nullopt : embedded_);
    return any_source(source_lists, [&](const SourceList& /*sources*/, const Source& source) {
      const bool is_broad =
          cache_.tuned_problem_count(*store_, *source.series, type_, query_.merge) >= needed;
      std::ranges::move(store_->wrong_perfconfigs(*source.series), std::inserter(wrong_, wrong_.end()));
      if (is_broad || list_.perfconfigs.empty()) from_source(source, is_fallback);
      return is_broad && !list_.perfconfigs.empty();
    });
  }

  void from_other_devices(const Catalog& catalog) {
    for (const SourceList& sources : fallback_sources(catalog, query_, op_)) {
      if (list_.perfconfigs.empty()) from_measured({sources}, true);
    }
  }

  void from_embedded(Match worst) {
    if (!embedded_ || embedded_->from.match > worst) return;
    for (const std::string& perfconfig : embedded_->perfconfigs) add(perfconfig, embedded_->from);
  }

  void from_defaults() {
    if (!universal_) return;
    for (const Problem& problem : typical_problems(op_, type_)) {
      if (const auto perfconfig = default_config(*target_, problem))
        add(*perfconfig, {.device = query_.device});
    }
    add(*universal_, {.device = query_.device});
  }

  bool applies(const std::string& perfconfig, const Problem& problem) const {
    try {
      return !why_inapplicable(*target_, problem, perfconfig);
    } catch (const InputError&) {
      return false;
    }
  }

  // Truncates the list. A list of two or more must have a config that runs any problem, so the universal
  // config is put last if needed.
  void cut_to(size_t size) {
    std::vector<std::string>& perfconfigs = list_.perfconfigs;
    if (perfconfigs.size() > size) perfconfigs.resize(size);
    if (size < 2 || !universal_ || wrong_.contains(*universal_) ||
        (query_.accepts && !query_.accepts(*universal_)))
      return;
    const std::vector<Problem> extremes = extreme_problems(op_, type_);
    const auto takes_any = [&](const std::string& perfconfig) {
      return std::ranges::all_of(extremes,
                                 [&](const Problem& problem) { return applies(perfconfig, problem); });
    };
    if (std::ranges::any_of(perfconfigs, takes_any) || std::ranges::count(perfconfigs, *universal_) > 0)
      return;
    if (perfconfigs.size() == size) perfconfigs.pop_back();
    perfconfigs.push_back(*universal_);
  }

  SelectorCache& cache_;
  Store* store_;
  const Query& query_;
  Op op_;
  DataType type_;
  std::optional<Target> target_;
  std::optional<std::string> universal_;
  std::set<std::string> wrong_;
  std::optional<ConfigList> embedded_;
  std::set<std::string> listed_;
  ConfigList list_;
};

}  // namespace

std::optional<ConfigList> static_list(SelectorCache& cache, Store* store, const Query& query, Op op,
                                      DataType type, size_t size) {
  return ListMaker(cache, store, query, op, type).run(size);
}

}  // namespace tiletune
