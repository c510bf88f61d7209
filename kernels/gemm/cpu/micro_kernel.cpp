#include "kernels/gemm/cpu/micro_kernel.hpp"

#include <cstring>
#include <utility>

namespace tiletune::cpu {
namespace {

template <int kLanes>
struct Floats {
  using Vector [[gnu::vector_size(kLanes * sizeof(float))]] = float;
};

// Inlined into one wrapper per instruction set, so the same vector code is compiled for each.
template <int kLanes, int kRows, int kVectors>
[[gnu::always_inline]] inline void multiply_tile(const LeftBlock& left, const float* right, int depth,
                                                 float* sums, int64_t sums_ld, bool add) {
  using Vector = typename Floats<kLanes>::Vector;
  Vector tile[kRows][kVectors] = {};
  const float* column = left.data;
  for (int k = 0; k < depth; ++k, column += left.depth_stride, right += kVectors * kLanes) {
#pragma GCC unroll 4
    for (int vector = 0; vector < kVectors; ++vector) {
      Vector factor;
      std::memcpy(&factor, right + vector * kLanes, sizeof(Vector));
#pragma GCC unroll 8
      for (int row = 0; row < kRows; ++row) tile[row][vector] += factor * column[row * left.row_stride];
    }
  }
#pragma GCC unroll 8
  for (int row = 0; row < kRows; ++row) {
#pragma GCC unroll 4
    for (int vector = 0; vector < kVectors; ++vector) {
      float* to = sums + row * sums_ld + vector * kLanes;
      Vector total = {};
      if (add) std::memcpy(&total, to, sizeof(Vector));
      total += tile[row][vector];
      std::memcpy(to, &total, sizeof(Vector));
    }
  }
}

template <int kRows, int kVectors>
struct Variants {
  static void baseline(const LeftBlock& left, const float* right, int depth, float* sums, int64_t ld,
                       bool add) {
    multiply_tile<4, kRows, kVectors>(left, right, depth, sums, ld, add);
  }
#ifdef __x86_64__
  [[gnu::target("avx2,fma")]] static void avx2(const LeftBlock& left, const float* right, int depth,
                                               float* sums, int64_t ld, bool add) {
    multiply_tile<8, kRows, kVectors>(left, right, depth, sums, ld, add);
  }
  [[gnu::target("avx512f")]] static void avx512(const LeftBlock& left, const float* right, int depth,
                                                float* sums, int64_t ld, bool add) {
    multiply_tile<kWidestVector, kRows, kVectors>(left, right, depth, sums, ld, add);
  }
#endif

  static MicroKernel choose([[maybe_unused]] Isa isa) {
#ifdef __x86_64__
    if (isa == Isa::avx512) return {avx512, kRows, kWidestVector * kVectors};
    if (isa == Isa::avx2) return {avx2, kRows, 8 * kVectors};
#endif
    return {baseline, kRows, 4 * kVectors};
  }
};

template <size_t... kIndex>
constexpr auto choosers(std::index_sequence<kIndex...>) {
  return std::array{&Variants<kRegisterTiles[kIndex].rows, kRegisterTiles[kIndex].vectors>::choose...};
}

}  // namespace

Isa best_isa() {
#ifdef __x86_64__
  if (__builtin_cpu_supports("avx512f")) return Isa::avx512;
  // Every processor with these two has F16C as well.
  if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma")) return Isa::avx2;
#endif
  return Isa::baseline;
}

MicroKernel micro_kernel(RegisterTile tile, Isa isa) {
  constexpr auto kChoosers = choosers(std::make_index_sequence<kRegisterTiles.size()>());
  return kChoosers.at(std::ranges::find(kRegisterTiles, tile) - kRegisterTiles.begin())(isa);
}

}  // namespace tiletune::cpu
