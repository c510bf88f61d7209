#include "base/interruption.hpp"

#include <utility>

namespace tiletune {
namespace {

thread_local const Interruptible* innermost = nullptr;

}  // namespace

Interruptible::Interruptible(std::stop_token stop)
    : stop_(std::move(stop)), outer_(std::exchange(innermost, this)) {}

Interruptible::~Interruptible() { innermost = outer_; }

void throw_if_interrupted() {
  for (const Interruptible* scope = innermost; scope != nullptr; scope = scope->outer_) {
    if (scope->stop_.stop_requested()) throw Interrupted();
  }
}

}  // namespace tiletune
