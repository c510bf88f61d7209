#pragma once

#include <functional>
#include <map>
#include <mutex>
#include <string>

namespace tiletune::sweep {

// Which of this process's sweeps has each device, and which wait for it. It is thread-safe.
class DeviceTurns {
 public:
  // For each runner's name, the identity of its device. Several runners may share one.
  using Devices = std::map<std::string, std::string>;

  explicit DeviceTurns(std::function<void()> on_release) : on_release_(std::move(on_release)) {}

  size_t count_free(const Devices& devices) const;
  void ask(const std::string& sweep, const Devices& devices);
  // Gives the sweep the free ones among those that it has asked for.
  void grant(const std::string& sweep);
  bool must_wait(const std::string& sweep, const std::string& runner) const;

  void release(const std::string& sweep, const std::string& runner);
  void release_all(const std::string& sweep);

 private:
  const std::function<void()> on_release_;
  mutable std::mutex mutex_;
  std::map<std::string, Devices> wanted_;       // By sweep.
  std::map<std::string, std::string> holders_;  // By device.
};

}  // namespace tiletune::sweep
