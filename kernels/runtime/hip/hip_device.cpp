#include <fmt/format.h>

#include <list>

#include "kernels/runtime/hip/api.hpp"
#include "kernels/runtime/runtimes.hpp"

namespace tiletune {
namespace {

using hip::check;

// Modules are kept until the process ends: captured graphs may refer to them.
class HipDevice final : public Device {
 public:
  HipDevice(int ordinal, DeviceInfo info)
      : ordinal_(ordinal), info_(std::move(info)), compiler_(make_amd_compiler(info_.target_name)) {}

  const DeviceInfo& info() const override { return info_; }
  const Compiler& compiler() const override { return *compiler_; }

  intptr_t make_current() override {
    int earlier = 0;
    check(api_.get_device(&earlier), "read the current GPU");
    if (earlier != ordinal_) check(api_.set_device(ordinal_), "select the GPU");
    return earlier;
  }
  void restore_current(intptr_t earlier) noexcept override {
    if (earlier != ordinal_) api_.set_device(static_cast<int>(earlier));
  }

  int64_t free_memory() override {
    size_t free = 0;
    size_t total = 0;
    check(api_.memory_info(&free, &total), "read the free memory");
    return static_cast<int64_t>(free);
  }
  void* allocate(size_t bytes) override {
    void* memory = nullptr;
    check(api_.allocate(&memory, bytes), fmt::format("allocate {} bytes", bytes).c_str());
    return memory;
  }
  void release(void* memory) noexcept override { api_.release(memory); }
  void* allocate_mapped(size_t bytes) override {
    void* memory = nullptr;
    check(api_.allocate_host(&memory, bytes, hip::kHostPortableMappedCoherent), "map host memory");
    return memory;
  }
  void release_mapped(void* memory) noexcept override { api_.release_host(memory); }
  void copy(void* to, const void* from, size_t bytes, Stream stream) override {
    if (bytes > 0) check(api_.copy(to, from, bytes, hip::kCopyByAddress, stream), "copy memory");
  }
  void fill(void* memory, uint8_t byte, size_t bytes, Stream stream) override {
    if (bytes > 0) check(api_.fill(memory, byte, bytes, stream), "fill memory");
  }

  Stream create_stream() override {
    Stream stream = nullptr;
    check(api_.create_stream(&stream, hip::kStreamNonBlocking), "create a stream");
    return stream;
  }
  void destroy_stream(Stream stream) noexcept override { api_.destroy_stream(stream); }
  void synchronize(Stream stream) override { check(api_.synchronize_stream(stream), "finish its work"); }
  bool is_capturing(Stream stream) override {
    int status = 0;
    if (stream != nullptr) check(api_.stream_is_capturing(stream, &status), "read a stream's state");
    return status != 0;
  }
  int relax_capture_mode() override {
    int mode = hip::kCaptureRelaxed;
    check(api_.exchange_capture_mode(&mode), "set the capture mode");
    return mode;
  }
  void restore_capture_mode(int earlier) noexcept override { api_.exchange_capture_mode(&earlier); }

  Event create_event() override {
    Event event = nullptr;
    // A plain event writes the caches back and invalidates them, which would count in the kernel's time.
    // Events only time, and never publish results to the host.
    check(api_.create_event(&event, hip::kEventDisableSystemFence), "create an event");
    return event;
  }
  void destroy_event(Event event) noexcept override { api_.destroy_event(event); }
  void record(Event event, Stream stream) override {
    check(api_.record_event(event, stream), "record an event");
  }
  double nanoseconds_between(Event start, Event stop) override {
    float milliseconds = 0;
    check(api_.elapsed_milliseconds(&milliseconds, start, stop), "read an event's time");
    return milliseconds * 1e6;
  }

  void launch_with(Function function, const LaunchShape& shape, void** arguments, Stream stream) override {
    check(api_.launch(function, shape.grid_x, shape.grid_y, shape.grid_z, shape.threads, shape.threads_y,
                      shape.threads_z, shape.shared_bytes, stream, arguments, nullptr),
          "launch a kernel");
  }

 private:
  Function load(const CodeObject& code, const std::string& entry) override {
    hip::Module loaded = nullptr;
    check(api_.load_module(&loaded, images_.emplace_back(code.image).data()), "load a kernel");
    Function function = nullptr;
    check(api_.get_function(&function, loaded, entry.c_str()), "find a kernel's entry point");
    return function;
  }

  void launch_bytes(Function function, const LaunchShape& shape, const void* params, size_t /*size*/,
                    Stream stream) override {
    void* argument = const_cast<void*>(params);
    launch_with(function, shape, &argument, stream);
  }

  const hip::Api& api_ = hip::api();
  int ordinal_;
  DeviceInfo info_;
  std::unique_ptr<Compiler> compiler_;
  std::list<std::string> images_;  // HIP does not copy an image, and may read it after loading.
};

}  // namespace

std::unique_ptr<Device> open_hip(int ordinal, DeviceInfo info) {
  return std::make_unique<HipDevice>(ordinal, std::move(info));
}

}  // namespace tiletune
