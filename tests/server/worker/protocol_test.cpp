#include "server/worker/protocol.hpp"

#include <gtest/gtest.h>

#include <nlohmann/json.hpp>

#include "kernels/gemm/cpu/family.hpp"
#include "kernels/runtime/runtimes.hpp"
#include "kernels/space/builtin_config.hpp"
#include "kernels/space/space.hpp"
#include "kernels/timing/sustained.hpp"
#include "server/worker/worker.hpp"
#include "tests/server/worker/fake_compiler.hpp"

namespace tiletune {
namespace {

using nlohmann::json;

constexpr const char* kProblem = "-t f16 -transA false -transB true -g 1 -m 33 -n 70 -k 45";

#define EXPECT_HOLDS(text, part) EXPECT_PRED_FORMAT2(::testing::IsSubstring, part, std::string(text))

// The CPU, with a GPU's ways of failing.
class FailingDevice final : public Device {
 public:
  bool out_of_memory = false;
  bool dead = false;
  int allocations = 0;
  int fills = 0;
  DeviceInfo described = discover_cpu().devices.at(0);
  const Compiler* fake_compiler = nullptr;
  std::function<void()> on_synchronize;
  // These stand in for the clock.
  std::function<void(Event)> on_record;
  std::function<double(Event, Event)> between;

  const DeviceInfo& info() const override { return described; }
  const Compiler& compiler() const override {
    if (fake_compiler == nullptr) throw DeviceError("the CPU has no run-time compiler");
    return *fake_compiler;
  }
  intptr_t make_current() override { return 0; }
  void restore_current(intptr_t) noexcept override {}
  int64_t free_memory() override { return cpu_->free_memory(); }
  void* allocate(size_t bytes) override {
    if (out_of_memory) throw OutOfMemory("out of memory");
    ++allocations;
    return cpu_->allocate(bytes);
  }
  void release(void* memory) noexcept override { cpu_->release(memory); }
  void* allocate_mapped(size_t bytes) override { return allocate(bytes); }
  void release_mapped(void* memory) noexcept override { release(memory); }
  void copy(void* to, const void* from, size_t bytes, Stream on) override { cpu_->copy(to, from, bytes, on); }
  void fill(void* memory, uint8_t byte, size_t bytes, Stream on) override {
    ++fills;
    cpu_->fill(memory, byte, bytes, on);
  }
  Stream create_stream() override { return nullptr; }
  void destroy_stream(Stream) noexcept override {}
  void synchronize(Stream) override {
    if (on_synchronize) on_synchronize();
    if (dead) throw DeviceError("illegal address");
  }
  bool is_capturing(Stream) override { return false; }
  int relax_capture_mode() override { return 0; }
  void restore_capture_mode(int) noexcept override {}
  Event create_event() override { return cpu_->create_event(); }
  void destroy_event(Event event) noexcept override { cpu_->destroy_event(event); }
  void record(Event event, Stream on) override { on_record ? on_record(event) : cpu_->record(event, on); }
  double nanoseconds_between(Event start, Event stop) override {
    return between ? between(start, stop) : cpu_->nanoseconds_between(start, stop);
  }

 private:
  Function load(const CodeObject&, const std::string&) override { return nullptr; }
  void launch_bytes(Function, const LaunchShape&, const void*, size_t, Stream) override {}

  std::unique_ptr<Device> cpu_ = open_device("cpu");
};

class Protocol : public ::testing::Test {
 protected:
  json ask_line(const std::string& line) { return json::parse(answer(worker_, line)); }
  json ask(const char* name, const std::string& problem = kProblem, json fields = json::object()) {
    fields["ask"] = name;
    fields["problem"] = problem;
    return ask_line(fields.dump());
  }
  json measure(size_t index, json fields = {{"samples", 1}}) {
    fields["perfconfig"] = ask("space")["perfconfigs"].at(index);
    return ask("measure", kProblem, fields);
  }

