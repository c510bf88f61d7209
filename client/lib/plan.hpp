#pragma once

#include <tiletune/tiletune.h>

#include <atomic>
#include <forward_list>

#include "client/lib/lookup.hpp"
#include "client/lib/shared_device.hpp"

// A problem with its strides and device, and the config to use when its pointers are aligned.
struct tiletune_plan {
  tiletune_plan(const char* device_id, const tiletune::Problem& problem);
  tiletune_plan(const tiletune_plan&) = delete;
  tiletune_plan& operator=(const tiletune_plan&) = delete;
  virtual ~tiletune_plan() = default;

  // Each throws if the plan is for the other operation.
  virtual void launch(const tiletune_gemm_args& args) const;
  virtual void launch(const tiletune_attention_args& args) const;

  tiletune::SharedDevice& device;
  std::string problem_text;
  tiletune::Choice choice;
};

namespace tiletune {

inline constexpr std::string_view kGivenMatch = "given";

inline std::atomic<bool> compiles_in_background = false;

std::unique_ptr<tiletune_plan> make_plan(const tiletune_gemm_desc& desc);
std::unique_ptr<tiletune_plan> make_plan(const tiletune_attention_desc& desc);

// The device for a problem that the built-in kernels take.
SharedDevice& device_for(const char* id, const Problem& problem);

// See tiletune_round_attention.
tiletune_attention_desc rounded_on_device(const tiletune_attention_desc& desc);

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
