#pragma once

#include <algorithm>
#include <chrono>
#include <condition_variable>
#include <exception>
#include <mutex>
#include <stop_token>

namespace tiletune::sweep {

using Clock = std::chrono::steady_clock;
using Seconds = std::chrono::duration<double>;

// Unwinds a device's work when its sweep is cancelled or the process shuts down.
struct Stopped : std::exception {
  const char* what() const noexcept override { return "stopped"; }
};

inline void throw_if_stopped(const std::stop_token& stop) {
  if (stop.stop_requested()) throw Stopped();
}

// Exponential backoff, for polling.
class Backoff {
 public:
  Backoff(Seconds first, Seconds longest) : next_(first), longest_(longest) {}

  void pause(const std::stop_token& stop = {}) {
    std::mutex mutex;
    std::unique_lock lock(mutex);
    std::condition_variable_any().wait_for(lock, stop, next_, [] { return false; });
    throw_if_stopped(stop);
    next_ = std::min(next_ * 2, longest_);
  }

  Seconds waited() const { return Clock::now() - start_; }

 private:
  Clock::time_point start_ = Clock::now();
  Seconds next_;
  Seconds longest_;
};

}  // namespace tiletune::sweep
