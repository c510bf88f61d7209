#include "server/worker/child_compiler.hpp"

#include <gmock/gmock.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <functional>
#include <optional>
#include <thread>

#include "server/worker/watchdog.hpp"
#include "tests/support/files.hpp"

namespace tiletune::testing {
namespace {

using ::testing::HasSubstr;
using ::testing::ThrowsMessage;

// A clang whose sources are orders. Its code is the source's text.
constexpr const char* kObedientClang = R"(#!/bin/sh
here=$(dirname "$0")
[ "$1" = -dumpversion ] && exec cat "$here/version"
for output; do :; done
cat >"$output"
case $(cat "$output") in
  refuse) echo 'error: no such thing' >&2; exit 1 ;;
  crash) kill -ABRT $PPID ;;
  'get killed') kill -KILL $PPID ;;
  sleep) echo $$ >"$here/new" && mv "$here/new" "$here/sleeper" && exec sleep 900 ;;
  spin) while :; do :; done ;;
esac
)";

bool comes_true(const std::function<bool()>& is_so) {
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::minutes(1);
  while (!is_so() && std::chrono::steady_clock::now() < deadline)
    std::this_thread::sleep_for(std::chrono::milliseconds(5));
  return is_so();
}

class ChildCompilers : public ::testing::Test {
 protected:
  ChildCompilers() {
    std::filesystem::permissions(folder_.write("clang", kObedientClang), std::filesystem::perms::owner_all);
    folder_.write("version", "1.0\n");
    setenv("TILETUNE_CLANG", (folder_ / "clang").c_str(), 1);
    setenv("TILETUNE_CACHE", folder_.path().c_str(), 1);
    setenv("TMPDIR", folder_.path().c_str(), 1);
    own_ = make_compiler("gfx942");
    children_.emplace(*own_, "gfx942", build_dir() / "tiletune");
  }
  ~ChildCompilers() override {
    for (const char* variable : {"TILETUNE_CLANG", "TILETUNE_CACHE", "TMPDIR"}) unsetenv(variable);
  }

  auto compiling(const std::string& text) const {
    return [this, text] { return children_->compile({"kernel", text}); };
  }

  bool sleeper_ends() const {
    const std::string stat = "/proc/" + std::to_string(std::stoi(read_file(folder_ / "sleeper"))) + "/stat";
    return comes_true([&] { return read_if_there(stat).value_or(") Z").find(") Z") != std::string::npos; });
  }

  const TemporaryDirectory folder_;
  std::unique_ptr<Compiler> own_;
  std::optional<ChildCompiler> children_;
};

TEST_F(ChildCompilers, GiveWhatThisProcessWould) {
  const std::string with_metadata = std::string("\n\0", 2) + "\xc2\xab.vgpr_count\x2a";
  const CodeObject code = compiling(with_metadata)();
  EXPECT_EQ(code.image, with_metadata);
  EXPECT_EQ(code.registers, 42);
  EXPECT_THAT(compiling("refuse"), ThrowsMessage<CompileError>(HasSubstr("error: no such thing")));
}

TEST_F(ChildCompilers, ACrashOrAHangIsTheSourcesError) {
  EXPECT_THAT(compiling("crash"), ThrowsMessage<CompileError>(HasSubstr("the compiler crashed")));
  children_->set_timeout(0.5);
  EXPECT_THAT(compiling("spin"), ThrowsMessage<CompileError>(HasSubstr("timed out after 0.5 s")));
  children_->set_timeout(2);
  EXPECT_THAT(compiling("sleep"), ThrowsMessage<CompileError>(HasSubstr("timed out after 2 s")));
  EXPECT_TRUE(sleeper_ends());
}

TEST_F(ChildCompilers, TroubleFromOutsideIsNotTheSourcesError) {
  EXPECT_THROW(compiling("get killed")(), CompilerUnavailable);
  EXPECT_THROW(ChildCompiler(*own_, "gfx942", "no-such-program").compile({}), CompilerUnavailable);
  folder_.write("version", "2.0\n");
  EXPECT_THAT(compiling("fine"), ThrowsMessage<CompilerUnavailable>(HasSubstr("changed to clang-2.0")));
}

TEST_F(ChildCompilers, EndWithAWorkerThatIsKilled) {
  const pid_t worker = fork();
  ASSERT_NE(worker, -1);
  if (worker == 0) {
    compiling("sleep")();
    std::_Exit(EXIT_FAILURE);
  }
  EXPECT_TRUE(comes_true([&] { return std::filesystem::exists(folder_ / "sleeper"); }));
  kill(worker, SIGKILL);
  waitpid(worker, nullptr, 0);
  EXPECT_TRUE(sleeper_ends());
}

TEST(OwnTime, CountsComputingAndSleepingButNotWaitingForACore) {
  OwnTime time;
  EXPECT_EQ(time.after(10, {.cpu_seconds = 1, .is_runnable = true}), 1);
  EXPECT_EQ(time.after(10, {.cpu_seconds = 1, .is_runnable = true}), 1);
  EXPECT_EQ(time.after(10, {.cpu_seconds = 2, .is_runnable = false}), 11);
  EXPECT_EQ(time.after(10, {.cpu_seconds = 5, .is_runnable = true}), 14);
}

}  // namespace
}  // namespace tiletune::testing
