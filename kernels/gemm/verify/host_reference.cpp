#include <algorithm>
#include <vector>

#include "kernels/gemm/verify/host_reference.hpp"

namespace tiletune {
namespace {

using verify::Index;

constexpr Index kRows = 512;
constexpr Index kColumns = 256;
constexpr Index kDepth = 64;
constexpr Index kTermsAtOnce = 8;

struct Block {
  Index batch, first_row, rows, first_column, columns;
};

// sums += a[0..kDepth) times the rows of b.
void add_products(const double* __restrict a, const double* __restrict b, Index depth, Index columns,
                  double* __restrict sums) {
  for (Index k = 0; k < depth; k += kTermsAtOnce) {
    for (Index j = 0; j < columns; ++j) {
      double sum = 0;
      for (Index term = k; term < k + kTermsAtOnce; ++term) sum += a[term] * b[term * kColumns + j];
      sums[j] += sum;
    }
  }
}

void compute_block(const verify::GemmReferenceParams& params, const Block& block) {
  const Index depth = params.a.values.columns;
  const auto element = [&](const verify::Factor& factor, Index line, Index k) -> double {
    if (k >= depth) return 0;
    const double value = load(factor.values, offset_of(factor.values, block.batch, 0, line, k));
    return factor.has_block_scales != 0 ? value * scale_of(factor, block.batch, line, k) : value;
  };
  std::vector<double> sums(block.rows * block.columns);
  std::vector<double> a(kDepth);
  std::vector<double> b(kDepth * kColumns);
  for (Index first_k = 0; first_k < depth; first_k += kDepth) {
    for (Index k = 0; k < kDepth; ++k) {
      for (Index j = 0; j < block.columns; ++j) {
        b[k * kColumns + j] = element(params.b, block.first_column + j, first_k + k);
      }
    }
    for (Index i = 0; i < block.rows; ++i) {
      for (Index k = 0; k < kDepth; ++k) a[k] = element(params.a, block.first_row + i, first_k + k);
      add_products(a.data(), b.data(), std::min(kDepth, depth - first_k), block.columns,
                   &sums[i * block.columns]);
    }
  }
  for (Index i = 0; i < block.rows; ++i) {
    for (Index j = 0; j < block.columns; ++j) {
      store_reference(params, block.batch, block.first_row + i, block.first_column + j,
                      sums[i * block.columns + j]);
    }
  }
}

}  // namespace

void host_reference(const verify::GemmReferenceParams& params) {
  const verify::Slab& slab = params.slab;
  const Index end_row = slab.first_row + slab.rows;
  for (Index batch = slab.first_batch; batch < slab.first_batch + slab.batches; ++batch) {
    for (Index row = slab.first_row; row < end_row; row += kRows) {
      for (Index column = 0; column < params.b.values.rows; column += kColumns) {
        compute_block(params, {batch, row, std::min(kRows, end_row - row), column,
                               std::min(kColumns, params.b.values.rows - column)});
      }
    }
  }
}

}  // namespace tiletune
