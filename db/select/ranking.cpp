#include "db/select/ranking.hpp"

#include <algorithm>
#include <cmath>
#include <functional>
#include <set>

#include "db/select/offer_rule.hpp"
#include "kernels/space/space.hpp"
#include "schemas/operation.hpp"

namespace tiletune {
namespace {

// Each add_* step appends configs from one kind of source, and returns true once there are enough.
class Ranking {
 public:
  Ranking(SelectorCache& cache, Store* store, const Query& query, const Problem& problem, size_t size)
      : cache_(cache),
        store_(store),
        query_(query),
        problem_(problem),
        plain_(plain_form_of(problem)),
        size_(size),
        rule_(cache.evidence(), store, query, op_of(problem), input_type(problem)) {
    rule_.ask_about(problem);
  }

  std::vector<Answer> run_exact() && {
    add_exact(rule_.own_devices(), Match::exact);
    return std::move(answers_);
  }

  std::vector<Answer> run() && {
    const std::vector<SourceList>& own = rule_.own_devices();
    if (add_exact(own, Match::exact)) return std::move(answers_);
    add_guesses([&] {
      return add_merged(own, Match::merged) || add_embedded(Match::merged) ||
             (!query_.measured_only && (add_plain(own) || add_predicted(own, Match::predicted, embedded())));
    });
    if (query_.measured_only) return std::move(answers_);
    if (store_ != nullptr && answers_.empty()) add_fallback();
    if (answers_.empty()) add_embedded(Match::by_default);
    if (!is_full()) add_defaults();
    return std::move(answers_);
  }

 private:
  bool is_full() const { return answers_.size() >= size_; }

  bool offer(const std::string& perfconfig, const Proposal& proposal,
             std::optional<double> nanoseconds = std::nullopt) {
    if (offered_.contains(perfconfig) || !rule_.allows(perfconfig, proposal)) return false;
    offered_.insert(perfconfig);
    std::string spelling = rule_.spelling_of(perfconfig, proposal);
    // An automatic candidate may settle differently for two sources.
    if (query_.candidates && !offered_candidates_.insert(spelling).second) return false;
    answers_.push_back({std::move(spelling), proposal.from.match == Match::exact ? nanoseconds : std::nullopt,
                        proposal.from, rule_.applies(proposal)});
    return is_full();
  }

  void add_guesses(const std::function<bool()>& add) {
    if (!add() && answers_.empty() && rule_.trust_only_stored_spaces()) add();
  }

  bool add_measured(const Source& source, const Problem& measured, Match match) {
    const Series& series = *source.series;
    const auto winner = store_->winner(series, measured);
    if (!winner) return false;
    const Proposal proposal{provenance_of(source, match), &series, &measured};
    return offer(winner->perfconfig, proposal, winner->nanoseconds) ||
           std::ranges::any_of(rule_.results(series, measured).configs, [&](const ConfigResult& result) {
             return result.status == Status::ok && offer(result.perfconfig, proposal, result.nanoseconds);
           });
  }

  // Earlier builds fill in only where the later ones have no answer.
  bool add_from_first(const std::vector<SourceList>& source_lists, const Problem& measured, Match match) {
    const size_t before = answers_.size();
    std::vector<Presence>& spellings = rule_.spellings_of(measured);
    any_source(source_lists, [&](const SourceList& sources, const Source& source) {
      return std::ranges::any_of(spellings, [&](Presence& spelling) {
        // The first source usually has it.
        if (&source != &sources.front() && !spelling.is_in(*store_, *source.series)) return false;
        return add_measured(source, spelling.problem(), match) || answers_.size() > before;
      });
    });
    return is_full();
  }

  bool add_exact(const std::vector<SourceList>& source_lists, Match match) {
    return add_from_first(source_lists, problem_, match);
  }

  bool add_merged(const std::vector<SourceList>& source_lists, Match match) {
    const auto twin = query_.merge ? merge_twin(problem_) : std::nullopt;
    return twin && add_from_first(source_lists, *twin, match);
  }

  // A variant takes the measured order of its plain form, or else of that one's twin.
  bool add_plain(const std::vector<SourceList>& source_lists) {
    if (!plain_) return false;
    const size_t before = answers_.size();
    const auto twin = query_.merge ? merge_twin(*plain_) : std::nullopt;
    for (const std::optional<Problem>& lender : {plain_, twin}) {
      if (!lender || answers_.size() > before) continue;
      Presence& presence = rule_.spellings_of(*lender).front();
      any_source(source_lists, [&](const SourceList& /*sources*/, const Source& source) {
        if (!presence.is_in(*store_, *source.series) || !store_->winner(*source.series, *lender))
          return false;
        const Proposal proposal{provenance_of(source, Match::predicted), source.series, &*lender};
        return std::ranges::any_of(rule_.results(*source.series, *lender).configs,
                                   [&](const ConfigResult& result) {
                                     return result.status == Status::ok &&
                                            is_worth_trying(result.perfconfig) &&
                                            offer(result.perfconfig, proposal);
                                   }) ||
               answers_.size() > before;
      });
    }
    return is_full();
  }

  // A built-in config may run a variant and yet suit it badly, as when scales need its registers.
  bool is_worth_trying(const std::string& perfconfig) {
    const auto target = builtin_target(query_.kernels, query_.device);
    if (!target) return true;
    if (!space_) space_ = config_space(*target, problem_);
    return std::ranges::find(*space_, perfconfig) != space_->end();
  }

  bool add_learned(const Proposal& proposal) {
    return std::ranges::any_of(cache_.advisor().rank(*store_, *proposal.series, problem_, query_.merge),
                               [&](const std::string& perfconfig) { return offer(perfconfig, proposal); });
  }

