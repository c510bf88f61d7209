#pragma once

#include <string>
#include <vector>

namespace tiletune {

// A library loaded at run time, and never unloaded: GPU runtimes do not survive that.
class SharedLibrary {
 public:
  // Loads the first of the names that can be loaded. Throws DeviceError with the loader's reason.
  explicit SharedLibrary(const std::vector<std::string>& names);

  // Null if the library lacks the symbol.
  void* find(const char* symbol) const;

  template <class Signature>
  void bind(Signature*& function, const char* symbol) const {
    function = reinterpret_cast<Signature*>(require(symbol));
  }

 private:
  void* require(const char* symbol) const;

  void* handle_ = nullptr;
  std::string name_;
};

}  // namespace tiletune
