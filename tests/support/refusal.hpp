#pragma once

#include <gtest/gtest.h>

#include <initializer_list>
#include <string_view>

#include "base/error.hpp"

namespace tiletune::testing {

// Whether the call throws an InputError whose message has each of the parts.
template <class Call>
::testing::AssertionResult refuses(Call call, std::initializer_list<std::string_view> parts) {
  try {
    call();
  } catch (const InputError& error) {
    for (const std::string_view part : parts) {
      if (std::string_view(error.what()).find(part) == std::string_view::npos) {
        return ::testing::AssertionFailure() << "'" << error.what() << "' lacks '" << part << "'";
      }
    }
    return ::testing::AssertionSuccess();
  }
  return ::testing::AssertionFailure() << "it was accepted";
}

}  // namespace tiletune::testing
