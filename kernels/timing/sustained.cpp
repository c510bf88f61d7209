#include "kernels/timing/sustained.hpp"

#include <algorithm>
#include <cmath>

namespace tiletune {
namespace {

constexpr double kSustainedSampleNanoseconds = 5e6;
constexpr double kShortestLaunchNanoseconds = 1e3;  // Events may not resolve a shorter one.

}  // namespace

std::vector<double> time_sustained(Workspace& workspace, const Candidate& candidate, int copies, int samples,
                                   double lead_in_seconds) {
  Device& device = workspace.device();
  const Scratch scratch = workspace.scratch(candidate.scratch_bytes);
  std::vector<Owned<OpaqueEvent>> events;
  while (std::ssize(events) <= samples)
    events.emplace_back(device.create_event(), [&device](Event event) { device.destroy_event(event); });

  int copy = 0;
  const auto launch_then_record = [&](int64_t launches, int event) {
    for (; launches > 0; --launches, copy = (copy + 1) % copies)
      candidate.launch(copy, scratch, workspace.stream());
    device.record(events[event].get(), workspace.stream());
  };
  const auto span_before = [&](int event) {
    return device.nanoseconds_between(events[event - 1].get(), events[event].get());
  };

  // The first launch keeps the device busy, so the second is timed without the host's latency.
  launch_then_record(1, 0);
  launch_then_record(1, 1);
  workspace.synchronize();
  const double once = std::max(span_before(1), kShortestLaunchNanoseconds);

  const auto per_sample = static_cast<int64_t>(std::ceil(kSustainedSampleNanoseconds / once));
  launch_then_record(std::max<int64_t>(1, std::llround(lead_in_seconds * 1e9 / once) - 2), 0);
  for (int sample = 1; sample <= samples; ++sample) launch_then_record(per_sample, sample);
  workspace.synchronize();

  std::vector<double> times;
  times.reserve(samples);
  for (int sample = 1; sample <= samples; ++sample)
    times.push_back(span_before(sample) / static_cast<double>(per_sample));
  return times;
}

}  // namespace tiletune
