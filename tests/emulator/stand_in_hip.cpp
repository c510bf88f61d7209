#include <fmt/format.h>
#include <sys/mman.h>
#include <unistd.h>

#include <chrono>
#include <cstring>
#include <deque>
#include <sstream>
#include <utility>

#include "kernels/runtime/hip/api.hpp"
#include "tests/emulator/host_module.hpp"
#include "tests/emulator/stand_in.hpp"
#include "tests/emulator/wavefronts.hpp"

// Every call does its work before it returns. Like HIP, it refuses a handle of a GPU other than the current
// one.
namespace {

using Clock = std::chrono::steady_clock;
using tiletune::hip::DeviceProperties;

enum Status : int {
  kSuccess = 0,
  kInvalidValue = 1,
  kOutOfMemory = 2,
  kNoDevice = 100,
  kInvalidDevice = 101,
  kNoBinaryForGpu = 209,
  kInvalidHandle = 400,
  kLaunchFailure = 719,
};

constexpr size_t kMemoryBytes = size_t{4} << 30;

struct Stream {
  int device;
  bool is_capturing = false;  // It says so, and still runs its work.
};

struct Kernel {
  int device;
  const emulator::Module* module;
  bool is_skipped = false;
};

thread_local int current_device = 0;
thread_local int capture_mode = 0;
std::mutex kernels_mutex;
std::deque<Kernel> kernels;

// As in HIP, the list ends at its first entry that is no GPU.
std::vector<int> visible_gpus() {
  const char* named = std::getenv("HIP_VISIBLE_DEVICES");
  std::istringstream entries(named == nullptr ? "0,1" : named);
  std::vector<int> gpus;
  for (std::string entry; std::getline(entries, entry, ',') && (entry == "0" || entry == "1");)
    gpus.push_back(std::stoi(entry));
  return gpus;
}

bool is_visible(int device) { return device >= 0 && device < std::ssize(visible_gpus()); }
bool is_current(const Stream* stream) { return stream == nullptr || stream->device == current_device; }

template <class T>
Status answer(T* to, T value) {
  *to = value;
  return kSuccess;
}

}  // namespace

