#include "client/lib/lookup.hpp"

#include <fmt/format.h>

#include <memory>
#include <mutex>
#include <optional>

#include "base/environment.hpp"
#include "client/lib/daemon_source.hpp"
#include "client/lib/fork_gate.hpp"
#include "db/store/store.hpp"
#include "kernels/space/automatic.hpp"
#include "kernels/space/space.hpp"

namespace tiletune {
namespace {

std::optional<Choice> select_from(const Selector& selector, Store* store, const Query& query,
                                  const Problem& problem) {
  std::optional<Answer> answer = selector.best(store, query, problem);
  if (!answer) return std::nullopt;
  return Choice{.perfconfig = std::move(answer->perfconfig),
                .match = std::string(to_string(answer->from.match)),
                .stale = answer->from.stale,
                .build = std::move(answer->from.build),
                .applies = answer->applies,
                .fields = std::move(answer->fields)};
}

class DatabaseSource {
 public:
  std::optional<Choice> best(const std::string& path, const Query& query, const Problem& problem) {
    const std::lock_guard lock(mutex_);
    // A child inherits a connection without its locks.
    if (!store_ || opened_at_depth_ != fork_depth() || store_->connection().path() != path ||
        !store_->connection().why_outdated().empty()) {
      store_.reset();
      selector_.emplace();
      store_.emplace(path, sql::Access::read_only);
      opened_at_depth_ = fork_depth();
    }
    std::optional<Choice> choice = select_from(*selector_, &*store_, query, problem);
    store_->connection().check_file();
    return choice;
  }

 private:
  std::mutex mutex_;
  std::optional<Store> store_;
  std::optional<Selector> selector_;
  uint64_t opened_at_depth_ = 0;
};

struct Sources {
  DaemonSource daemon;
  DatabaseSource database;
  Selector embedded;
};

}  // namespace

Places places_from_environment() {
  return {environment_variable("TILETUNE_SERVER"), environment_variable("TILETUNE_DB")};
}

Choice first_answer(const Places& places, const Query& query, const Problem& problem) {
  // Never destroyed, so that a plan can be made while the process exits.
  static auto* const sources = new Sources();
  std::optional<Choice> choice;
  std::string warning;
  // A daemon or database has the embedded tables too, and may know that one of their configs is wrong.
  bool has_verdict = false;
  const auto consult = [&](const char* variable, std::string_view place, auto& source) {
    if (place.empty() || (choice && choice->match != to_string(Match::by_default))) return;
    try {
      std::optional<Choice> found = source.best(std::string(place), query, problem);
      if (found && (!choice || found->match != to_string(Match::by_default))) choice = std::move(found);
      has_verdict = true;
    } catch (const std::exception& error) {
      has_verdict = has_verdict || dynamic_cast<const NoAnswer*>(&error) != nullptr;
      warning += fmt::format("{}{} was passed over: {}", warning.empty() ? "" : "; ", variable, error.what());
    }
  };
  consult("TILETUNE_SERVER", places.server, sources->daemon);
  consult("TILETUNE_DB", places.database, sources->database);
  if (!has_verdict) choice = select_from(sources->embedded, nullptr, query, problem);
  if (!choice) choice.emplace();
  choice->warning = warning;
  return *choice;
}

Choice look_up_among(const DeviceInfo& device, const Problem& problem, const ConfigFilter& filter) {
  // An import may have made an automatic config the winner.
  const auto plain = [&](const std::string& perfconfig) {
    return settled_perfconfig(device.target, problem, perfconfig);
  };
  const ConfigFilter usable = [&](const std::string& perfconfig) {
    try {
      return !why_inapplicable(device.target, problem, perfconfig) && filter(plain(perfconfig));
    } catch (const InputError&) {
      return false;  // A newer release wrote it.
    }
  };
  const Places places = places_from_environment();
  Choice choice = first_answer(places, {.device = device.key(), .accepts = usable}, problem);
  choice.perfconfig = plain(choice.perfconfig);
  if (!choice.perfconfig.empty()) return choice;
  const auto universal = universal_config(device.target, op_of(problem), input_type(problem));
  if (!universal)
    throw InputError(fmt::format("no built-in kernel runs this problem on {}", device.target.arch));
  // It takes every layout, but may be known to be wrong like any other.
  choice = first_answer(places, {.device = device.key(), .candidates = std::vector{*universal}}, problem);
  if (choice.perfconfig.empty()) {
    throw InputError(
        fmt::format("every config that runs this problem on {} has failed or been wrong; sweep it with "
                    "--retry-failed, or give a perfconfig",
                    device.target.arch));
  }
  return choice;
}

bool is_tuned(const DeviceInfo& device, const Problem& problem) {
  // A daemon predicts all the same.
  const Query query{.device = device.key(), .measured_only = true};
  const std::string match = first_answer(places_from_environment(), query, problem).match;
  return match == to_string(Match::exact) || match == to_string(Match::merged);
}

}  // namespace tiletune
