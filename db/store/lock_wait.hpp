#pragma once

#include <stop_token>

// How long this thread waits for another connection's lock. The usual limit is ten minutes.
namespace tiletune::sql {

// While it lives, waits are short once `stop` is requested, and then throw Interrupted. Work that finds no
// lock in its way goes on, so a process that is stopping can still save its results.
class PatientUntil {
 public:
  explicit PatientUntil(std::stop_token stop);
  PatientUntil(const PatientUntil&) = delete;
  PatientUntil& operator=(const PatientUntil&) = delete;
  ~PatientUntil();

 private:
  std::stop_token outer_;
};

// While it lives, a wait lasts only a moment.
class BriefWait {
 public:
  BriefWait();
  BriefWait(const BriefWait&) = delete;
  BriefWait& operator=(const BriefWait&) = delete;
  ~BriefWait();

 private:
  bool was_brief_;
};

// SQLite's busy handler. It pauses, and returns 0 once it is time to give up.
int wait_for_lock(void* unused, int earlier_calls);
bool has_lost_patience();

}  // namespace tiletune::sql