  // Adds each neighbour's winner, the nearest first; then each one's second best, and so on.
  bool add_near_shapes(Proposal proposal, size_t most_neighbours) {
    const Series& series = *proposal.series;
    const auto shapes = cache_.shapes(*store_, series, input_type(problem_), query_.merge);
    // On a GPU, a distant shape's tile can be ten times too slow. The built-in default is a safer guess.
    constexpr double kFarthestOnGpu = 4;
    const auto target = builtin_target(query_.kernels, query_.device);
    const double farthest = target && target->vendor != Vendor::cpu ? kFarthestOnGpu : HUGE_VAL;
    std::vector<const Shape*> neighbours =
        shapes->nearest(attributes_of(problem_), most_neighbours, farthest);
    if (neighbours.empty() && plain_)
      neighbours = shapes->nearest(attributes_of(*plain_), most_neighbours, farthest);
    for (size_t place = 0, deepest = 1; place < deepest; ++place) {
      for (const Shape* neighbour : neighbours) {
        const std::vector<ConfigResult>& configs = rule_.results(series, neighbour->problem).configs;
        if (place >= configs.size() || configs[place].status != Status::ok) continue;
        deepest = place + 2;
        proposal.measured = &neighbour->problem;
        if (offer(configs[place].perfconfig, proposal)) return true;
      }
    }
    return false;
  }

  bool add_predicted(const std::vector<SourceList>& source_lists, Match match, const ConfigList* table) {
    if (source_lists.empty()) return table != nullptr && add_embedded(Match::predicted);
    Breadth breadth = cache_.breadth(*store_, source_lists, input_type(problem_), query_.merge);
    const int64_t needed = std::max<int64_t>(1, breadth.least_to_predict(table));
    const auto is_broad = [&](const Series& series) { return breadth.of(series) >= needed; };
    const auto is_narrow = [&](const Series& series) { return breadth.of(series) > 0 && !is_broad(series); };
    return add_from_first_predictor(source_lists, match, is_broad) ||
           (table != nullptr && add_embedded(Match::predicted)) ||
           add_from_first_predictor(source_lists, match, is_narrow);
  }

  bool add_from_first_predictor(const std::vector<SourceList>& source_lists, Match match,
                                const std::function<bool(const Series&)>& may_predict) {
    constexpr size_t kNeighbours = 8;
    // The caller's candidates may have been timed only on more distant problems.
    constexpr size_t kNeighboursForCandidates = 256;
    const size_t before = answers_.size();
    any_source(source_lists, [&](const SourceList& /*sources*/, const Source& source) {
      if (!may_predict(*source.series)) return false;
      const Proposal proposal{provenance_of(source, match), source.series};
      return add_learned(proposal) || add_near_shapes(proposal, kNeighbours) ||
             (query_.candidates && answers_.empty() && add_near_shapes(proposal, kNeighboursForCandidates)) ||
             answers_.size() > before;
    });
    return is_full();
  }

  void add_fallback() {
    for (SourceList& sources : fallback_sources(*rule_.catalog(), query_, op_of(problem_))) {
      const std::vector<SourceList> device{std::move(sources)};
      add_guesses([&] {
        return add_exact(device, Match::fallback) || add_merged(device, Match::fallback) ||
               add_predicted(device, Match::fallback, nullptr);
      });
      if (!answers_.empty()) return;
    }
  }

  const TableList* embedded() {
    if (!embedded_)
      embedded_ = cache_.advisor()
                      .embedded(query_, op_of(problem_), input_type(problem_), &problem_)
                      .value_or(TableList());
    return &*embedded_;
  }

  bool add_embedded(Match worst) {
    const TableList& list = *embedded();
    if (list.from.match > worst) return false;
    Proposal proposal{.from = list.from, .table = list.table};
    for (const std::string& perfconfig : list.perfconfigs) {
      if (offer(perfconfig, proposal)) return true;
      // Without its measured winner, the table only predicts, and takes its turn with the other predictors.
      if (worst < Match::predicted && !offered_.contains(list.perfconfigs.front())) return false;
      proposal.from.match = std::max(proposal.from.match, Match::predicted);
    }
    return false;
  }

  void add_defaults() {
    const auto target = builtin_target(query_.kernels, query_.device);
    if (!target) return;
    const Proposal proposal{.from = {.device = query_.device}};
    if (const auto first = default_config(*target, problem_)) offer(*first, proposal);
    // Listing the config space is slow, so use it only if there are no measured configs to offer.
    if (is_full() || (!answers_.empty() && answers_.front().from.match != Match::by_default)) return;
    std::vector<std::string> perfconfigs = config_space(*target, problem_);
    std::ranges::move(rule_.candidates(), std::back_inserter(perfconfigs));
    for (const std::string& perfconfig : perfconfigs) {
      if (offer(perfconfig, proposal)) return;
    }
  }

  SelectorCache& cache_;
  Store* store_;
  const Query& query_;
  const Problem& problem_;
  const std::optional<Problem> plain_;
  size_t size_;
  OfferRule rule_;
  std::vector<Answer> answers_;
  std::set<std::string> offered_;
  std::set<std::string> offered_candidates_;
  std::optional<TableList> embedded_;
  std::optional<std::vector<std::string>> space_;
};

}  // namespace

std::vector<Answer> rank_configs(SelectorCache& cache, Store* store, const Query& query,
                                 const Problem& problem, size_t size) {
  return Ranking(cache, store, query, problem, size).run();
}

std::vector<Answer> exact_answers(SelectorCache& cache, Store* store, const Query& query,
                                  const Problem& problem) {
  return Ranking(cache, store, query, problem, 1).run_exact();
}

}  // namespace tiletune