  FailingDevice device_;
  Worker worker_{device_, builtin_kernel_set(device_)};
};

TEST_F(Protocol, DescribesTheDeviceAndBothOperations) {
  const json reply = ask_line(R"({"ask": "describe"})");
  EXPECT_EQ(reply["kernels"], "tiletune");
  EXPECT_EQ(reply["device"]["arch"], "cpu");
  EXPECT_EQ(reply["device"]["chiplets"], 1);
  EXPECT_EQ(reply["ops"]["gemm"]["build"], reply["build"]);
  EXPECT_EQ(reply["ops"]["attention"]["fields"].size(), 14);
  EXPECT_EQ(reply["method"], "cold-1");
  EXPECT_FALSE(reply.contains("awaits"));
  EXPECT_FALSE(reply.contains("sustains"));
}

TEST_F(Protocol, MeasuresUnderLoad) {
  const json reply = measure(0, {{"samples", 2}, {"sustain", 0.001}});
  EXPECT_EQ(reply["status"], "ok");
  ASSERT_EQ(reply["nanoseconds"].size(), 2);
  EXPECT_GT(reply["nanoseconds"][1], 0);
  for (const json& bad : {json(-1), json(61), json("long")})
    EXPECT_HOLDS(measure(0, {{"sustain", bad}})["reason"], "\"sustain\" must be a number of seconds");
}

TEST_F(Protocol, LoadHasNoBreakBetweenItsLeadInAndItsSamples) {
  constexpr double kLaunch = 1e6;
  std::vector<int> copies;
  std::map<Event, double> stamps;
  std::vector<size_t> breaks;
  device_.on_record = [&](Event event) { stamps[event] = kLaunch * static_cast<double>(copies.size()); };
  device_.between = [&](Event start, Event stop) { return stamps.at(stop) - stamps.at(start); };
  Workspace workspace(device_);
  workspace.scratch(0);
  device_.on_synchronize = [&] { breaks.push_back(copies.size()); };
  const Candidate candidate{.launch = [&](int copy, const Scratch&, Stream) { copies.push_back(copy); }};

  EXPECT_EQ(time_sustained(workspace, candidate, 3, 2, 0.03), (std::vector{kLaunch, kLaunch}));
  EXPECT_EQ(breaks, (std::vector<size_t>{2, 30 + 2 * 5}));
  for (size_t launch = 0; launch < copies.size(); ++launch) EXPECT_EQ(copies[launch], launch % 3);
  device_.on_synchronize = nullptr;
}

TEST_F(Protocol, MeasuresWithoutBeingPrepared) {
  const json reply = measure(0, {{"samples", 3}});
  EXPECT_EQ(reply["status"], "ok");
  ASSERT_EQ(reply["nanoseconds"].size(), 3);
  EXPECT_GT(reply["nanoseconds"][0], 0);
  EXPECT_GT(reply["error"], 1e-5);
  EXPECT_LT(reply["error"], 1e-3);
}

TEST_F(Protocol, VerifiesAConfigOnceAndAllocatesNothingForTheNext) {
  measure(0);
  const int allocations = device_.allocations;
  const int fills = device_.fills;
  measure(0);
  EXPECT_EQ(device_.fills, fills);
  EXPECT_EQ(measure(1)["status"], "ok");
  EXPECT_GT(device_.fills, fills);
  EXPECT_EQ(device_.allocations, allocations);
}

TEST_F(Protocol, AClearLoserGetsOneSample) {
  EXPECT_EQ(measure(0, {{"samples", 3}, {"cutoff", 0.001}})["nanoseconds"].size(), 1);
  EXPECT_EQ(measure(0, {{"samples", 3}, {"cutoff", 1e15}})["nanoseconds"].size(), 3);
}

TEST_F(Protocol, SaysWhyItDeclines) {
  const std::string too_long = "-t f16 -g 1 -m 2147483647 -n 1 -k 1";
  EXPECT_TRUE(ask("space", too_long)["perfconfigs"].empty());
  EXPECT_HOLDS(ask("space", too_long)["reason"], "sizes up to");
  EXPECT_EQ(ask("prepare", too_long)["status"], "inapplicable");

  const json too_large = ask("prepare", "-t f16 -g 1 -m 100000000 -n 100000000 -k 1");
  EXPECT_EQ(too_large["status"], "inapplicable");
  EXPECT_HOLDS(too_large["reason"], "GiB");
  EXPECT_EQ(ask("measure", kProblem, {{"perfconfig", to_string(CpuGemmConfig{})}})["status"], "inapplicable");
}

TEST_F(Protocol, OutOfMemoryIsBusyUntilItPasses) {
  device_.out_of_memory = true;
  EXPECT_EQ(ask("prepare")["status"], "busy");
  EXPECT_EQ(measure(0)["status"], "busy");
  device_.out_of_memory = false;
  EXPECT_EQ(measure(0)["status"], "ok");
}

TEST_F(Protocol, ADeadContextAsksForARestart) {
  EXPECT_EQ(ask("prepare")["status"], "ok");
  device_.dead = true;
  EXPECT_EQ(measure(0), json({{"status", "failed"}, {"reason", "illegal address"}, {"restart", true}}));
}

TEST(GpuWorker, AKernelThatCompilesBadlyIsNotRun) {
  const auto outcome_of = [](const std::function<CodeObject()>& compile) {
    const testing::FakeCompiler compiler([&](const KernelSource& source) {
      const bool is_tool = std::ranges::count(tool_sources(), source.entry, &KernelSource::entry) > 0;
      return is_tool ? CodeObject{.image = "code"} : compile();
    });
    FailingDevice device;
    device.described.target = *target_for({.arch = "gfx1201"});
    device.described.target.cache_bytes = 4096;
    device.fake_compiler = &compiler;
    const Problem problem = parse_problem(kProblem);
    const Outcome outcome = Worker(device, builtin_kernel_set(device))
                                .measure(problem, *default_config(device.info().target, problem), 1, {});
    return outcome.status + ": " + outcome.reason;
  };
  EXPECT_EQ(outcome_of([] { return CodeObject{.image = "code", .registers = 255, .spilled_bytes = 96}; }),
            "inapplicable: the kernel spills 96 bytes at 255 registers");
  EXPECT_HOLDS(outcome_of([] { return CodeObject{.image = "code", .serialized = true}; }),
               "inapplicable: the compiler serialized");
  EXPECT_EQ(outcome_of([]() -> CodeObject { throw CompileError("no such thing"); }), "failed: no such thing");
  EXPECT_EQ(outcome_of([]() -> CodeObject { throw CompilerUnavailable("killed"); }), "busy: killed");
}

TEST_F(Protocol, BadAsksFailByName) {
  EXPECT_HOLDS(ask_line("{\xff")["reason"], "JSON");
  EXPECT_HOLDS(ask_line(R"({"ask": "space"})")["reason"], "\"problem\"");
  EXPECT_HOLDS(ask("space", "-t f17 -g 1 -m 1 -n 1 -k 1")["reason"], "f17");
  EXPECT_HOLDS(measure(0, {{"samples", 0}})["reason"], "\"samples\"");
  EXPECT_HOLDS(ask("compile", kProblem, {{"perfconfigs", {1}}})["reason"], "\"perfconfigs\"");
  EXPECT_HOLDS(ask("await", kProblem, {{"timeout", 0}})["reason"], "\"timeout\"");
  EXPECT_EQ(ask("dance")["status"], "unknown");
  EXPECT_EQ(ask("compile", kProblem, {{"perfconfigs", json::array()}})["status"], "unknown");
}

}  // namespace
}  // namespace tiletune
