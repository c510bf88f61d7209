#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace tiletune {

// A library that few commands need, loaded on first use and kept until the process ends.
class LoadedLibrary {
 public:
  // Tries each name in turn. If none loads, the exception's message ends in `remedy`.
  LoadedLibrary(const std::vector<std::string>& names, std::string_view remedy);

  template <class Function>
  Function* function(const char* name) const {
    return reinterpret_cast<Function*>(address_of(name));
  }

 private:
  void* address_of(const char* name) const;

  void* handle_ = nullptr;
};

// The library's function, with the type that its header declares.
#define TILETUNE_FUNCTION(library, name) (library).function<decltype(name)>(#name)

}  // namespace tiletune
