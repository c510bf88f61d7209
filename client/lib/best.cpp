#include "client/lib/best.hpp"

#include <fmt/format.h>

#include <chrono>
#include <memory>
#include <mutex>
#include <shared_mutex>
#include <span>
#include <unordered_map>
#include <variant>
#include <vector>

#include "base/text.hpp"
#include "client/lib/arguments.hpp"
#include "client/lib/lookup.hpp"
#include "db/store/file_state.hpp"
#include "kernels/space/space.hpp"

namespace tiletune {
namespace {

using Clock = std::chrono::steady_clock;

constexpr size_t kMostRemembered = 1 << 16;
constexpr size_t kMostKeyBytes = size_t{64} << 20;  // A key holds all of a query's candidates.
// Answers from a daemon or database expire, since those gain results over time. Embedded tables never change.
constexpr auto kLifeOfOutsideAnswer = std::chrono::seconds(10);

int32_t kind_of(const ConfigField& field) {
  if (std::holds_alternative<int64_t>(field.value)) return TILETUNE_FIELD_WHOLE;
  if (std::holds_alternative<double>(field.value)) return TILETUNE_FIELD_DECIMAL;
  return std::holds_alternative<bool>(field.value) ? TILETUNE_FIELD_BOOLEAN : TILETUNE_FIELD_WORD;
}

struct Remembered {
  Choice choice;
  std::vector<std::string> field_texts;
  std::vector<tiletune_field> fields;
  std::vector<int32_t> field_kinds;
  tiletune_answer answer{};  // It points into the members above.
  Clock::time_point expiry = Clock::time_point::max();
  FileState database;  // From before the lookup.

  void make_answer() {
    field_texts.reserve(choice.fields.size());
    for (const ConfigField& field : choice.fields) {
      const std::string& text = field_texts.emplace_back(field.text());
      const auto* number = std::get_if<int64_t>(&field.value);
      fields.push_back(
          {field.name.c_str(), text.c_str(), number != nullptr ? *number : 0, number != nullptr});
      field_kinds.push_back(kind_of(field));
    }
    answer = {.perfconfig = choice.perfconfig.c_str(),
              .match = choice.match.c_str(),
              .warning = choice.warning.c_str(),
              .stale = choice.stale,
              .build = choice.build.c_str(),
              .applies = choice.applies ? "known" : "unknown",
              .fields = fields.data(),
              .field_count = fields.size(),
              .field_kinds = field_kinds.data()};
  }
};

class Memory {
 public:
  std::shared_ptr<const Remembered> recall(const std::string& key) const {
    const std::shared_lock lock(mutex_);
    const auto found = answers_.find(key);
    return found != answers_.end() ? found->second : nullptr;
  }

  void keep(const std::string& key, std::shared_ptr<const Remembered> answer) {
    const std::lock_guard lock(mutex_);
    if (answers_.size() == kMostRemembered || key_bytes_ > kMostKeyBytes) {
      answers_.clear();
      key_bytes_ = 0;
    }
    if (answers_.insert_or_assign(key, std::move(answer)).second) key_bytes_ += key.size();
  }

