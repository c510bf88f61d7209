#include "base/environment.hpp"

#include <gtest/gtest.h>

namespace tiletune {
namespace {

TEST(Environment, AnEmptyVariableCountsAsUnset) {
  constexpr const char* kName = "TILETUNE_TEST_VARIABLE";
  EXPECT_FALSE(is_in_environment(kName));
  EXPECT_EQ(environment_variable(kName), "");
  setenv(kName, "", 1);
  EXPECT_TRUE(is_in_environment(kName));
  EXPECT_EQ(environment_variable(kName, "usual"), "usual");
  setenv(kName, "given", 1);
  EXPECT_EQ(environment_variable(kName, "usual"), "given");
  unsetenv(kName);
}

}  // namespace
}  // namespace tiletune
