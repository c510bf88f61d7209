#include "kernels/runtime/device.hpp"

#include <fmt/format.h>

#include <charconv>

#include "base/error.hpp"
#include "kernels/runtime/compile_cache.hpp"
#include "kernels/runtime/cuda/driver.hpp"
#include "kernels/runtime/runtimes.hpp"

namespace tiletune {

LoadedKernel Device::kernel(const KernelSource& source) {
  const std::string key = cache_key(compiler(), source);
  {
    const std::lock_guard lock(kernels_mutex_);
    if (const auto found = kernels_.find(key); found != kernels_.end()) return found->second;
  }
  return kernel(source, compile_cached(compiler(), source));
}

LoadedKernel Device::kernel(const KernelSource& source, const CodeObject& code) {
  const std::string key = cache_key(compiler(), source);
  const std::lock_guard lock(kernels_mutex_);
  if (!kernels_.contains(key)) {
    const std::string& symbol = code.symbol.empty() ? source.entry : code.symbol;
    kernels_.emplace(key, LoadedKernel{load(code, symbol), code.spilled_bytes, code.serialized});
  }
  return kernels_.at(key);
}

bool Device::has_kernel(const KernelSource& source) {
  const std::string key = cache_key(compiler(), source);
  const std::lock_guard lock(kernels_mutex_);
  return kernels_.contains(key);
}

void Device::launch_with(Function, const LaunchShape&, void**, Stream) {
  throw DeviceError(fmt::format("{} cannot launch a kernel with a list of arguments", info().id));
}

std::vector<RuntimeReport> discover_devices() { return {discover_hip(), discover_cuda(), discover_cpu()}; }

std::unique_ptr<Device> open_device(const std::string& id) {
  if (id == "cpu") return open_cpu(discover_cpu().devices.at(0));

  const size_t colon = id.find(':');
  const std::string runtime = id.substr(0, colon);
  const char* end = id.data() + id.size();
  int ordinal = -1;
  if (colon == std::string::npos || (runtime != "hip" && runtime != "cuda") ||
      std::from_chars(id.data() + colon + 1, end, ordinal).ptr != end || ordinal < 0) {
    throw InputError(fmt::format("'{}' is not a device; use cpu, hip:N or cuda:N", id));
  }
  const RuntimeReport report = runtime == "hip" ? discover_hip() : discover_cuda();
  if (static_cast<size_t>(ordinal) >= report.devices.size()) {
    const std::string cause = report.devices.empty()
                                  ? report.why_unusable
                                  : fmt::format("the last one is {}", report.devices.back().id);
    throw InputError(fmt::format("there is no device {}: {}", id, cause));
  }
  const DeviceInfo& info = report.devices[ordinal];
  return runtime == "hip" ? open_hip(ordinal, info) : open_cuda(ordinal, info);
}

std::unique_ptr<Compiler> make_compiler(const std::string& target_name) {
  const std::string arch = canonical_arch(target_name);
  if (arch_named(arch).vendor == Vendor::nvidia) {
    try {
      return make_nvidia_compiler(arch, cuda::driver_major());
    } catch (const CompileError&) {
      return make_nvidia_compiler(arch, 0);  // The code may be for another machine.
    }
  }
  if (arch_named(arch).vendor == Vendor::amd) return make_amd_compiler(target_name);
  throw CompileError(fmt::format("'{}' is not a GPU arch; use one such as gfx942 or sm_90", target_name));
}

}  // namespace tiletune
