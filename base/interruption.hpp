#pragma once

#include <stdexcept>
#include <stop_token>

// Ends long work that nobody wants any more, without passing a token through every call on the way.
namespace tiletune {

class Interrupted : public std::runtime_error {
 public:
  Interrupted() : std::runtime_error("the work was stopped before it was done") {}
};

// While it lives, a stop interrupts this thread's work. An inner one adds to the outer ones.
class Interruptible {
 public:
  explicit Interruptible(std::stop_token stop);
  Interruptible(const Interruptible&) = delete;
  Interruptible& operator=(const Interruptible&) = delete;
  ~Interruptible();

 private:
  friend void throw_if_interrupted();

  std::stop_token stop_;
  const Interruptible* outer_;
};

// Cheap enough for every turn of a long loop. Every row that is read from a database calls it.
void throw_if_interrupted();

}  // namespace tiletune
