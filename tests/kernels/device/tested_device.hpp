#pragma once

#include <gtest/gtest.h>

#include "tests/kernels/device/cases.hpp"

// The environment steers device_test:
//   TILETUNE_TEST_DEVICE   cpu (the default), hip:N or cuda:N
//   TILETUNE_TEST_SEED     another seed draws other configs, shapes and layouts
//   TILETUNE_TEST_LONGEST  the usual dimension's bound: 700 on a GPU, and 130 on the CPU
//   TILETUNE_TEST_MATCH    runs only the cases whose line holds this text
//   TILETUNE_TEST_VERBOSE  1 also prints the cases that pass, with their errors
//   TILETUNE_TEST_HANG     seconds after which a case counts as hung; the default is never
namespace tiletune::testing {

// Each test program defines this.
std::unique_ptr<Device> open_tested_device(const std::string& named);

Workspace& tested_workspace();
const Target& tested_target();
Spread tested_spread(Family family);
std::string family_name(const ::testing::TestParamInfo<Family>& family);

void compile_in_parallel(const Device& device, const std::vector<KernelSource>& sources);

// Compiles in parallel, and prints a line for each wrong case. After a kernel's fault or hang, the program
// starts again in a new process and goes on with the next case.
void expect_right(const std::vector<Case>& cases);

}  // namespace tiletune::testing
