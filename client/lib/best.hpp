#pragma once

#include <tiletune/tiletune.h>

#include <stdexcept>

namespace tiletune {

class NoAnswer : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// Looks a config up, through a cache. The answer is valid until this thread's next call. Throws InputError
// for a bad query, and NoAnswer if there is no config.
const tiletune_answer& best_answer(const tiletune_query& query);

}  // namespace tiletune
