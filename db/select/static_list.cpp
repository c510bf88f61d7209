#include "db/select/static_list.hpp"

#include <algorithm>
#include <functional>
#include <set>

#include "db/select/offer_rule.hpp"
#include "kernels/space/automatic.hpp"
#include "kernels/space/perfconfig.hpp"
#include "kernels/space/space.hpp"

namespace tiletune {
namespace {

class ListMaker {
 public:
  ListMaker(SelectorCache& cache, Store* store, const Query& query, Op op, DataType type, ListAge age)
      : cache_(cache),
        store_(store),
        query_(query),
        op_(op),
        type_(type),
        age_(age),
        target_(builtin_target(query.kernels, query.device)),
        universal_(target_ ? universal_config(*target_, op, type) : std::nullopt),
        embedded_(cache.advisor().embedded(query, op, type, nullptr).value_or(TableList())),
        rule_(cache.evidence(), store, query, op, type) {}

  std::optional<ConfigList> run(size_t size) && {
    if (store_ == nullptr || !from_measured(rule_.own_devices(), false)) from_embedded(Match::predicted);
    if (list_.perfconfigs.empty() && store_ != nullptr) from_other_devices();
    if (list_.perfconfigs.empty()) from_embedded(Match::by_default);
    if (list_.perfconfigs.empty()) from_defaults();
    if (list_.perfconfigs.empty()) return std::nullopt;
    cut_to(size);
    return std::move(list_);
  }

 private:
  Proposal by_default() const { return {.from = {.device = query_.device}}; }

  // The list takes its provenance from its first entry.
  void add(const std::string& perfconfig, const Proposal& proposal) {
    if (listed_.contains(perfconfig) || !rule_.allows(perfconfig, proposal)) return;
    listed_.insert(perfconfig);
    if (list_.perfconfigs.empty()) list_ = {.from = proposal.from, .applies = rule_.applies(proposal)};
    list_.perfconfigs.push_back(rule_.spelling_of(perfconfig, proposal));
  }

  void from_source(const Source& source, bool is_fallback) {
    const Series& series = *source.series;
    Proposal proposal{provenance_of(source, is_fallback ? Match::fallback : Match::exact), &series};
    const std::set<std::string> wrong = rule_.wrong_configs(proposal);
    const auto table = cache_.efficiencies(*store_, series, type_, query_, age_);
    const auto is_own_type = [&](DataType type) { return type == on_arch(type_, series.setup.device.arch); };
    if (table->measured_types().empty()) return;
    if (!is_fallback && std::ranges::none_of(table->measured_types(), is_own_type))
      proposal.from.match = Match::merged;
    std::vector<std::string> ranked = cache_.advisor().list(*store_, series, type_, query_.merge);
    const auto settles = [&](const std::string& perfconfig) {
      return target_ && is_automatic(perfconfig, op_);
    };
    const bool has_automatic = std::ranges::any_of(ranked, settles);
    if (ranked.empty() || query_.without_variants || (has_automatic && query_.without_automatic)) {
      ranked = table->greedy_list(wrong, age_);
    } else if (has_automatic && query_.candidates) {
      std::ranges::move(table->greedy_list(wrong, age_), std::back_inserter(ranked));
    }

    // If `ranked` has configs that may be left out, appends a list built without them as replacements.
    const auto add_stand_ins = [&](const std::function<bool(const std::string&)>& may_be_lost) {
      if (std::ranges::none_of(ranked, may_be_lost)) return;
      std::set<std::string> left_out = wrong;
      for (const std::string& perfconfig : table->working()) {
        if (may_be_lost(perfconfig)) left_out.insert(perfconfig);
      }
      std::ranges::move(table->greedy_list(left_out, age_), std::back_inserter(ranked));
    };
    add_stand_ins(
        [&](const std::string& perfconfig) { return query_.accepts && !query_.accepts(perfconfig); });
    // Both f16 and bf16 get replacements for configs that add with atomics, which keeps their lists alike.
    const ConfigContext context{query_.kernels, series.setup.device.arch, op_, type_};
    add_stand_ins([&](const std::string& perfconfig) {
      return (query_.merge && twin_type(type_) && adds_with_atomics(perfconfig, context)) ||
             !rule_.allows(perfconfig, proposal);
    });
    for (const std::string& perfconfig : ranked) {
      // Times are stored under the configs that an automatic one settles to.
      if (table->working().contains(perfconfig) || settles(perfconfig)) add(perfconfig, proposal);
    }
  }

