#pragma once

#include <atomic>
#include <forward_list>

#include "client/lib/shared_device.hpp"

namespace tiletune {

// A plan's launchers, one for each combination of pointer alignments seen so far. Lookups take no lock.
template <class Layout, class Operands>
class LauncherCache {
 public:
  template <class Prepare>
  const Launcher<Operands>& get(Device& device, const Layout& layout, const Prepare& prepare) {
    if (const auto* launcher = find(layout)) return *launcher;
    const std::lock_guard lock(mutex_);
    if (const auto* launcher = find(layout)) return *launcher;
    const CurrentDevice current(device);
    const RelaxedCapture relaxed(device);
    entries_.push_front({layout, prepare(), newest_.load()});
    newest_.store(&entries_.front());
    return *entries_.front().launcher;
  }

 private:
  struct Entry {
    Layout layout;
    std::unique_ptr<Launcher<Operands>> launcher;
    const Entry* older;
  };

  const Launcher<Operands>* find(const Layout& layout) const {
    for (const Entry* entry = newest_.load(); entry != nullptr; entry = entry->older) {
      if (entry->layout == layout) return entry->launcher.get();
    }
    return nullptr;
  }

  std::mutex mutex_;
  std::forward_list<Entry> entries_;
  std::atomic<const Entry*> newest_ = nullptr;
};

}  // namespace tiletune
