#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <ctime>
#include <fstream>

#include "kernels/runtime/runtimes.hpp"

namespace tiletune {
namespace {

constexpr size_t kAlignment = 256;

// The text after "name :" in a file such as /proc/cpuinfo, or nothing.
std::string read_field(const char* path, std::string_view name) {
  std::ifstream file(path);
  for (std::string line; std::getline(file, line);) {
    if (!line.starts_with(name)) continue;
    const size_t start = line.find_first_not_of(" \t:", name.size());
    if (start != std::string::npos) return line.substr(start, line.find_last_not_of(' ') + 1 - start);
  }
  return {};
}

int64_t physical_memory() { return sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE); }

// Linux overcommits memory and kills the process later, so check before allocating.
int64_t available_memory() {
  const std::string kibibytes = read_field("/proc/meminfo", "MemAvailable");
  const int64_t available = kibibytes.empty() ? physical_memory() : std::stoll(kibibytes) * 1024;
  int64_t limit = 0;
  if (!(std::ifstream("/sys/fs/cgroup/memory.max") >> limit)) return available;
  const std::string held = read_field("/sys/fs/cgroup/memory.stat", "anon ");
  return std::clamp<int64_t>(limit - (held.empty() ? 0 : std::stoll(held)), 0, available);
}

// The last-level cache that one core can use. sysconf would give the sum over all of a processor's dies.
int64_t last_level_cache() {
  for (int index = 3; index >= 2; --index) {
    int64_t kibibytes = 0;
    if (std::ifstream(fmt::format("/sys/devices/system/cpu/cpu0/cache/index{}/size", index)) >> kibibytes) {
      return kibibytes * 1024;
    }
  }
  constexpr int64_t kUsualCache = int64_t{32} << 20;
  return kUsualCache;
}

int64_t read_clock(clockid_t clock) {
  timespec time{};
  clock_gettime(clock, &time);
  return int64_t{time.tv_sec} * 1'000'000'000 + time.tv_nsec;
}

// Prefers the thread's CPU time, which excludes other processes, unless it is too coarse, as in some
// sandboxes.
clockid_t timing_clock() {
  int64_t last = read_clock(CLOCK_THREAD_CPUTIME_ID);
  for (int read = 0; read < 3; ++read) {
    const int64_t now = read_clock(CLOCK_THREAD_CPUTIME_ID);
    if (now == last) return CLOCK_MONOTONIC;
    last = now;
  }
  return CLOCK_THREAD_CPUTIME_ID;
}

class CpuDevice final : public Device {
 public:
  explicit CpuDevice(DeviceInfo info) : info_(std::move(info)) {}

  const DeviceInfo& info() const override { return info_; }
  const Compiler& compiler() const override { throw DeviceError("the CPU has no run-time compiler"); }

  intptr_t make_current() override { return 0; }
  void restore_current(intptr_t) noexcept override {}

  int64_t free_memory() override { return available_memory(); }
  void* allocate(size_t bytes) override {
    constexpr size_t kWorthAsking = size_t{64} << 20;
    const bool fits = bytes < kWorthAsking || bytes <= static_cast<size_t>(available_memory());
    void* memory = nullptr;
    if (!fits || posix_memalign(&memory, kAlignment, bytes) != 0) {
      throw OutOfMemory(fmt::format("the host has no {} MiB of free memory", bytes >> 20));
    }
    return memory;
  }
  void release(void* memory) noexcept override { std::free(memory); }
  void* allocate_mapped(size_t bytes) override { return allocate(bytes); }
  void release_mapped(void* memory) noexcept override { release(memory); }
  void copy(void* to, const void* from, size_t bytes, Stream) override { std::memcpy(to, from, bytes); }
  void fill(void* memory, uint8_t byte, size_t bytes, Stream) override { std::memset(memory, byte, bytes); }

  Stream create_stream() override { return nullptr; }
  void destroy_stream(Stream) noexcept override {}
  void synchronize(Stream) override {}
  bool is_capturing(Stream) override { return false; }
  int relax_capture_mode() override { return 0; }
  void restore_capture_mode(int) noexcept override {}

  Event create_event() override { return reinterpret_cast<Event>(new int64_t(0)); }
  void destroy_event(Event event) noexcept override { delete time_of(event); }
  void record(Event event, Stream) override { *time_of(event) = read_clock(clock_); }
  double nanoseconds_between(Event start, Event stop) override {
    return static_cast<double>(*time_of(stop) - *time_of(start));
  }

 protected:
  Function load(const CodeObject&, const std::string&) override {
    throw DeviceError("the CPU loads no device code");
  }
  void launch_bytes(Function, const LaunchShape&, const void*, size_t, Stream) override {
    throw DeviceError("the CPU launches no device code");
  }

 private:
  static int64_t* time_of(Event event) { return reinterpret_cast<int64_t*>(event); }

  DeviceInfo info_;
  clockid_t clock_ = timing_clock();
};

}  // namespace

RuntimeReport discover_cpu() {
  const std::string model = read_field("/proc/cpuinfo", "model name");
  // The kernels run on the calling thread, so the device is one core.
  const DeviceInfo info{.id = "cpu",
                        .name = model.empty() ? "CPU" : model,
                        .target_name = "cpu",
                        .memory_bytes = physical_memory(),
                        .target = {.vendor = Vendor::cpu, .arch = "cpu", .cache_bytes = last_level_cache()}};
  return {.runtime = "cpu", .devices = {info}};
}

std::unique_ptr<Device> open_cpu(DeviceInfo info) { return std::make_unique<CpuDevice>(std::move(info)); }

}  // namespace tiletune
