#include "tests/kernels/device/tested_device.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <cstdlib>
#include <fstream>

#include "base/text.hpp"
#include "server/worker/compile_queue.hpp"

namespace tiletune::testing {
namespace {

constexpr const char* kDoneVariable = "TILETUNE_TEST_CASES_DONE";

std::string setting(const char* name, const char* otherwise) {
  const char* value = std::getenv(name);
  return value == nullptr || *value == '\0' ? otherwise : value;
}

void print(const std::string& line) {
  fmt::print("{}\n", line);
  std::fflush(stdout);
}

// Made ready beforehand, as a signal handler may do little more than write and exec.
class Restart {
 public:
  Restart() {
    std::ifstream command_line("/proc/self/cmdline");
    for (std::string word; std::getline(command_line, word, '\0');) words_.push_back(word);
    for (std::string& word : words_) arguments_.push_back(word.data());
    arguments_.push_back(nullptr);
  }

  void arm(const std::string& label, int cases_done) {
    hung_line_ = "HUNG " + label + '\n';
    setenv(kDoneVariable, std::to_string(cases_done).c_str(), 1);
    struct sigaction action{};
    action.sa_handler = [](int) { instance().after_hang(); };
    action.sa_flags = SA_NODEFER;
    sigaction(SIGALRM, &action, nullptr);
  }

  [[noreturn]] void now() {
    alarm(0);
    execv("/proc/self/exe", arguments_.data());
    _exit(EXIT_FAILURE);
  }

  static Restart& instance() {
    static Restart restart;
    return restart;
  }

 private:
  void after_hang() {
    if (write(STDOUT_FILENO, hung_line_.data(), hung_line_.size()) < 0) _exit(EXIT_FAILURE);
    now();
  }

  std::vector<std::string> words_;
  std::vector<char*> arguments_;
  std::string hung_line_;
};

bool context_is_dead() {
  try {
    tested_workspace().synchronize();
    return false;
  } catch (const DeviceError&) {
    return true;
  }
}

bool passes(const Case& each) {
  try {
    for (const KernelSource& source : each.sources()) tested_workspace().device().kernel(source);
    alarm(std::stoi(setting("TILETUNE_TEST_HANG", "0")));
    const Verdict verdict = each.check(tested_workspace());
    alarm(0);
    if (verdict.fault) {
      print(fmt::format("WRONG {} | {}", each.label, *verdict.fault));
    } else if (setting("TILETUNE_TEST_VERBOSE", "0") != "0") {
      print(fmt::format("ok {} | error {:.3g}", each.label, verdict.error));
    }
    return !verdict.fault;
  } catch (const std::exception& error) {
    constexpr size_t kLongestReason = 1000;
    print(fmt::format("FAILED {} | {}", each.label, std::string(error.what()).substr(0, kLongestReason)));
    if (context_is_dead()) Restart::instance().now();
    alarm(0);
    return false;
  }
}

}  // namespace

void compile_in_parallel(const Device& device, const std::vector<KernelSource>& sources) {
  if (device.info().target.vendor == Vendor::cpu) return;
  CompileQueue queue(device.compiler(), granted_cpus());
  queue.add(sources);
  queue.wait_until_empty();
}

Workspace& tested_workspace() {
  // Never destroyed: GPU runtimes may be gone before static destructors run.
  static Workspace* const workspace = [] {
    Device* device = open_tested_device(setting("TILETUNE_TEST_DEVICE", "cpu")).release();
    device->make_current();
    compile_in_parallel(*device, tool_sources());
    return new Workspace(*device);
  }();
  return *workspace;
}

const Target& tested_target() { return tested_workspace().device().info().target; }

Spread tested_spread(Family family) {
  return {family, std::stoull(setting("TILETUNE_TEST_SEED", "1")),
          std::stoll(setting("TILETUNE_TEST_LONGEST", tested_workspace().on_host() ? "130" : "700"))};
}

std::string family_name(const ::testing::TestParamInfo<Family>& family) {
  return upper_case(family.param.substr(0, 1)) + std::string(family.param.substr(1));
}

void expect_right(const std::vector<Case>& cases) {
  static const int done_before = std::stoi(setting(kDoneVariable, "0"));
  static int counted = 0;
  EXPECT_FALSE(cases.empty());
  std::vector<std::pair<const Case*, int>> chosen;
  std::vector<CompileQueue::Job> jobs;
  for (const Case& each : cases) {
    if (each.label.find(setting("TILETUNE_TEST_MATCH", "")) == std::string::npos) continue;
    if (++counted == done_before) ADD_FAILURE() << "an earlier process ended at " << each.label;
    if (counted <= done_before) continue;
    chosen.emplace_back(&each, counted);
    jobs.push_back(each.sources);
  }
  std::optional<CompileQueue> queue;
  if (!tested_workspace().on_host()) {
    queue.emplace(tested_workspace().device().compiler(), granted_cpus()).add(std::move(jobs), false);
  }
  int failures = 0;
  for (const auto& [each, number] : chosen) {
    Restart::instance().arm(each->label, number);
    failures += passes(*each) ? 0 : 1;
  }
  print(fmt::format("{} of {} cases are right", chosen.size() - failures, chosen.size()));
  EXPECT_EQ(failures, 0);
}

}  // namespace tiletune::testing
