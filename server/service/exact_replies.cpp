#include "server/service/exact_replies.hpp"

#include <algorithm>
#include <utility>

namespace tiletune {

void ExactReplies::catch_up() {
  const uint64_t commits = sql::commits_of_this_process();
  const auto now = std::chrono::steady_clock::now();
  if (commits == commits_seen_ && now < next_poll_) return;
  const StoreLease store = service_.store();
  if (std::exchange(reopenings_seen_, service_.reopenings()) != service_.reopenings()) feed_ = {};
  const ChangeFeed::Changes changes = feed_.poll(*store);
  ++generation_;
  if (changes.everything) std::ranges::fill(changed_in_, generation_);
  for (const ChangedProblem& problem : changes.problems) changed_in_[group_of(problem.text)] = generation_;
  commits_seen_ = commits;
  next_poll_ = now + std::chrono::milliseconds(1);
}

ExactReplies::Lookup ExactReplies::find(const Params& params) {
  constexpr size_t kUsualKeyBytes = 256;
  Lookup lookup;
  lookup.key.reserve(kUsualKeyBytes);
  for (const auto& [name, value] : params) {
    for (const std::string* part : {&name, &value})
      lookup.key.append(std::to_string(part->size())).append(1, ':').append(*part);
  }
  const std::lock_guard lock(mutex_);
  catch_up();
  lookup.generation = generation_;
  const auto found = entries_.find(lookup.key);
  if (found != entries_.end() && found->second.generation >= changed_in_[found->second.group])
    lookup.reply = found->second.reply;
  return lookup;
}

void ExactReplies::keep(Lookup lookup, const std::string& problem, const std::string& reply) {
  constexpr size_t kMostEntries = 50'000;
  constexpr size_t kMostEntryBytes = 1200;
  if (lookup.key.size() + reply.size() > kMostEntryBytes) return;
  const std::lock_guard lock(mutex_);
  if (entries_.size() >= kMostEntries) entries_.clear();
  entries_[std::move(lookup.key)] = {reply, group_of(problem), lookup.generation};
}

}  // namespace tiletune
