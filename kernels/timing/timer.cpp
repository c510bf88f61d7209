#include "kernels/timing/timer.hpp"

#include <algorithm>
#include <atomic>

#include "kernels/timing/host_flush.hpp"
#include "kernels/timing/params.h"
#include "kernels/verify/harness.hpp"

namespace tiletune {
namespace {

constexpr int kMostLaunchesPerSample = 16;
// The "gate" is a kernel that holds the stream until the host has queued all launches. Queue no more than
// this: a full driver queue blocks the host, and the gate would stay shut until its timeout.
constexpr int kMostLaunchesBehindGate = 192;
constexpr int kOtherCallsPerSample = 3;

// Holds the stream while it lives. The destructor opens the gate, so an error cannot leave the stream
// blocked.
class ShutGate {
 public:
  ShutGate(Workspace& workspace, int& open) : open_(open) {
    open_.store(0);
    if (!workspace.on_host()) workspace.launch_tool("hold_stream", 1, timing::GateParams{&open}, 1);
  }
  ShutGate(const ShutGate&) = delete;
  ShutGate& operator=(const ShutGate&) = delete;
  ~ShutGate() { open_.store(1); }

 private:
  std::atomic_ref<int> open_;
};

size_t flush_bytes(const Target& target) {
  constexpr int64_t kLeast = 4096;
  return round_up(std::max(2 * target.cache_bytes, kLeast), kLeast);
}

}  // namespace

int launches_per_sample(const Target& target, const Problem& problem) {
  Work work = work_of(problem);
  work.bytes = operand_bytes(problem);
  return launches_per_sample(target, input_type(problem), work);
}

int launches_per_sample(const Target& target, DataType type, const Work& work) {
  // Rough rates per nanosecond and compute unit. They need only tell small problems from large ones.
  const bool cpu = target.vendor == Vendor::cpu;
  const double flops_rate = cpu ? 50 : (type == DataType::f32 ? 400 : 10'000.0 / size_of(type));
  const double bytes_rate = cpu ? 5 : 20;
  constexpr double kLaunchNanoseconds = 3'000;
  constexpr double kSampleNanoseconds = 150'000;
  const double busy = std::max(work.flops / flops_rate, work.bytes / bytes_rate) / target.cus;
  return std::clamp(static_cast<int>(kSampleNanoseconds / (kLaunchNanoseconds + busy)), 1,
                    kMostLaunchesPerSample);
}

Timer::Timer(Workspace& workspace)
    : workspace_(workspace),
      zeros_(workspace.device(), flush_bytes(workspace.device().info().target)),
      gate_(static_cast<int*>(workspace.device().allocate_mapped(sizeof(int))),
            [&device = workspace.device()](int* memory) { device.release_mapped(memory); }) {
  workspace.device().fill(zeros_.data(), 0, zeros_.size(), workspace.stream());
  // A kernel's first launch may wait for the device, so it must not happen behind the gate.
  if (!workspace.on_host()) flush_device_caches();
  workspace.synchronize();
  if (workspace.device().info().target.features().overlaps_launches) spacer_nanoseconds_ = time_spacer();
}

// In a model, a kernel follows one that does not let it start early. Back to back, ours would overlap each
// other, and the configs that gain most from that would win. So an empty, ordinary kernel goes between them.
void Timer::launch_spacer() { workspace_.launch_tool("flush_caches", 1, timing::FlushParams{}, 32); }

// What one more spacer adds to a sample.
double Timer::time_spacer() {
  constexpr int kSpacers = 32;
  constexpr int kSamples = 5;
  const Candidate spacer{.launch = [this](int, const Scratch&, Stream) { launch_spacer(); }};
  const auto total = [&](int count) { return count * std::ranges::min(time(spacer, count, kSamples)); };
  total(1);  // The gate's first launch loads it.
  return std::max(1.0, (total(kSpacers + 1) - total(1)) / kSpacers);
}

// Evicts just the operands where possible. Flushing by reading twice the cache size takes milliseconds on a
// server, far longer than a small kernel.
void Timer::flush_host_caches(const Candidate& candidate, const Scratch& scratch) {
  size_t bytes = 0;
  for (const auto& memory : candidate.memory) bytes += memory.size();
  const bool evicted =
      bytes > 0 && bytes < zeros_.size() &&
      evict_from_host_caches({static_cast<std::byte*>(scratch.data), candidate.scratch_bytes}) &&
      std::ranges::all_of(candidate.memory, evict_from_host_caches);
  if (!evicted) read_through_host_caches({zeros_.data(), zeros_.size()});
}

void Timer::flush_device_caches() {
  const auto chunks = static_cast<int64_t>(zeros_.size() / sizeof(timing::Chunk));
  workspace_.launch_tool("flush_caches", workspace_.blocks_for(chunks),
                         timing::FlushParams{zeros_.data<timing::Chunk>(), chunks, zeros_.data<unsigned>()});
}

void Timer::queue_samples(const Candidate& candidate, int copies, int samples) {
  Device& device = workspace_.device();
  while (std::ssize(events_) < 2 * samples) {
    events_.emplace_back(device.create_event(), [&device](Event event) { device.destroy_event(event); });
  }
  const Scratch scratch = workspace_.scratch(candidate.scratch_bytes);
  const ShutGate gate(workspace_, *gate_);
  for (int sample = 0; sample < samples; ++sample) {
    for (const auto& restore : candidate.restores) restore();
    workspace_.on_host() ? flush_host_caches(candidate, scratch) : flush_device_caches();
    device.record(events_[2 * sample].get(), workspace_.stream());
    for (int copy = 0; copy < copies; ++copy) {
      if (copy > 0 && spacer_nanoseconds_ > 0) launch_spacer();
      candidate.launch(copy, scratch, workspace_.stream());
    }
    device.record(events_[2 * sample + 1].get(), workspace_.stream());
  }
}

std::vector<double> Timer::time(const Candidate& candidate, int copies, int samples) {
  const int calls = (spacer_nanoseconds_ > 0 ? 2 : 1) * copies + kOtherCallsPerSample +
                    static_cast<int>(candidate.restores.size());
  const int at_once = std::max(1, kMostLaunchesBehindGate / calls);
  std::vector<double> times;
  for (int left = samples; left > 0; left -= at_once) {
    const int queued = std::min(left, at_once);
    queue_samples(candidate, copies, queued);
    workspace_.synchronize();
    for (int sample = 0; sample < queued; ++sample) {
      const double all =
          workspace_.device().nanoseconds_between(events_[2 * sample].get(), events_[2 * sample + 1].get());
      // No kernel is quicker than an empty one, whatever disturbed the spacer's own timing.
      times.push_back(std::max(all - (copies - 1) * spacer_nanoseconds_, all / 4) / copies);
    }
  }
  return times;
}

}  // namespace tiletune
