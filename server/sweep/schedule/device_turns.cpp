#include "server/sweep/schedule/device_turns.hpp"

#include <algorithm>

namespace tiletune::sweep {

size_t DeviceTurns::count_free(const Devices& devices) const {
  const std::lock_guard lock(mutex_);
  return std::ranges::count_if(devices, [&](const auto& each) { return !holders_.contains(each.second); });
}

void DeviceTurns::ask(const std::string& sweep, const Devices& devices) {
  const std::lock_guard lock(mutex_);
  wanted_[sweep] = devices;
}

void DeviceTurns::grant(const std::string& sweep) {
  const std::lock_guard lock(mutex_);
  if (!wanted_.contains(sweep)) return;
  for (const auto& [runner, device] : wanted_.at(sweep)) holders_.try_emplace(device, sweep);
}

bool DeviceTurns::must_wait(const std::string& sweep, const std::string& runner) const {
  const std::lock_guard lock(mutex_);
  const Devices& wanted = wanted_.at(sweep);
  if (!wanted.contains(runner)) return false;
  const auto holder = holders_.find(wanted.at(runner));
  return holder == holders_.end() || holder->second != sweep;
}

void DeviceTurns::release(const std::string& sweep, const std::string& runner) {
  {
    const std::lock_guard lock(mutex_);
    Devices& wanted = wanted_.at(sweep);
    wanted.erase(runner);
    std::erase_if(holders_, [&](const auto& held) {
      return held.second == sweep &&
             std::ranges::none_of(wanted, [&](const auto& each) { return each.second == held.first; });
    });
  }
  on_release_();
}

void DeviceTurns::release_all(const std::string& sweep) {
  {
    const std::lock_guard lock(mutex_);
    wanted_.erase(sweep);
    std::erase_if(holders_, [&](const auto& held) { return held.second == sweep; });
  }
  on_release_();
}

}  // namespace tiletune::sweep
