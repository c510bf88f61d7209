#pragma once

#include "kernels/verify/verifier.hpp"

namespace tiletune {

// The timing method's name. Change it whenever the method changes: only times from one method are compared.
// On AMD, "cold-1" had a system fence at each event. Where launches can overlap, it let them.
inline std::string_view timing_method(const Target& target) {
  if (target.features().overlaps_launches) return "cold-3";
  return target.vendor == Vendor::amd ? "cold-2" : "cold-1";
}

// How many launches in a row make one sample, so that the events' own cost and resolution do not matter.
// It depends on the problem alone, never on a measurement, so all of a problem's configs are timed alike.
int launches_per_sample(const Target& target, const Problem& problem);
int launches_per_sample(const Target& target, DataType type, const Work& work);

// Times launches with cold caches, and without the host's launch latency.
class Timer {
 public:
  explicit Timer(Workspace& workspace);

  // Nanoseconds per launch. A sample launches once on each copy of the operands.
  std::vector<double> time(const Candidate& candidate, int copies, int samples);

 private:
  void launch_spacer();
  double time_spacer();
  void flush_device_caches();
  void flush_host_caches(const Candidate& candidate, const Scratch& scratch);
  void queue_samples(const Candidate& candidate, int copies, int samples);

  Workspace& workspace_;
  DeviceBuffer zeros_;
  Owned<int> gate_;
  std::vector<Owned<OpaqueEvent>> events_;
  double spacer_nanoseconds_ = 0;  // 0 where launches need none.
};

}  // namespace tiletune
