#include "server/sweep/search/time_limit.hpp"

#include <algorithm>

#include "server/sweep/search/statistics.hpp"

namespace tiletune::sweep {
namespace {

// A search that tries fewer has prepared the problem's inputs for little.
constexpr size_t kFewestMeasurements = 16;
constexpr size_t kFewestFinalists = 3;
constexpr int kUsualLaps = 3;

}  // namespace

void TimeLimit::note_measurement(Seconds took) {
  if (!is_unlimited()) seconds_.push_back(took.count());
}

// The median leaves out the measurements that waited for inputs or for a compiler. So does the first.
Seconds TimeLimit::finalist_cost() const {
  return kUsualLaps * Seconds(seconds_.size() < 2 ? 0 : lower_median(seconds_));
}

// Only the first measurement waits for the inputs.
Seconds TimeLimit::longest_wait() const {
  return Seconds(seconds_.size() < 2 ? 0 : *std::max_element(seconds_.begin() + 1, seconds_.end()));
}

bool TimeLimit::is_up() {
  if (is_unlimited() || was_up_) return was_up_;
  const Clock::time_point end = seconds_.size() < kFewestMeasurements ? budget_ends_ : share_ends_;
  const Seconds race = kFewestFinalists * finalist_cost();
  // The next config may wait for the compiler. If the sweep is stopped meanwhile, there is no race and no
  // winner.
  was_up_ = end - Clock::now() <= race || budget_ends_ - Clock::now() <= race + longest_wait();
  return was_up_;
}

size_t TimeLimit::finalists(size_t wanted) const {
  while (wanted > kFewestFinalists && !has_room_for(wanted * finalist_cost())) --wanted;
  return wanted;
}

bool TimeLimit::ends_race(int rounds) const {
  return has_budget_ended() || (rounds >= kUsualLaps && Clock::now() >= share_ends_);
}

}  // namespace tiletune::sweep
