#pragma once

#include <algorithm>
#include <span>

#include "kernels/verify/workspace.hpp"
#include "schemas/data_type.hpp"

namespace tiletune {

// A tensor's logical sizes, and how it is stored. Strides count elements, and may be 0.
struct OperandShape {
  DataType type = DataType::f32;
  int64_t batches = 1;
  int64_t heads = 1;
  int64_t rows = 1;
  int64_t columns = 1;
  bool transposed = false;
  int64_t ld = 0;
  int64_t head_stride = 0;
  int64_t batch_stride = 0;
  int alignment = 16;  // Below 16, the pointer is a multiple of this and of nothing larger.
};

OperandShape vector_shape(DataType type, int64_t length);
verify::Element element_of(DataType type);
// The range of random inputs: -1 to 1, or the whole range of i8.
verify::Uniform input_values(DataType type);

// Device memory for one or more copies of a tensor. An output has guard bytes on both sides. An input ends
// exactly where its allocation does, so that a sanitizer sees a read past it, and its padding holds NaN.
class Operand {
 public:
  enum class Role { input, output };

  Operand() = default;
  Operand(Workspace& workspace, const OperandShape& shape, Role role, int copies = 1);

  // Null for an operand that is absent.
  template <class T = void>
  T* data(int copy = 0) const {
    return workspace_ == nullptr ? nullptr : reinterpret_cast<T*>(memory_.data() + start_ + copy * stride_);
  }
  const verify::Tensor& tensor() const { return tensor_; }
  std::span<const std::byte> memory() const { return {memory_.data(), memory_.size()}; }

  // These do nothing to an absent operand. The copies get equal values.
  void randomize(uint64_t seed, verify::Uniform values) const;
  void poison() const;

  // Fills a part of the first copy, and leaves the rest.
  void randomize_part(verify::Tensor part, uint64_t seed, verify::Uniform values) const;

  // Reports any byte of the first copy's memory that is no longer poison, which means an out-of-bounds write.
  std::optional<std::string> stray_write(std::string_view name) const;

 private:
  size_t first_copy_end() const { return std::min(memory_.size(), start_ + stride_); }

  Workspace* workspace_ = nullptr;
  DeviceBuffer memory_;
  verify::Tensor tensor_{};
  size_t start_ = 0;
  size_t bytes_ = 0;
  size_t stride_ = 0;
  int copies_ = 0;
};

verify::Tensor transposed(verify::Tensor tensor);

}  // namespace tiletune
