// y = x / sqrt(mean(x^2) + epsilon) * weight, over each row. It is plain HIP, and also runs on NVIDIA GPUs.
#include <hip/hip_runtime.h>

// Neighbouring elements, which one instruction loads.
template <class T, int kCount>
struct alignas(sizeof(T) * kCount) Pack {
  T items[kCount];
};

// Every thread gets the sum over the block.
template <int kThreads>
__device__ float block_sum(float value) {
  __shared__ float of_warp[kThreads / 32];
  for (int distance = warpSize / 2; distance > 0; distance /= 2) value += __shfl_xor(value, distance);
  if (threadIdx.x % warpSize == 0) of_warp[threadIdx.x / warpSize] = value;
  __syncthreads();
  float sum = 0;
  for (int warp = 0; warp < kThreads / warpSize; ++warp) sum += of_warp[warp];
  return sum;
}

// A block for each row. ONE_PASS has a planted bug: it does not loop over the row, so it is quick, and wrong
// unless the row has at most BLOCK * VECTOR elements.
template <class T, int BLOCK, int VECTOR, bool ONE_PASS>
__global__ void __launch_bounds__(BLOCK)
    rmsnorm(T* y, const T* x, const T* weight, int width, float epsilon) {
  using Packed = Pack<T, VECTOR>;
  const size_t row_start = static_cast<size_t>(blockIdx.x) * width;
  const auto* in = reinterpret_cast<const Packed*>(x + row_start);
  auto* out = reinterpret_cast<Packed*>(y + row_start);
  const int packs = ONE_PASS && width / VECTOR > BLOCK ? BLOCK : width / VECTOR;

  float squares = 0;
  for (int at = threadIdx.x; at < packs; at += BLOCK) {
    const Packed pack = in[at];
    for (int i = 0; i < VECTOR; ++i) squares += float(pack.items[i]) * float(pack.items[i]);
  }
  const float scale = rsqrtf(block_sum<BLOCK>(squares) / width + epsilon);

  for (int at = threadIdx.x; at < packs; at += BLOCK) {
    Packed pack = in[at];
    const Packed weights = reinterpret_cast<const Packed*>(weight)[at];
    for (int i = 0; i < VECTOR; ++i)
      pack.items[i] = T(float(pack.items[i]) * scale * float(weights.items[i]));
    out[at] = pack;
  }
}

// A thread for each row: slow, and easy to trust.
template <class T>
__global__ void rmsnorm_reference(T* y, const T* x, const T* weight, int width, float epsilon) {
  const size_t row_start = static_cast<size_t>(blockIdx.x) * width;
  double squares = 0;
  for (int i = 0; i < width; ++i) squares += double(float(x[row_start + i])) * float(x[row_start + i]);
  const float scale = rsqrtf(float(squares / width) + epsilon);
  for (int i = 0; i < width; ++i) y[row_start + i] = T(float(x[row_start + i]) * scale * float(weight[i]));
}
