#include "base/shared_library.hpp"

#include <dlfcn.h>
#include <fmt/format.h>

#include "kernels/runtime/device.hpp"

namespace tiletune {

SharedLibrary::SharedLibrary(const std::vector<std::string>& names) {
  std::string broken;
  for (const std::string& name : names) {
    handle_ = dlopen(name.c_str(), RTLD_NOW | RTLD_LOCAL);
    if (handle_ != nullptr) {
      name_ = name;
      return;
    }
    // A library that is there but cannot be loaded says more than the ones that are absent.
    const std::string reason = dlerror();
    if (broken.empty() && !reason.starts_with(name + ": cannot open shared object file")) broken = reason;
  }
  throw DeviceError(broken.empty() ? fmt::format("{} is not installed", names.front()) : broken);
}

void* SharedLibrary::find(const char* symbol) const { return dlsym(handle_, symbol); }

void* SharedLibrary::require(const char* symbol) const {
  void* address = find(symbol);
  if (address == nullptr) throw DeviceError(fmt::format("{} is too old: it has no {}", name_, symbol));
  return address;
}

}  // namespace tiletune
