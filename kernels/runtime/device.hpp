#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <stdexcept>
#include <string>
#include <vector>

#include "kernels/runtime/compiler.hpp"
#include "kernels/space/target.hpp"
#include "schemas/device_key.hpp"

namespace tiletune {

class DeviceError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// Never a config's fault: someone else may hold the memory.
class OutOfMemory : public DeviceError {
 public:
  using DeviceError::DeviceError;
};

struct DeviceInfo {
  std::string id;           // "cpu", "hip:0" or "cuda:0".
  std::string name;         // The model.
  std::string target_name;  // With feature suffixes.
  std::string uuid;
  std::string partition;  // Empty for a whole GPU.
  int64_t memory_bytes = 0;
  Target target;

  DeviceKey key() const { return {target.arch, target.cus, target.chiplets, name}; }
};

// The runtime's own handles. A null stream is the default one.
using Stream = struct OpaqueStream*;
using Event = struct OpaqueEvent*;
using Function = struct OpaqueFunction*;

struct LaunchShape {
  unsigned grid_x = 1;
  unsigned grid_y = 1;
  unsigned grid_z = 1;
  unsigned threads = 1;
  unsigned shared_bytes = 0;  // Dynamic.
  unsigned cluster = 1;       // Blocks along x; sm_90 and newer.
  // Programmatic dependent launch (sm_90 and newer): the kernel may start before the previous one ends, and
  // must wait for it itself.
  bool overlaps_previous = false;
  unsigned threads_y = 1;
  unsigned threads_z = 1;
};

struct LoadedKernel {
  Function function = nullptr;
  int spilled_bytes = 0;
  bool serialized = false;
};

// One interface to HIP, CUDA and the CPU, modelled on HIP's module API. Failures throw DeviceError. The CPU
// runs everything synchronously on the calling thread, and has no compiler and no device functions.
class Device {
 public:
  virtual ~Device() = default;

  virtual const DeviceInfo& info() const = 0;
  virtual const Compiler& compiler() const = 0;

  // Calls act on the calling thread's current device. Prefer CurrentDevice, which restores the earlier one.
  virtual intptr_t make_current() = 0;
  virtual void restore_current(intptr_t earlier) noexcept = 0;

  virtual int64_t free_memory() = 0;
  virtual void* allocate(size_t bytes) = 0;
  virtual void release(void* memory) noexcept = 0;
  // Host memory that kernels can read and write at the same address.
  virtual void* allocate_mapped(size_t bytes) = 0;
  virtual void release_mapped(void* memory) noexcept = 0;
  // Between any two of host and device memory, in stream order. Synchronize before reading host memory.
  virtual void copy(void* to, const void* from, size_t bytes, Stream stream) = 0;
  virtual void fill(void* memory, uint8_t byte, size_t bytes, Stream stream) = 0;

  virtual Stream create_stream() = 0;
  virtual void destroy_stream(Stream stream) noexcept = 0;
  virtual void synchronize(Stream stream) = 0;
  virtual bool is_capturing(Stream stream) = 0;
  // Allows this thread to allocate and load modules during stream capture. Returns the earlier mode, for
  // restoring.
  virtual int relax_capture_mode() = 0;
  virtual void restore_capture_mode(int earlier) noexcept = 0;

  virtual Event create_event() = 0;
  virtual void destroy_event(Event event) noexcept = 0;
  virtual void record(Event event, Stream stream) = 0;
  virtual double nanoseconds_between(Event start, Event stop) = 0;

  // Compiles through the disk cache, and keeps the function for the life of the device. Thread-safe.
  LoadedKernel kernel(const KernelSource& source);
  // Likewise, for a source that the caller has compiled.
  LoadedKernel kernel(const KernelSource& source, const CodeObject& code);
  bool has_kernel(const KernelSource& source);

  template <class Params>
  void launch(Function function, const LaunchShape& shape, const Params& params, Stream stream) {
    launch_bytes(function, shape, &params, sizeof(params), stream);
  }
  // For a kernel with any parameters. Each of `arguments` points to the value of one.
  virtual void launch_with(Function function, const LaunchShape& shape, void** arguments, Stream stream);

 protected:
  virtual Function load(const CodeObject& code, const std::string& entry) = 0;
  virtual void launch_bytes(Function function, const LaunchShape& shape, const void* params, size_t size,
                            Stream stream) = 0;

 private:
  std::mutex kernels_mutex_;
  std::map<std::string, LoadedKernel> kernels_;
};

class CurrentDevice {
 public:
  explicit CurrentDevice(Device& device) : device_(device), earlier_(device.make_current()) {}
  CurrentDevice(const CurrentDevice&) = delete;
  CurrentDevice& operator=(const CurrentDevice&) = delete;
  ~CurrentDevice() { device_.restore_current(earlier_); }

 private:
  Device& device_;
  intptr_t earlier_;
};

class DeviceBuffer {
 public:
  DeviceBuffer() = default;
  DeviceBuffer(Device& device, size_t bytes)
      : memory_(bytes == 0 ? nullptr : device.allocate(bytes), Release{&device}), size_(bytes) {}

  template <class T = std::byte>
  T* data() const {
    return static_cast<T*>(memory_.get());
  }
  size_t size() const { return size_; }

 private:
  struct Release {
    Device* device;
    void operator()(void* memory) const noexcept { device->release(memory); }
  };
  std::unique_ptr<void, Release> memory_{nullptr, Release{nullptr}};
  size_t size_ = 0;
};

// What one runtime can see, or why it is unusable. Discovery creates no context on any GPU.
struct RuntimeReport {
  std::string runtime;  // "hip", "cuda" or "cpu".
  std::vector<DeviceInfo> devices;
  std::string why_unusable;
};

std::vector<RuntimeReport> discover_devices();

// Opens "cpu", "hip:N" or "cuda:N". Throws InputError for another spelling or a device that is not there.
std::unique_ptr<Device> open_device(const std::string& id);

}  // namespace tiletune
