#pragma once

#include <deque>

#include "kernels/verify/workspace.hpp"

namespace tiletune::testing {

// Copies of device memory on the host, which live as long as the mirror.
class Mirror {
 public:
  explicit Mirror(Workspace& workspace) : workspace_(workspace) {}

  template <class T>
  T* of(const T* memory, int64_t count) {
    if (memory == nullptr) return nullptr;
    std::vector<std::byte>& copy = copies_.emplace_back(count * sizeof(T));
    workspace_.device().copy(copy.data(), memory, copy.size(), workspace_.stream());
    workspace_.synchronize();
    return reinterpret_cast<T*>(copy.data());
  }

  verify::Tensor of(verify::Tensor tensor) {
    const int64_t last =
        offset_of(tensor, tensor.batches - 1, tensor.heads - 1, tensor.rows - 1, tensor.columns - 1);
    tensor.data = of(static_cast<const char*>(tensor.data), (last + 1) * tensor.element_bytes);
    return tensor;
  }

 private:
  Workspace& workspace_;
  std::deque<std::vector<std::byte>> copies_;
};

}  // namespace tiletune::testing