 private:
  mutable std::shared_mutex mutex_;
  std::unordered_map<std::string, std::shared_ptr<const Remembered>> answers_;
  size_t key_bytes_ = 0;
};

// A system call costs several times as much as a repeated lookup, so a thread makes one a millisecond at
// most.
bool is_current(const Remembered& answer, const Places& places) {
  thread_local FileState database;
  thread_local Clock::time_point next_look;
  if (answer.expiry == Clock::time_point::max()) return true;
  const Clock::time_point now = Clock::now();
  if (!places.database.empty() && (now >= next_look || database != answer.database)) {
    database = FileState::of(std::string(places.database).c_str());
    next_look = now + std::chrono::milliseconds(1);
  }
  return now < answer.expiry && (places.database.empty() || database == answer.database);
}

std::span<const char* const> candidates_of(const tiletune_query& query) {
  if (query.candidates == nullptr && query.candidate_count != 0)
    refuse("candidates", "is null, but candidate_count is not 0");
  return {query.candidates, query.candidate_count};
}

void write_key(std::string& key, const tiletune_query& query, const Places& places) {
  const auto add = [&key](std::string_view part) { key.append(part).push_back('\0'); };
  if (query.problem == nullptr) refuse("problem", "is null");
  if (query.arch == nullptr) refuse("arch", "is null");
  key.clear();
  for (const int32_t count : {query.cus, query.chiplets})
    key.append(reinterpret_cast<const char*>(&count), sizeof(count));
  add(query.problem);
  add(query.arch);
  add(query.kernels != nullptr ? query.kernels : kBuiltinKernels);
  add(query.build != nullptr ? query.build : "");
  add(places.server);
  add(places.database);
  if (query.candidates != nullptr) add("among");
  for (const char* candidate : candidates_of(query)) {
    if (candidate == nullptr) refuse("candidates", "holds a null");
    add(candidate);
  }
}

Query query_of(const tiletune_query& given) {
  if (given.cus < 0) refuse("cus", "is negative");
  if (given.chiplets < 0) refuse("chiplets", "is negative");
  Query query{.device = asked_device(given.arch, given.cus, given.chiplets)};
  if (query.device.arch.empty()) refuse("arch", "names no arch");
  if (given.kernels != nullptr) query.kernels = given.kernels;
  if (given.build != nullptr) query.build = given.build;
  if (given.candidates != nullptr)
    query.candidates.emplace(given.candidates, given.candidates + given.candidate_count);
  return query;
}

Problem problem_of(const tiletune_query& given) {
  try {
    return parse_problem(given.problem);
  } catch (const InputError& error) {
    throw InputError(fmt::format("problem: {}", error.what()));
  }
}

std::shared_ptr<const Remembered> look_up_anew(const tiletune_query& given, const Places& places) {
  const Query query = query_of(given);
  const auto found = std::make_shared<Remembered>();
  Choice& choice = found->choice;
  const Problem problem = problem_of(given);
  found->database = FileState::of(std::string(places.database).c_str());
  choice = first_answer(places, query, problem);
  if (choice.perfconfig.empty()) {
    const auto declined =
        query.kernels == kBuiltinKernels ? why_declined(on_arch(problem, query.device.arch)) : std::nullopt;
    choice.warning =
        fmt::format("kernel set {} has no config{} for this problem on {}{}{}", excerpt(query.kernels),
                    query.candidates ? " among the candidates" : "", excerpt(query.device.arch),
                    declined ? ": " + *declined : "", choice.warning.empty() ? "" : "; " + choice.warning);
  }
  found->make_answer();
  if (!places.server.empty() || !places.database.empty()) found->expiry = Clock::now() + kLifeOfOutsideAnswer;
  // Its caller may tune the problem next, and must then see the winner.
  if (is_named(op_of(problem)) && (choice.match != to_string(Match::exact) || choice.stale))
    found->expiry = Clock::time_point::min();
  return found;
}

}  // namespace

const tiletune_answer& best_answer(const tiletune_query& query) {
  // Never destroyed, so that a query can be made while the process exits.
  static auto* const memory = new Memory();
  thread_local std::string key;
  thread_local std::shared_ptr<const Remembered> latest;
  const Places places = places_from_environment();
  write_key(key, query, places);

  // The query may point into the previous answer, so release that one last.
  std::shared_ptr<const Remembered> found = memory->recall(key);
  if (!found || !is_current(*found, places)) {
    found = look_up_anew(query, places);
    memory->keep(key, found);
  }
  latest = std::move(found);
  if (latest->choice.perfconfig.empty()) throw NoAnswer(latest->choice.warning);
  return latest->answer;
}

}  // namespace tiletune
