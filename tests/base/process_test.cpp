#include "base/process.hpp"

#include <gtest/gtest.h>

#include "base/descriptor.hpp"

namespace tiletune {
namespace {

FinishedProgram shell(const std::string& script, pid_t group = kOwnProcessGroup) {
  return run_to_end({{"sh", "-c", script}, {{"HOME", "elsewhere"}}}, "", group);
}

TEST(Process, GivesItsStreamsAndStatusApart) {
  const FinishedProgram finished = shell("echo $HOME; echo fault >&2; exit 3");
  EXPECT_FALSE(finished.succeeded);
  EXPECT_EQ(finished.output, "elsewhere\n");
  EXPECT_EQ(finished.errors, "fault\n");
}

TEST(Process, TakesAndGivesMoreThanAPipeHolds) {
  const std::string text(1 << 20, 'x');
  const FinishedProgram finished = run_to_end({{"cat"}}, text, kOwnProcessGroup);
  EXPECT_TRUE(finished.succeeded && finished.output == text);
}

TEST(Process, InheritsNoOtherDescriptor) {
  const Descriptor inheritable(fcntl(STDERR_FILENO, F_DUPFD, 100));
  ASSERT_TRUE(inheritable);
  EXPECT_TRUE(shell("test ! -e /proc/$$/fd/" + std::to_string(inheritable.get())).succeeded);
}

TEST(Process, JoinsTheGroupThatItIsGiven) {
  const std::string print_group = "cut -d ' ' -f 5 /proc/$$/stat";
  EXPECT_EQ(std::stoi(shell(print_group, kOwnProcessGroup).output), getpgrp());
  EXPECT_NE(std::stoi(shell(print_group, kNewProcessGroup).output), getpgrp());
}

TEST(Process, ThatCannotStartIsAnError) {
  EXPECT_THROW(run_to_end({{"no-such-program"}}, "", kOwnProcessGroup), std::system_error);
}

}  // namespace
}  // namespace tiletune
