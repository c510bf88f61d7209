#include "kernels/runtime/cuda/driver.hpp"

#include <fmt/format.h>

#include "base/shared_library.hpp"

namespace tiletune::cuda {
namespace {

constexpr const char* kDriverLibrary = "libcuda.so.1";

void check_with(const Driver& api, Status status, const char* action) {
  if (status == 0) return;
  const char* text = nullptr;
  api.error_string(status, &text);
  const std::string message =
      fmt::format("CUDA could not {}: {} ({})", action, text != nullptr ? text : "unknown error", status);
  if (status == kOutOfMemory) throw OutOfMemory(message);
  throw DeviceError(message);
}

Driver load_driver() try {
  const SharedLibrary library({kDriverLibrary});
  Driver api{};
  library.bind(api.init, "cuInit");
  library.bind(api.error_string, "cuGetErrorString");
  library.bind(api.device_count, "cuDeviceGetCount");
  library.bind(api.device_get, "cuDeviceGet");
  library.bind(api.device_name, "cuDeviceGetName");
  library.bind(api.device_attribute, "cuDeviceGetAttribute");
  library.bind(api.device_uuid, "cuDeviceGetUuid_v2");
  library.bind(api.device_memory, "cuDeviceTotalMem_v2");
  library.bind(api.retain_primary_context, "cuDevicePrimaryCtxRetain");
  library.bind(api.get_context, "cuCtxGetCurrent");
  library.bind(api.set_context, "cuCtxSetCurrent");
  library.bind(api.memory_info, "cuMemGetInfo_v2");
  library.bind(api.allocate, "cuMemAlloc_v2");
  library.bind(api.release, "cuMemFree_v2");
  library.bind(api.allocate_host, "cuMemHostAlloc");
  library.bind(api.release_host, "cuMemFreeHost");
  library.bind(api.copy, "cuMemcpyAsync");
  library.bind(api.fill, "cuMemsetD8Async");
  library.bind(api.create_stream, "cuStreamCreate");
  library.bind(api.destroy_stream, "cuStreamDestroy_v2");
  library.bind(api.synchronize_stream, "cuStreamSynchronize");
  library.bind(api.stream_is_capturing, "cuStreamIsCapturing");
  library.bind(api.capture_info, "cuStreamGetCaptureInfo_v2");
  library.bind(api.exchange_capture_mode, "cuThreadExchangeStreamCaptureMode");
  library.bind(api.create_event, "cuEventCreate");
  library.bind(api.destroy_event, "cuEventDestroy_v2");
  library.bind(api.record_event, "cuEventRecord");
  library.bind(api.elapsed_milliseconds, "cuEventElapsedTime");
  library.bind(api.load_module, "cuModuleLoadData");
  library.bind(api.get_function, "cuModuleGetFunction");
  library.bind(api.get_function_attribute, "cuFuncGetAttribute");
  library.bind(api.set_function_attribute, "cuFuncSetAttribute");
  library.bind(api.launch, "cuLaunchKernelEx");
  library.bind(api.most_active_clusters, "cuOccupancyMaxActiveClusters");
  library.bind(api.encode_tensor_map, "cuTensorMapEncodeTiled");

  const Status status = api.init(0);
  if (status == kNoDevice) throw DeviceError("the CUDA driver is installed, but finds no GPU");
  check_with(api, status, "start");
  return api;
} catch (const LibraryError& error) {
  throw DeviceError(error.what());
}

}  // namespace

const Driver& driver() {
  static const Driver api = load_driver();
  return api;
}

int driver_major() try {
  int version = 0;  // 12040 for CUDA 12.4.
  SharedLibrary({kDriverLibrary}).function<Status(int*)>("cuDriverGetVersion")(&version);
  return version / 1000;
} catch (const LibraryError&) {
  return 0;
}

void check(Status status, const char* action) {
  if (status != 0) check_with(driver(), status, action);
}

int most_resident_blocks(Function function, const LaunchShape& shape) {
  LaunchAttribute cluster{kLaunchClusterDimension, {shape.cluster, 1, 1}};
  const LaunchConfig config{
      {shape.cluster, 1, 1}, {shape.threads, 1, 1}, shape.shared_bytes, nullptr, &cluster, 1};
  int clusters = 0;
  check(driver().most_active_clusters(&clusters, function, &config), "compute a kernel's occupancy");
  return clusters * static_cast<int>(shape.cluster);
}

}  // namespace tiletune::cuda