  // Starts with the first source that has a list. If that source has tuned too few problems (see
  // Breadth), appends the list of the first one that has enough. Returns whether any had
  // enough.
  bool from_measured(const std::vector<SourceList>& source_lists, bool is_fallback) {
    Breadth breadth = cache_.breadth(*store_, source_lists, type_, query_.merge);
    const int64_t needed = breadth.least_to_predict(is_fallback ? nullptr : &embedded_);
    return any_source(source_lists, [&](const SourceList& /*sources*/, const Source& source) {
      const int64_t tuned = breadth.of(*source.series);
      const bool is_broad = tuned >= needed;
      if (tuned > 0 && (is_broad || list_.perfconfigs.empty())) from_source(source, is_fallback);
      return is_broad && !list_.perfconfigs.empty();
    });
  }

  void from_other_devices() {
    for (const SourceList& sources : fallback_sources(*rule_.catalog(), query_, op_)) {
      if (list_.perfconfigs.empty()) from_measured({sources}, true);
    }
  }

  void from_embedded(Match worst) {
    if (embedded_.from.match > worst) return;
    for (const std::string& perfconfig : embedded_.perfconfigs)
      add(perfconfig, {.from = embedded_.from, .table = embedded_.table});
  }

  void from_defaults() {
    if (!universal_) return;
    for (const Problem& problem : typical_problems(op_, type_)) {
      if (const auto perfconfig = default_config(*target_, problem)) add(*perfconfig, by_default());
    }
    add(*universal_, by_default());
    for (const std::string& perfconfig : rule_.candidates()) add(perfconfig, by_default());
  }

  // Truncates the list. A list of two or more must have a config that runs any problem, so the universal
  // config is put last if needed.
  void cut_to(size_t size) {
    std::vector<std::string>& perfconfigs = list_.perfconfigs;
    if (perfconfigs.size() > size) perfconfigs.resize(size);
    if (size < 2 || !universal_) return;
    // Judged as the list's own entries are, so that it is left out if the lender found it wrong.
    const Proposal proposal{.from = list_.from, .table = embedded_.table};
    if (!rule_.allows(*universal_, proposal)) return;
    const std::string universal = rule_.spelling_of(*universal_, proposal);
    const std::vector<Problem> extremes = extreme_problems(op_, type_);
    const auto takes_any = [&](const std::string& perfconfig) {
      return runs_problems(*target_, extremes, perfconfig);
    };
    if (std::ranges::any_of(perfconfigs, takes_any) || std::ranges::count(perfconfigs, universal) > 0) return;
    if (perfconfigs.size() == size) perfconfigs.pop_back();
    perfconfigs.push_back(universal);
  }

  SelectorCache& cache_;
  Store* store_;
  const Query& query_;
  Op op_;
  DataType type_;
  ListAge age_;
  std::optional<Target> target_;
  std::optional<std::string> universal_;
  TableList embedded_;
  OfferRule rule_;
  std::set<std::string> listed_;
  ConfigList list_;
};

}  // namespace

std::optional<ConfigList> static_list(SelectorCache& cache, Store* store, const Query& query, Op op,
                                      DataType type, size_t size, ListAge age) {
  return ListMaker(cache, store, query, op, type, age).run(size);
}

}  // namespace tiletune
