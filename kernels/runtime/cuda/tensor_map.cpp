#include "kernels/runtime/cuda/tensor_map.hpp"

#include <limits>
#include <numeric>

#include "kernels/runtime/cuda/driver.hpp"

namespace tiletune::cuda {
namespace {

constexpr int kAlignment = 16;
constexpr int64_t kLongestStride = int64_t{1} << 40;

// kBoundedRows times this is 2^64.
constexpr int64_t kWrappingBytes = int64_t{1} << 34;

// Of a BoundedMap.
struct Positions {
  int64_t stride;
  int64_t row_step;
  int64_t outer_step;
  int64_t count;

  explicit Positions(const TiledTensor& tensor)
      : stride(std::gcd(tensor.strides[0], tensor.sizes[3] > 1 ? tensor.strides[2] : 0)),
        row_step(tensor.strides[0] / stride),
        outer_step(tensor.sizes[3] > 1 ? tensor.strides[2] / stride : 0),
        count(tensor.sizes[1] * row_step + (tensor.sizes[3] - 1) * outer_step + 1) {}
};

// As the driver takes them.
struct Dimensions {
  std::array<uint64_t, 5> sizes{};
  std::array<uint64_t, 4> byte_strides{};
  std::array<uint32_t, 5> box{1, 1, 1, 1, 1};

  explicit Dimensions(const TiledTensor& tensor) {
    for (size_t i = 0; i < tensor.sizes.size(); ++i) {
      sizes[i] = tensor.sizes[i];
      box[i] = tensor.box[i];
      if (i > 0)
        byte_strides[i - 1] = sizes[i] > 1 ? tensor.strides[i - 1] * tensor.element_bytes : kAlignment;
    }
  }

  void encode(const TiledTensor& tensor, size_t rank, tt::TensorMap& map, const void* base) const {
    constexpr std::array<uint32_t, 5> kSteps{1, 1, 1, 1, 1};
    const int unsigned_type = tensor.element_bytes / 2;  // u8, u16 and u32 are 0, 1 and 2.
    check(driver().encode_tensor_map(&map, unsigned_type, rank, base, sizes.data(), byte_strides.data(),
                                     box.data(), kSteps.data(), 0, tensor.swizzled ? kSwizzle128 : 0,
                                     tensor.is_reread ? kPromoteTo256 : kPromoteTo128, 0),
          "describe a tensor to TMA");
  }
};

}  // namespace

bool TiledTensor::fits_tma(int alignment) const {
  for (size_t i = 0; i < strides.size(); ++i) {
    const int64_t bytes = strides[i] * element_bytes;
    if (sizes[i + 1] > 1 && (bytes <= 0 || bytes % kAlignment != 0 || bytes >= kLongestStride)) return false;
  }
  return alignment >= kAlignment;
}

void TiledTensor::encode(tt::TensorMap& map, const void* base) const {
  Dimensions(*this).encode(*this, sizes.size(), map, base);
}

bool TiledTensor::fits_bounded_map() const {
  return strides[0] * element_bytes < kWrappingBytes &&
         Positions(*this).count <= std::numeric_limits<int>::max();
}

void TiledTensor::encode(tt::BoundedMap& bounded, const void* base) const {
  if (!fits_bounded_map()) throw DeviceError("the tensor's strides are too long for TMA");
  const Positions positions(*this);
  const int64_t row_bytes = strides[0] * element_bytes;
  Dimensions dimensions(*this);
  dimensions.sizes[1] = tt::kBoundedRows;
  dimensions.byte_strides[0] = row_bytes;
  dimensions.sizes[3] = positions.count;
  dimensions.byte_strides[2] = positions.stride * element_bytes;
  dimensions.sizes[4] = tt::kBoundedRows + 1;
  dimensions.byte_strides[3] = kWrappingBytes - row_bytes;
  dimensions.encode(*this, dimensions.sizes.size(), bounded.map, base);
  bounded.row_step = static_cast<int>(positions.row_step);
  bounded.outer_step = static_cast<int>(positions.outer_step);
}

}  // namespace tiletune::cuda
