#pragma once

#include <stdexcept>

namespace tiletune {

// The user's input is at fault: exit status 2, HTTP 400. The message names the place and the cause.
class InputError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

}  // namespace tiletune
