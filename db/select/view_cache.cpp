#include "db/select/view_cache.hpp"

#include <algorithm>
#include <atomic>
#include <chrono>
#include <thread>
#include <utility>

namespace tiletune {
namespace {

// None if anything else than additions happened to the series.
std::optional<Additions> additions_between(Store& store, const Revision& before, const Revision& now,
                                           std::vector<int64_t> series) {
  const auto has_shrunk = [&](int64_t id) {
    return now.size_of(id).measurements < before.size_of(id).measurements;
  };
  if (now.last_change <= before.last_change || now.retractions != before.retractions ||
      std::ranges::any_of(series, has_shrunk)) {
    return std::nullopt;
  }
  auto problems = problems_changed_since(store, before.last_change);
  if (!problems) return std::nullopt;
  return Additions{std::move(series), std::move(*problems)};
}

}  // namespace

std::optional<Problem> problem_in_scope(const ChangedProblem& changed, const Series& series,
                                        const std::vector<DataType>& types) {
  const std::string& arch = series.setup.device.arch;
  std::optional<Problem> problem = stored_problem(changed.text, series.op);
  const auto is_its_type = [&](DataType type) { return on_arch(type, arch) == input_type(*problem); };
  if (!problem || std::ranges::none_of(types, is_its_type) || on_arch(*problem, arch) != *problem)
    return std::nullopt;
  return problem;
}

struct ViewCache::Entry {
  std::mutex mutex;
  std::unique_ptr<Tracker> tracker;
  std::shared_ptr<const void> view;
  std::shared_ptr<const Revision> revision;
  std::chrono::steady_clock::time_point revised_at;
  std::atomic<std::chrono::steady_clock::time_point> locked_at = std::chrono::steady_clock::now();

  // The lock is not taken if it gives up.
  std::unique_lock<std::mutex> lock(IfBusy if_busy) {
    using namespace std::chrono_literals;
    constexpr auto kLongUpdate = 100ms;
    std::unique_lock taken(mutex, std::defer_lock);
    if (if_busy == IfBusy::wait) taken.lock();
    // The first try may come before the holder has noted its time.
    for (int tries = 0; !taken && !taken.try_lock(); ++tries) {
      if (tries > 0 && std::chrono::steady_clock::now() - locked_at.load() > kLongUpdate) return taken;
      std::this_thread::sleep_for(1ms);
    }
    locked_at = std::chrono::steady_clock::now();
    return taken;
  }
};

std::shared_ptr<const void> ViewCache::get(Store& store, const Scope& scope, IfBusy if_busy,
                                           std::type_index kind, Make make) {
  const sql::Snapshot snapshot(store.connection());
  std::vector<int64_t> series(scope.series.size());
  std::ranges::transform(scope.series, series.begin(), &Series::id);
  const Key key{kind, series, scope.types, scope.perfconfig, scope.without_variants};
  const std::shared_ptr<const Revision> now = store.revision();
  const auto read_at = std::chrono::steady_clock::now();
  const std::shared_ptr<Entry> entry = entry_of(key);
  const std::unique_lock lock = entry->lock(if_busy);
  if (!lock) return nullptr;

  std::optional<Additions> additions;
  if (entry->tracker) {
    const Revision& before = *entry->revision;
    if (before.last_change == now->last_change && before.sum == now->sum) return entry->view;
    std::erase_if(series, [&](int64_t id) { return before.size_of(id) == now->size_of(id); });
    // A snapshot that began later may be behind too, if the database was restored.
    const bool is_behind =
        now->last_change < before.last_change && store.connection().current_as_of() <= entry->revised_at;
    if (is_behind && series.empty()) return entry->view;
    if (is_behind) throw ViewIsNewer();
    if (!series.empty()) additions = additions_between(store, before, *now, series);
  }
  if (!entry->tracker || !series.empty()) {
    // If this throws, the entry is left without a tracker and not with half an update.
    std::unique_ptr<Tracker> tracker = std::move(entry->tracker);
    entry->view.reset();
    if (additions) {
      tracker->update(store, *additions);
    } else {
      tracker.reset();
      tracker = make(store, scope);
    }
    entry->view = tracker->make_view();
    weigh(key, tracker->rough_bytes());
    entry->tracker = std::move(tracker);
  }
  entry->revision = now;
  entry->revised_at = read_at;
  return entry->view;
}

std::shared_ptr<ViewCache::Entry> ViewCache::entry_of(const Key& key) {
  const std::lock_guard lock(mutex_);
  Slot& slot = slots_[key];
  if (!slot.entry) slot.entry = std::make_shared<Entry>();
  slot.last_used = ++uses_;
  return slot.entry;
}

void ViewCache::weigh(const Key& key, size_t bytes) {
  constexpr size_t kMostBytes = size_t{256} << 20;
  constexpr size_t kLeastBytes = size_t{16} << 10;  // This also limits their number.
  // One query needs several views. Dropping those would have every query read them anew.
  constexpr size_t kAlwaysKept = 8;
  std::vector<std::shared_ptr<Entry>> dropped;  // They are freed after the lock is released.
  const std::lock_guard lock(mutex_);
  const auto own = slots_.find(key);
  if (own == slots_.end()) return;
  own->second.last_used = ++uses_;
  bytes_ -= std::exchange(own->second.bytes, kLeastBytes + bytes);
  bytes_ += own->second.bytes;
  while (bytes_ > kMostBytes && slots_.size() > kAlwaysKept) {
    const auto oldest =
        std::ranges::min_element(slots_, {}, [](const auto& each) { return each.second.last_used; });
    bytes_ -= oldest->second.bytes;
    dropped.push_back(std::move(oldest->second.entry));
    slots_.erase(oldest);
  }
}

}  // namespace tiletune
