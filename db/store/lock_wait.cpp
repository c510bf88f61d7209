#include "db/store/lock_wait.hpp"

#include <algorithm>
#include <chrono>
#include <thread>
#include <utility>

namespace tiletune::sql {
namespace {

struct LockWait {
  std::stop_token stop;
  bool is_brief = false;
  std::chrono::steady_clock::time_point start;
};

thread_local LockWait lock_wait;

}  // namespace

PatientUntil::PatientUntil(std::stop_token stop) : outer_(std::exchange(lock_wait.stop, std::move(stop))) {}
PatientUntil::~PatientUntil() { lock_wait.stop = std::move(outer_); }

BriefWait::BriefWait() : was_brief_(std::exchange(lock_wait.is_brief, true)) {}
BriefWait::~BriefWait() { lock_wait.is_brief = was_brief_; }

int wait_for_lock(void* /*unused*/, int earlier_calls) {
  using namespace std::chrono_literals;
  constexpr std::chrono::milliseconds kUsual =
      10min;  // Another process may import or prune a large database.
  constexpr std::chrono::milliseconds kWhenStopping = 1s;
  constexpr std::chrono::milliseconds kBrief = 250ms;
  constexpr std::chrono::milliseconds kLongestPause = 25ms;
  const auto now = std::chrono::steady_clock::now();
  if (earlier_calls == 0) lock_wait.start = now;
  const auto limit = lock_wait.is_brief ? kBrief : has_lost_patience() ? kWhenStopping : kUsual;
  if (now - lock_wait.start >= limit) return 0;
  std::this_thread::sleep_for(std::min(std::chrono::milliseconds(earlier_calls + 1), kLongestPause));
  return 1;
}

bool has_lost_patience() { return lock_wait.stop.stop_requested(); }

}  // namespace tiletune::sql
