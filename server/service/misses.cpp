#include "server/service/misses.hpp"

#include <fmt/format.h>

#include "server/service/log.hpp"

namespace tiletune {
namespace {

constexpr size_t kNoAnswer = 5;

std::string_view outcome_name(size_t outcome) {
  return outcome == kNoAnswer ? "none" : to_string(static_cast<Match>(outcome));
}

}  // namespace

Misses::Misses(Service& service) : service_(service) {
  if (!service.options().daemon || service.options().read_only) return;
  saver_ = std::thread([this] {
    constexpr std::chrono::seconds kInterval{5};
    std::unique_lock lock(mutex_);
    while (!wake_.wait_for(lock, kInterval, [this] { return is_stopping_; })) {
      lock.unlock();
      save();
      lock.lock();
    }
  });
}

void Misses::count(const Query& query, const Problem& problem, std::optional<Match> match) {
  constexpr size_t kLongestNames = 512;
  const size_t outcome = match ? static_cast<size_t>(*match) : kNoAnswer;
  ++answers_.at(outcome);
  if (match == Match::exact ||
      query.kernels.size() + query.device.arch.size() + query.device.name.size() > kLongestNames)
    return;
  MissKey key{query.kernels, query.device, to_string(on_arch(problem, query.device.arch))};
  key.device.product.clear();  // Misses are counted by arch.
  const std::lock_guard lock(mutex_);
  add_unsaved(std::move(key), {std::string(outcome_name(outcome)), 1, now_microseconds()});
}

// The caller holds `mutex_`.
void Misses::add_unsaved(MissKey key, MissTally tally) {
  if (unsaved_.size() >= 2 * kMostMisses) {
    for (Miss& miss : most_wanted(std::exchange(unsaved_, {}))) {
      if (unsaved_.size() < kMostMisses) {
        unsaved_.insert(std::move(miss));
      } else {
        evicted_.add(miss.first, miss.second.count);
      }
    }
  }
  tally.count += evicted_.take(key);
  add_miss(unsaved_, std::move(key), tally);
}

std::vector<Miss> Misses::wanted(size_t most) {
  const StoreLease store = service_.store_if_any();
  const std::lock_guard saving(saving_);
  MissCounts counts = store ? read_misses(*store) : MissCounts();
  {
    const std::lock_guard lock(mutex_);
    for (const auto& [key, tally] : unsaved_) add_miss(counts, key, tally);
  }
  std::vector<Miss> misses;
  for (Miss& miss : most_wanted(std::move(counts))) {
    if (misses.size() == most) break;
    const Query query{.kernels = miss.first.kernels, .device = miss.first.device};
    const auto problem = stored_problem(miss.first.problem);
    if (problem && !service_.selector().is_measured(store.get(), query, *problem))
      misses.push_back(std::move(miss));
  }
  return misses;
}

void Misses::save() {
  const std::lock_guard saving(saving_);
  MissCounts counts;
  {
    const std::lock_guard lock(mutex_);
    counts.swap(unsaved_);
  }
  if (counts.empty()) return;
  try {
    const StoreLease store = service_.store_if_any();
    const MissCounts evicted = store ? save_misses(*store, counts) : MissCounts();
    const std::lock_guard lock(mutex_);
    for (const auto& [key, tally] : evicted) evicted_.add(key, tally.count);
  } catch (const StorageError& error) {
    log(LogLevel::debug, "the counts of misses were not saved", {{"cause", error.what()}});
    const std::lock_guard lock(mutex_);
    for (const auto& [key, tally] : counts) add_unsaved(key, tally);
  }
}

void Misses::stop() {
  {
    const std::lock_guard lock(mutex_);
    is_stopping_ = true;
  }
  wake_.notify_all();
  if (saver_.joinable()) saver_.join();
  if (!service_.options().read_only) save();
}

void Misses::write_metrics(std::string& text) {
  text +=
      "# HELP tiletune_answers_total Queries about a problem, by where the answer came from.\n"
      "# TYPE tiletune_answers_total counter\n";
  for (size_t outcome = 0; outcome < answers_.size(); ++outcome) {
    text += fmt::format("tiletune_answers_total{{match=\"{}\"}} {}\n", outcome_name(outcome),
                        answers_[outcome].load());
  }
}

}  // namespace tiletune
