#include "db/select/offer_rule.hpp"

#include <algorithm>

#include "db/select/learned/ranker.hpp"
#include "db/select/wrong_configs.hpp"
#include "db/store/spellings.hpp"
#include "kernels/space/automatic.hpp"
#include "kernels/space/perfconfig.hpp"
#include "kernels/space/space.hpp"

namespace tiletune {
namespace {

SourceList::const_iterator place_in(const SourceList& device, const Series& series) {
  return std::ranges::find(device, series.id, [](const Source& source) { return source.series->id; });
}

bool is_source_of(const SourceList& device, const Series* series) {
  return series != nullptr && place_in(device, *series) != device.end();
}

}  // namespace

OfferRule::OfferRule(EvidenceCache& cache, Store* store, const Query& query, Op op, DataType type)
    : cache_(cache),
      store_(store),
      query_(query),
      context_{query.kernels, query.device.arch, op, type},
      catalog_(store != nullptr ? store->catalog() : nullptr) {
  if (catalog_) own_ = own_sources(*store, *catalog_, query, op);
}

// For one problem, an automatic candidate stands for the config that it settles to on the device that was
// measured, since that is the one which that device's times and model judge.
const OfferRule::Spellings& OfferRule::candidates_on(const DeviceKey& device) {
  const auto target = problem_ ? builtin_target(query_.kernels, device) : std::nullopt;
  const auto [entry, is_new] = candidates_.try_emplace(target ? device : DeviceKey());
  if (!is_new || !query_.candidates) return entry->second;
  for (const std::string& spelling : *query_.candidates) {
    const auto config = parse_if_readable(spelling, context_);
    const std::string& text = config ? config->text : spelling;
    entry->second.emplace(target ? settled_perfconfig(*target, *problem_, text) : text, spelling);
  }
  return entry->second;
}

// An automatic entry of a list may settle to a config that was wrong.
bool OfferRule::may_be_one_of(const std::string& perfconfig, const auto& wrong) const {
  return !problem_ && query_.kernels == kBuiltinKernels && may_settle_to_any(perfconfig, wrong, context_.op);
}

void OfferRule::ask_about(const Problem& problem) {
  problem_ = problem;
  spellings_ = with_synonyms(problem);
  context_.type = input_type(problem);
  results_.clear();
  presences_.clear();
  wrong_on_problem_.clear();
  spaces_.clear();
  surroundings_.clear();
  has_inapplicable_.clear();
  if (query_.kernels == kBuiltinKernels) candidates_.clear();
}

bool OfferRule::allows(const std::string& perfconfig, const Proposal& proposal) {
  if (query_.candidates && !candidates_on(proposal.from.device).contains(perfconfig)) return false;
  if (query_.without_automatic && query_.kernels == kBuiltinKernels && is_automatic(perfconfig, context_.op))
    return false;
  if (is_verified(proposal) ? is_overruled(perfconfig, proposal) : is_discredited(perfconfig, proposal))
    return false;
  return is_in_space(perfconfig, proposal) && suits_borrower(perfconfig, proposal) &&
         (!query_.accepts || query_.accepts(perfconfig));
}

bool OfferRule::is_verified(const Proposal& proposal) const {
  return problem_ && proposal.series != nullptr && proposal.from.match == Match::exact;
}

// Whether the first of the device's sources that has a result, up to `last`, found that the config does not
// work.
bool OfferRule::has_failed(const std::string& perfconfig, const SourceList& device, const Problem& problem,
                           const Series* last) {
  if (device.empty() || (last != nullptr && device.front().series->id == last->id)) return false;
  std::vector<Presence>& spellings = spellings_of(problem);
  for (const Source& source : device) {
    if (last != nullptr && source.series->id == last->id) break;
    for (Presence& spelling : spellings) {
      if (!spelling.is_in(*store_, *source.series)) continue;
      if (const auto status = status_in(*source.series, spelling.problem(), perfconfig))
        return status != Status::ok;
    }
  }
  return false;
}

// For a config that ran correctly on this very problem and device.
bool OfferRule::is_overruled(const std::string& perfconfig, const Proposal& proposal) {
  const Series& series = *proposal.series;
  for (const SourceList& device : own_) {
    if (has_failed(perfconfig, device, *problem_, &series)) return true;
    if (!is_source_of(device, &series)) continue;
    // A sweep of the current build has the last word, which keeps the usual answer cheap.
    if (!proposal.from.stale && series.kind == OriginKind::sweep && spellings_.size() == 1) return false;
    if (is_wrong_on_problem(perfconfig, device)) return true;
    if (!proposal.from.stale) return false;
  }
  return false;
}

// For every other config.
bool OfferRule::is_discredited(const std::string& perfconfig, const Proposal& proposal) {
  if (const Ranker* table = proposal.table;
      table != nullptr && std::ranges::count(table->wrong, perfconfig) > 0) {
    const RankerWinner* winner =
        problem_ && proposal.from.match == Match::exact ? table->winner_of(*problem_) : nullptr;
    if (winner == nullptr || winner->perfconfig != perfconfig) return true;
  }
  if (proposal.table != nullptr && may_be_one_of(perfconfig, proposal.table->wrong)) return true;
  return std::ranges::any_of(devices_of(proposal), [&](const SourceList* device) {
    return wrong_on(*device).contains(perfconfig) || may_be_one_of(perfconfig, wrong_on(*device)) ||
           (problem_ && has_failed(perfconfig, *device, *problem_, nullptr)) ||
           (proposal.measured != nullptr && is_source_of(*device, proposal.series) &&
            has_failed(perfconfig, *device, *proposal.measured, proposal.series));
  });
}

bool OfferRule::is_in_space(const std::string& perfconfig, const Proposal& proposal) {
  if (store_ == nullptr || query_.candidates || query_.kernels == kBuiltinKernels) return true;
  if (!problem_) {
    return proposal.series == nullptr || proposal.series->kind == OriginKind::import ||
           surroundings(proposal).map->may_hold(*store_, perfconfig);
  }
  const Series* verifier = is_verified(proposal) ? proposal.series : nullptr;
  bool is_swept = verifier != nullptr;
  for (const SourceList& device : own_) {
    if (verifier != nullptr && !is_source_of(device, verifier)) continue;
    const SpaceIds& space = stored_space(device, verifier);
    if (!space.empty() && !spaces_hold(*store_, space, perfconfig)) return false;
    is_swept = is_swept || !space.empty();
  }
  if (is_swept) return true;
  const Neighbours& neighbours = surroundings(proposal).neighbours;
  return neighbours && std::ranges::all_of(*neighbours, [&](const SpaceMap::Entry* neighbour) {
           return is_allowed_on(perfconfig, *neighbour);
         });
}

// Neighbours mostly share their space.
bool OfferRule::is_in_any(const SpaceIds& spaces, const std::string& perfconfig) {
  const auto [known, is_new] = memberships_[spaces].try_emplace(perfconfig);
  if (is_new) known->second = spaces_hold(*store_, spaces, perfconfig);
  return known->second;
}

bool OfferRule::is_allowed_on(const std::string& perfconfig, const SpaceMap::Entry& neighbour) {
  const auto status = [&] { return status_in(*neighbour.series, neighbour.problem, perfconfig); };
  if (!neighbour.spaces.empty()) {
    if (!is_in_any(neighbour.spaces, perfconfig)) return false;
  } else if (trusts_measured_spaces_ && !status()) {
    has_used_measured_space_ = true;
    return false;
  }
  const auto [known, is_new] = has_inapplicable_.try_emplace(&neighbour);
  if (is_new) known->second = has_inapplicable(*store_, *neighbour.series, neighbour.problem);
  return !known->second || status() != Status::inapplicable;
}

bool OfferRule::suits_borrower(const std::string& perfconfig, const Proposal& proposal) {
  if (is_verified(proposal) && !proposal.from.stale) return true;
  if (query_.kernels == kBuiltinKernels) return builtin_runs(perfconfig, proposal);
  if (proposal.from.device.arch != context_.arch && !suits_arch(perfconfig, context_)) return false;
  if (is_verified(proposal)) return true;
  if (problem_ && !is_readable(perfconfig, context_)) return false;
  if (!adds_with_atomics(perfconfig, context_)) return true;
  return (!problem_ || fusion_of(*problem_).allows_split_k) && ran_with_same_types(perfconfig, proposal);
}

// Another device's config may need an instruction, or more shared memory than this one has.
bool OfferRule::builtin_runs(const std::string& perfconfig, const Proposal& proposal) const {
  const bool is_measured_here = proposal.from.match < Match::fallback;
  const auto target = target_for(is_measured_here ? proposal.from.device : query_.device);
  if (!target) return is_measured_here;
  // A built-in table answers only for its own arch.
  if (!problem_ && (is_measured_here || proposal.table != nullptr)) return true;
  if (problem_) return runs_problem(*target, *problem_, perfconfig);
  return std::ranges::any_of(typical_problems(context_.op, context_.type), [&](const Problem& problem) {
    return runs_problem(*target, problem, perfconfig);
  });
}

// A list stands for the problems whose output type is the usual one for their input.
bool OfferRule::ran_with_same_types(const std::string& perfconfig, const Proposal& proposal) {
  const std::string& arch = proposal.from.device.arch;
  const std::vector<Problem> asked =
      problem_ ? std::vector{*problem_} : typical_problems(context_.op, context_.type);
  const std::vector<DataType> types =
      asked.empty() ? std::vector{on_arch(context_.type, arch)} : operand_types(on_arch(asked.front(), arch));
  if (proposal.measured != nullptr && operand_types(on_arch(*proposal.measured, arch)) == types) return true;
  if (proposal.table != nullptr) {
    return std::ranges::any_of(proposal.table->winners, [&](const RankerWinner& winner) {
      return winner.perfconfig == perfconfig && operand_types(parse_problem(winner.problem)) == types;
    });
  }
  return cache_.ran_with(*store_, *proposal.series, types, perfconfig);
}

bool OfferRule::applies(const Proposal& proposal) {
  if (query_.candidates || is_verified(proposal)) return true;
  if (!problem_) return false;
  if (query_.kernels == kBuiltinKernels) return target_for(query_.device).has_value();
  return std::ranges::any_of(
      own_, [&](const SourceList& device) { return !stored_space(device, nullptr).empty(); });
}

std::string OfferRule::spelling_of(const std::string& perfconfig, const Proposal& proposal) {
  if (query_.candidates) return candidates_on(proposal.from.device).at(perfconfig);
  return proposal.series != nullptr ? store_->spelling_of(*proposal.series, perfconfig) : perfconfig;
}

std::set<std::string> OfferRule::wrong_configs(const Proposal& proposal) {
  std::set<std::string> perfconfigs;
  for (const SourceList* device : devices_of(proposal))
    perfconfigs.insert(wrong_on(*device).begin(), wrong_on(*device).end());
  return perfconfigs;
}

bool OfferRule::trust_only_stored_spaces() {
  return has_used_measured_space_ && std::exchange(trusts_measured_spaces_, false);
}

std::vector<std::string> OfferRule::candidates() {
  std::vector<std::string> perfconfigs;
  for (const auto& [perfconfig, spelling] : candidates_on(query_.device)) perfconfigs.push_back(perfconfig);
  return perfconfigs;
}

Proposal OfferRule::exact_from(const Series& series) const {
  const bool is_fresh = std::ranges::any_of(own_, [&](const SourceList& device) {
    return is_source_of(device, &series) && !place_in(device, series)->stale;
  });
  return {provenance_of({&series, !is_fresh}, Match::exact), &series};
}

// The query's devices, and for a fallback the lender too.
OfferRule::Devices OfferRule::devices_of(const Proposal& proposal) {
  Devices devices;
  devices.reserve(own_.size());
  for (const SourceList& device : own_) devices.push_back(&device);
  if (!catalog_ || proposal.from.match != Match::fallback) return devices;
  const auto [lender, is_new] = lenders_.try_emplace(proposal.from.device);
  if (is_new)
    lender->second =
        own_sources(*store_, *catalog_, {query_.kernels, lender->first, query_.build}, context_.op);
  for (const SourceList& device : lender->second) devices.push_back(&device);
  return devices;
}

const std::set<std::string>& OfferRule::wrong_on(const SourceList& device) {
  auto& wrong = wrong_[&device];
  if (!wrong) wrong = cache_.wrong_configs(*store_, device);
  return *wrong;
}

bool OfferRule::is_wrong_on_problem(const std::string& perfconfig, const SourceList& device) {
  const auto [wrong, is_new] = wrong_on_problem_.try_emplace(&device);
  for (auto spelling = spellings_.begin(); is_new && spelling != spellings_.end(); ++spelling) {
    const std::string text = to_string(on_arch(*spelling, context_.arch));
    for (std::string& each : wrong_configs_on(*store_, series_in(device), text))
      wrong->second.insert(std::move(each));
  }
  return wrong->second.contains(perfconfig);
}

std::vector<Presence>& OfferRule::spellings_of(const Problem& problem) {
  std::vector<Presence>& spellings = presences_[to_string(problem)];
  if (!spellings.empty()) return spellings;
  for (Problem& spelling : with_synonyms(problem)) spellings.emplace_back(std::move(spelling));
  return spellings;
}

OfferRule::ReadResults& OfferRule::read(const Series& series, const Problem& problem) {
  const auto [entry, is_new] = results_.try_emplace({series.id, to_string(problem)});
  if (is_new) entry->second.results = store_->results(series, problem);
  return entry->second;
}

const ProblemResults& OfferRule::results(const Series& series, const Problem& problem) {
  return read(series, problem).results;
}

std::optional<Status> OfferRule::status_in(const Series& series, const Problem& problem,
                                           const std::string& perfconfig) {
  ReadResults& known = read(series, problem);
  if (known.statuses.empty()) {
    for (const ConfigResult& result : known.results.configs)
      known.statuses.emplace(result.perfconfig, result.status);
  }
  const auto found = known.statuses.find(perfconfig);
  return found != known.statuses.end() ? std::optional(found->second) : std::nullopt;
}

// The problem's space in the first source that has one, up to and including `last`.
const SpaceIds& OfferRule::stored_space(const SourceList& device, const Series* last) {
  const auto [entry, is_new] = spaces_.try_emplace({&device, last});
  if (!is_new) return entry->second;
  std::vector<Presence>& spellings = spellings_of(*problem_);
  for (auto source = device.begin(); source != device.end() && entry->second.empty(); ++source) {
    const Series& series = *source->series;
    for (Presence& spelling : spellings) {
      if (series.kind == OriginKind::sweep && entry->second.empty() &&
          (source == device.begin() || spelling.is_in(*store_, series))) {
        entry->second = spaces_of(*store_, series, spelling.problem());
      }
    }
    if (last != nullptr && source->series->id == last->id) break;
  }
  return entry->second;
}

const OfferRule::Surroundings& OfferRule::surroundings(const Proposal& proposal) {
  const auto [entry, is_new] = surroundings_.try_emplace(devices_of(proposal));
  if (!is_new) return entry->second;
  std::vector<const Series*> series;
  for (const SourceList* device : entry->first) {
    for (const Source& source : *device) series.push_back(source.series);
  }
  Surroundings& found = entry->second;
  found.map = cache_.space_map(*store_, series, type_class(context_.type, query_.merge));
  if (problem_) found.neighbours = found.map->around(*store_, on_arch(*problem_, context_.arch));
  return found;
}

}  // namespace tiletune
