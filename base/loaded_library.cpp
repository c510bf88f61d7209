#include "base/loaded_library.hpp"

#include <dlfcn.h>
#include <fmt/format.h>

#include <stdexcept>

namespace tiletune {

LoadedLibrary::LoadedLibrary(const std::vector<std::string>& names, std::string_view remedy) {
  std::string first_error;
  for (const std::string& name : names) {
    handle_ = dlopen(name.c_str(), RTLD_LAZY | RTLD_LOCAL);
    if (handle_ != nullptr) return;
    if (first_error.empty()) first_error = dlerror();
  }
  throw std::runtime_error(fmt::format("{}; {}", first_error, remedy));
}

void* LoadedLibrary::address_of(const char* name) const {
  void* address = dlsym(handle_, name);
  if (address == nullptr) throw std::runtime_error(fmt::format("a library lacks the function {}", name));
  return address;
}

}  // namespace tiletune
