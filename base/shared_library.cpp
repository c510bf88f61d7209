#include "base/shared_library.hpp"

#include <dlfcn.h>
#include <fmt/format.h>

namespace tiletune {

SharedLibrary::SharedLibrary(const std::vector<std::string>& names, std::string_view remedy) {
  std::string absent;
  std::string broken;
  for (const std::string& name : names) {
    handle_ = dlopen(name.c_str(), RTLD_NOW | RTLD_LOCAL);
    if (handle_ != nullptr) {
      name_ = name;
      return;
    }
    // A library that is there but cannot be loaded says more than the ones that are absent.
    const std::string reason = dlerror();
    std::string& first = reason.starts_with(name + ": cannot open shared object file") ? absent : broken;
    if (first.empty()) first = reason;
  }
  if (!remedy.empty()) throw LibraryError(fmt::format("{}; {}", broken.empty() ? absent : broken, remedy));
  throw LibraryError(broken.empty() ? fmt::format("{} is not installed", names.front()) : broken);
}

void* SharedLibrary::find(const char* symbol) const { return dlsym(handle_, symbol); }

void* SharedLibrary::require(const char* symbol) const {
  void* address = find(symbol);
  if (address == nullptr) throw LibraryError(fmt::format("{} is too old: it has no {}", name_, symbol));
  return address;
}

}  // namespace tiletune
