#include <fmt/format.h>

#include <array>

#include "kernels/runtime/cuda/capture.hpp"
#include "kernels/runtime/cuda/driver.hpp"
#include "kernels/runtime/runtimes.hpp"

namespace tiletune {
namespace {

using cuda::check;

int handle_of(int ordinal) {
  int handle = 0;
  check(cuda::driver().device_get(&handle, ordinal), "find a GPU");
  return handle;
}

std::string uuid_of(int handle) {
  std::array<uint8_t, 16> bytes{};
  check(cuda::driver().device_uuid(bytes.data(), handle), "read a GPU's UUID");
  std::string text = "GPU";
  for (size_t i = 0; i < bytes.size(); ++i) {
    const bool starts_group = i == 0 || i == 4 || i == 6 || i == 8 || i == 10;
    text += fmt::format("{}{:02x}", starts_group ? "-" : "", bytes[i]);
  }
  return text;
}

DeviceInfo describe(int ordinal) {
  const cuda::Driver& api = cuda::driver();
  const int handle = handle_of(ordinal);
  const auto attribute = [&](int which) {
    int value = 0;
    check(api.device_attribute(&value, which, handle), "read a GPU's properties");
    return value;
  };
  std::array<char, 256> name{};
  check(api.device_name(name.data(), name.size(), handle), "read a GPU's name");
  size_t memory = 0;
  check(api.device_memory(&memory, handle), "read a GPU's memory size");
  const std::string arch =
      fmt::format("sm_{}{}", attribute(cuda::kCapabilityMajor), attribute(cuda::kCapabilityMinor));
  return {.id = fmt::format("cuda:{}", ordinal),
          .name = name.data(),
          .target_name = arch,
          .uuid = uuid_of(handle),
          .memory_bytes = static_cast<int64_t>(memory),
          .target = {.vendor = Vendor::nvidia,
                     .arch = arch,
                     .cus = attribute(cuda::kMultiprocessorCount),
                     .wave_size = 32,
                     .shared_bytes = attribute(cuda::kMostSharedPerBlock),
                     .cache_bytes = attribute(cuda::kL2CacheSize)}};
}

// Uses the primary context, so that pointers and streams from the CUDA runtime and PyTorch are valid.
// The context and its modules are kept until the process ends: captured graphs may refer to them.
class CudaDevice final : public Device {
 public:
  CudaDevice(int ordinal, DeviceInfo info)
      : info_(std::move(info)),
        compiler_(make_nvidia_compiler(info_.target.arch, cuda::driver_major())),
        can_overlap_(std::stoi(info_.target.arch.substr(3)) >= 90) {
    check(api_.retain_primary_context(&context_, handle_of(ordinal)), "create a context");
  }

  const DeviceInfo& info() const override { return info_; }
  const Compiler& compiler() const override { return *compiler_; }

  intptr_t make_current() override {
    cuda::Context earlier = nullptr;
    check(api_.get_context(&earlier), "read the current context");
    if (earlier != context_) check(api_.set_context(context_), "select the GPU");
    return reinterpret_cast<intptr_t>(earlier);
  }
  void restore_current(intptr_t earlier) noexcept override {
    auto* context = reinterpret_cast<cuda::Context>(earlier);
    if (context != context_) api_.set_context(context);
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
    check(api_.allocate_host(&memory, bytes, cuda::kHostPortableAndMapped), "map host memory");
    return memory;
  }
  void release_mapped(void* memory) noexcept override { api_.release_host(memory); }
  void copy(void* to, const void* from, size_t bytes, Stream stream) override {
    if (bytes > 0) check(api_.copy(to, from, bytes, stream), "copy memory");
  }
  void fill(void* memory, uint8_t byte, size_t bytes, Stream stream) override {
    if (bytes > 0) check(api_.fill(memory, byte, bytes, stream), "fill memory");
  }

  Stream create_stream() override {
    Stream stream = nullptr;
    check(api_.create_stream(&stream, cuda::kStreamNonBlocking), "create a stream");
    return stream;
  }
  void destroy_stream(Stream stream) noexcept override { api_.destroy_stream(stream); }
  void synchronize(Stream stream) override { check(api_.synchronize_stream(stream), "finish its work"); }
  bool is_capturing(Stream stream) override {
    int status = 0;
    check(api_.stream_is_capturing(stream, &status), "read a stream's state");
    return status != 0;
  }
  int relax_capture_mode() override {
    int mode = cuda::kCaptureRelaxed;
    check(api_.exchange_capture_mode(&mode), "set the capture mode");
    return mode;
  }
  void restore_capture_mode(int earlier) noexcept override { api_.exchange_capture_mode(&earlier); }

  Event create_event() override {
    Event event = nullptr;
    check(api_.create_event(&event, 0), "create an event");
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
    std::array<cuda::LaunchAttribute, 2> attributes{};
    unsigned count = 0;
    if (shape.cluster > 1) attributes[count++] = {cuda::kLaunchClusterDimension, {shape.cluster, 1, 1}};
    if (shape.overlaps_previous && can_overlap_) attributes[count++] = {cuda::kLaunchOverlapsPrevious, {1}};
    const cuda::LaunchConfig config{{shape.grid_x, shape.grid_y, shape.grid_z},
                                    {shape.threads, shape.threads_y, shape.threads_z},
                                    shape.shared_bytes,
                                    stream,
                                    attributes.data(),
                                    count};
    check(api_.launch(&config, function, arguments, nullptr), "launch a kernel");
    if (can_overlap_) cuda::note_own_launch(stream);
  }

 private:
  Function load(const CodeObject& code, const std::string& entry) override {
    cuda::Module loaded = nullptr;
    check(api_.load_module(&loaded, code.image.data()), "load a kernel");
    Function function = nullptr;
    check(api_.get_function(&function, loaded, entry.c_str()), "find a kernel's entry point");
    int static_bytes = 0;
    check(api_.get_function_attribute(&static_bytes, cuda::kFunctionStaticShared, function),
          "inspect a kernel");
    check(api_.set_function_attribute(function, cuda::kFunctionMostDynamicShared,
                                      info_.target.shared_bytes - static_bytes),
          "raise a kernel's shared memory limit");
    return function;
  }

  void launch_bytes(Function function, const LaunchShape& shape, const void* params, size_t /*size*/,
                    Stream stream) override {
    void* argument = const_cast<void*>(params);
    launch_with(function, shape, &argument, stream);
  }

  const cuda::Driver& api_ = cuda::driver();
  DeviceInfo info_;
  std::unique_ptr<Compiler> compiler_;
  bool can_overlap_;
  cuda::Context context_ = nullptr;
};

}  // namespace

RuntimeReport discover_cuda() {
  RuntimeReport report{.runtime = "cuda"};
  try {
    int count = 0;
    check(cuda::driver().device_count(&count), "count the GPUs");
    if (count == 0) throw DeviceError("the CUDA driver is installed, but finds no GPU");
    for (int ordinal = 0; ordinal < count; ++ordinal) report.devices.push_back(describe(ordinal));
  } catch (const DeviceError& error) {
    report.devices.clear();
    report.why_unusable = error.what();
  }
  return report;
}

std::unique_ptr<Device> open_cuda(int ordinal, DeviceInfo info) {
  return std::make_unique<CudaDevice>(ordinal, std::move(info));
}

}  // namespace tiletune
