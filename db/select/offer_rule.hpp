#pragma once

#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "db/select/evidence_cache.hpp"
#include "db/select/sources.hpp"
#include "db/store/presence.hpp"

namespace tiletune {

struct Ranker;

// What puts a config forward. A default has neither a series nor a table.
struct Proposal {
  Provenance from;
  const Series* series = nullptr;
  const Problem* measured = nullptr;  // The problem on which the series timed it, if one particular.
  const Ranker* table = nullptr;
};

// Decides whether a config may be offered. Every answer, list and export asks it. docs/offers.md states the
// rule. It serves one query, in one thread and one state of the database.
class OfferRule {
 public:
  // For a list, which serves every problem of the operation and input type. The store may be null.
  OfferRule(EvidenceCache& cache, Store* store, const Query& query, Op op, DataType type);

  // From now on, judges configs for this one problem.
  void ask_about(const Problem& problem);

  // The perfconfig is in its canonical spelling.
  bool allows(const std::string& perfconfig, const Proposal& proposal);

  // For a config that is allowed: whether it is known to apply, and how to write it.
  bool applies(const Proposal& proposal);
  std::string spelling_of(const std::string& perfconfig, const Proposal& proposal);

  // The configs that were wrong on some problem, on the query's devices or the proposal's.
  std::set<std::string> wrong_configs(const Proposal& proposal);

  // Measurements may show only a small part of a space. After this, they rule out just the configs that they
  // show to be inapplicable. Returns whether that can make a difference.
  bool trust_only_stored_spaces();

  // The devices that match the query, as `own_sources` gives them.
  const std::vector<SourceList>& own_devices() const { return own_; }
  const Catalog* catalog() const { return catalog_.get(); }
  // The caller's candidates, in their canonical spelling.
  std::vector<std::string> candidates();
  // A proposal of one of those devices' own results for the problem.
  Proposal exact_from(const Series& series) const;
  // The store's, read only once.
  const ProblemResults& results(const Series& series, const Problem& problem);
  // The problem and its synonyms, each with the series that have it.
  std::vector<Presence>& spellings_of(const Problem& problem);

 private:
  using Spellings = std::map<std::string, std::string>;  // The caller's, of each config.
  using Devices = std::vector<const SourceList*>;
  using Neighbours = std::optional<std::vector<const SpaceMap::Entry*>>;
  struct Surroundings {
    std::shared_ptr<const SpaceMap> map;
    Neighbours neighbours;
  };
  struct ReadResults {
    ProblemResults results;
    std::map<std::string_view, Status> statuses;
  };

  const Spellings& candidates_on(const DeviceKey& device);
  bool may_be_one_of(const std::string& perfconfig, const auto& wrong) const;
  bool is_verified(const Proposal& proposal) const;
  Devices devices_of(const Proposal& proposal);
  const std::set<std::string>& wrong_on(const SourceList& device);
  bool is_wrong_on_problem(const std::string& perfconfig, const SourceList& device);
  ReadResults& read(const Series& series, const Problem& problem);
  std::optional<Status> status_in(const Series& series, const Problem& problem,
                                  const std::string& perfconfig);

  bool has_failed(const std::string& perfconfig, const SourceList& device, const Problem& problem,
                  const Series* last);
  bool is_overruled(const std::string& perfconfig, const Proposal& proposal);
  bool is_discredited(const std::string& perfconfig, const Proposal& proposal);

  const SpaceIds& stored_space(const SourceList& device, const Series* last);
  const Surroundings& surroundings(const Proposal& proposal);
  bool is_in_any(const SpaceIds& spaces, const std::string& perfconfig);
  bool is_allowed_on(const std::string& perfconfig, const SpaceMap::Entry& neighbour);
  bool is_in_space(const std::string& perfconfig, const Proposal& proposal);

  bool builtin_runs(const std::string& perfconfig, const Proposal& proposal) const;
  bool ran_with_same_types(const std::string& perfconfig, const Proposal& proposal);
  bool suits_borrower(const std::string& perfconfig, const Proposal& proposal);

  EvidenceCache& cache_;
  Store* store_;
  const Query& query_;
  ConfigContext context_;
  std::optional<Problem> problem_;
  std::vector<Problem> spellings_;  // Of that problem. What holds for one holds for all.
  std::shared_ptr<const Catalog> catalog_;
  std::vector<SourceList> own_;
  std::map<DeviceKey, Spellings> candidates_;
  bool trusts_measured_spaces_ = true;
  bool has_used_measured_space_ = false;

  std::map<DeviceKey, std::vector<SourceList>> lenders_;
  std::map<const SourceList*, std::shared_ptr<const std::set<std::string>>> wrong_;
  std::map<SpaceIds, std::map<std::string, bool>> memberships_;
  // These hold what concerns the current problem.
  std::map<std::pair<int64_t, std::string>, ReadResults> results_;
  std::map<std::string, std::vector<Presence>> presences_;
  std::map<const SourceList*, std::set<std::string>> wrong_on_problem_;
  std::map<std::pair<const SourceList*, const Series*>, SpaceIds> spaces_;
  std::map<Devices, Surroundings> surroundings_;
  std::map<const SpaceMap::Entry*, bool> has_inapplicable_;
};

}  // namespace tiletune
