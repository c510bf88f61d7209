#pragma once

#include <atomic>
#include <string>

#include "server/service/message.hpp"

namespace tiletune {

// A semaphore: how many more requests of one kind may run at once.
using Slots = std::atomic<int>;

// Holds a slot while it lives. If none is free it throws at once, since waiting would tie up a thread.
class Slot {
 public:
  Slot(Slots& slots, const std::string& kind) : slots_(slots) {
    if (--slots_ >= 0) return;
    ++slots_;
    throw ServiceError(503, "too many " + kind + " are under way; try again");
  }
  Slot(const Slot&) = delete;
  Slot& operator=(const Slot&) = delete;
  ~Slot() { ++slots_; }

 private:
  Slots& slots_;
};

}  // namespace tiletune