extern "C" {

const char* hipGetErrorString(Status status) {
  thread_local std::string text;
  text = fmt::format("error {} of the stand-in", static_cast<int>(status));
  return text.c_str();
}

Status hipGetLastError() { return kSuccess; }
Status hipRuntimeGetVersion(int* version) { return answer(version, 70'000'000); }

Status hipGetDeviceCount(int* count) {
  *count = static_cast<int>(visible_gpus().size());
  return *count == 0 ? kNoDevice : kSuccess;
}

Status hipGetDevicePropertiesR0600(DeviceProperties* properties, int device) {
  if (!is_visible(device)) return kInvalidDevice;
  const int index = visible_gpus()[device];
  const emulator::StandInGpu& gpu = emulator::kStandInGpus.at(index);
  *properties = {.memory_bytes = kMemoryBytes,
                 .shared_bytes_per_block = 65536,
                 .wave_size = gpu.wave_size,
                 .compute_units = 2,
                 .pci_bus = index,
                 .pci_domain = 0xffff,
                 .l2_bytes = 4 << 20};
  fmt::format_to(properties->name, "Emulated {}", gpu.arch);
  fmt::format_to(properties->target_name, "{}{}", gpu.arch, gpu.features);
  // Sweeps take turns on a UUID, and test runs side by side should not. A restarted worker keeps its session.
  fmt::format_to(properties->uuid, "{:015x}{}", getsid(0), index);
  return kSuccess;
}

Status hipDeviceGetPCIBusId(char* text, int size, int device) {
  if (!is_visible(device)) return kInvalidDevice;
  *fmt::format_to_n(text, size - 1, "ffff:{:02x}:00.0", visible_gpus()[device]).out = '\0';
  return kSuccess;
}

Status hipDeviceGetAttribute(int* value, int attribute, int device) {
  if (attribute != tiletune::hip::kNumberOfXccs || !is_visible(device)) return kInvalidValue;
  return answer(value, visible_gpus()[device] == 0 ? 2 : 1);
}

Status hipGetDevice(int* device) { return answer(device, current_device); }
Status hipSetDevice(int device) {
  return is_visible(device) ? answer(&current_device, device) : kInvalidDevice;
}

Status hipMemGetInfo(size_t* free, size_t* total) {
  *free = kMemoryBytes;
  return answer(total, kMemoryBytes);
}

Status hipMalloc(void** memory, size_t bytes) {
  *memory = bytes > kMemoryBytes ? nullptr : emulator::allocate_fenced(bytes, 256);
  return *memory == nullptr ? kOutOfMemory : kSuccess;
}

Status hipFree(void* memory) {
  emulator::release_fenced(memory);
  return kSuccess;
}

Status hipHostMalloc(void** memory, size_t bytes, unsigned) { return hipMalloc(memory, bytes); }
Status hipHostFree(void* memory) { return hipFree(memory); }

Status hipMemcpyAsync(void* to, const void* from, size_t bytes, int kind, Stream* stream) {
  if (kind != tiletune::hip::kCopyByAddress || !is_current(stream)) return kInvalidValue;
  std::memmove(to, from, bytes);
  return kSuccess;
}

Status hipMemsetAsync(void* memory, int byte, size_t bytes, Stream* stream) {
  if (!is_current(stream)) return kInvalidHandle;
  // Whole pages that are given back read as zeros, and take no memory.
  const bool whole_pages = (reinterpret_cast<uintptr_t>(memory) | bytes) % getpagesize() == 0;
  if (byte != 0 || !whole_pages || madvise(memory, bytes, MADV_DONTNEED) != 0)
    std::memset(memory, byte, bytes);
  return kSuccess;
}

Status hipStreamCreateWithFlags(Stream** stream, unsigned) {
  return answer(stream, new Stream{current_device});
}
Status hipStreamSynchronize(Stream*) { return kSuccess; }
Status hipStreamBeginCapture(Stream* stream, int) { return answer(&stream->is_capturing, true); }
Status hipStreamIsCapturing(Stream* stream, int* status) { return answer(status, int{stream->is_capturing}); }
Status hipThreadExchangeStreamCaptureMode(int* mode) {
  return answer(mode, std::exchange(capture_mode, *mode));
}

Status hipStreamDestroy(Stream* stream) {
  delete stream;
  return kSuccess;
}

// HIP takes other flags too, but tiletune has no use for an event that fences.
Status hipEventCreateWithFlags(Clock::time_point** event, unsigned flags) {
  return flags == tiletune::hip::kEventDisableSystemFence ? answer(event, new Clock::time_point)
                                                          : kInvalidValue;
}

Status hipEventRecord(Clock::time_point* event, Stream* stream) {
  return is_current(stream) ? answer(event, Clock::now()) : kInvalidHandle;
}

Status hipEventElapsedTime(float* milliseconds, Clock::time_point* start, Clock::time_point* stop) {
  return answer(milliseconds, std::chrono::duration<float, std::milli>(*stop - *start).count());
}

Status hipEventDestroy(Clock::time_point* event) {
  delete event;
  return kSuccess;
}

Status hipModuleLoadData(Kernel** module, const void* image) {
  emulator::ImageHeader header{};
  std::memcpy(&header, image, sizeof(header));
  if (std::strcmp(header.arch, emulator::kStandInGpus.at(visible_gpus().at(current_device)).arch) != 0)
    return kNoBinaryForGpu;
  const std::string_view library(static_cast<const char*>(image) + sizeof(header), header.library_bytes);
  const std::lock_guard lock(kernels_mutex);
  return answer(module, &kernels.emplace_back(Kernel{current_device, &emulator::load_module(library)}));
}

// The emulator has no caches, and would take seconds to read a flush's half gigabyte.
Status hipModuleGetFunction(Kernel** function, Kernel* module, const char* name) {
  module->is_skipped = std::strcmp(name, "flush_caches") == 0;
  return answer(function, module);
}

Status hipModuleLaunchKernel(Kernel* kernel, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                             unsigned block_x, unsigned block_y, unsigned block_z, unsigned shared_bytes,
                             Stream* stream, void** arguments, void** extra) try {
  if (kernel->device != current_device || !is_current(stream)) return kInvalidHandle;
  if (block_x * block_y * block_z > 1024 || uint64_t{grid_x} * block_x >> 32 != 0 || extra != nullptr)
    return kInvalidValue;
  const std::lock_guard lock(kernels_mutex);
  tiletune::LaunchShape shape{grid_x, grid_y, grid_z, block_x, shared_bytes};
  shape.threads_y = block_y;
  shape.threads_z = block_z;
  if (!kernel->is_skipped)
    emulator::run_grid(*kernel->module, shape,
                       kernel->module->params_bytes == 0 ? static_cast<void*>(arguments) : arguments[0]);
  return kSuccess;
} catch (const tiletune::DeviceError&) {
  return kLaunchFailure;
}
}
