#pragma once

#include <algorithm>
#include <map>
#include <memory>
#include <mutex>
#include <set>
#include <string>
#include <vector>

#include "db/store/store.hpp"

namespace tiletune {

struct Scope {
  std::vector<DataType> types;
  std::set<std::string> left_out;
  bool without_variants = false;

  auto operator<=>(const Scope&) const = default;
};

// Caches values derived from a series' winners until those winners change. If several threads want the same
// entry, one computes it and the rest wait.
template <class Value>
class DerivedCache {
 public:
  template <class Make>
  std::shared_ptr<const Value> get(Store& store, const Series& series, const Scope& scope, Make make) {
    return get({series.id}, scope, store.size_of(series).answers_version, make);
  }

  // For a value that is derived from several series, and lasts as long as `version` stays the same.
  template <class Make>
  std::shared_ptr<const Value> get(const std::vector<int64_t>& series, const Scope& scope, int64_t version,
                                   Make make) {
    const std::shared_ptr<Entry> entry = entry_of({series, scope});
    const std::lock_guard lock(entry->mutex);
    if (!entry->value || entry->version != version) {
      entry->value = std::make_shared<const Value>(make());
      entry->version = version;
    }
    return entry->value;
  }

 private:
  using Key = std::pair<std::vector<int64_t>, Scope>;
  struct Entry {
    std::mutex mutex;
    int64_t version = 0;
    std::shared_ptr<const Value> value;
    uint64_t last_used = 0;
  };

  std::shared_ptr<Entry> entry_of(const Key& key) {
    constexpr size_t kMostEntries = 256;
    const std::lock_guard lock(mutex_);
    if (entries_.size() >= kMostEntries && !entries_.contains(key)) {
      entries_.erase(
          std::ranges::min_element(entries_, {}, [](const auto& each) { return each.second->last_used; }));
    }
    std::shared_ptr<Entry>& entry = entries_[key];
    if (!entry) entry = std::make_shared<Entry>();
    entry->last_used = ++uses_;
    return entry;
  }

  std::mutex mutex_;
  std::map<Key, std::shared_ptr<Entry>> entries_;
  uint64_t uses_ = 0;
};

}  // namespace tiletune
