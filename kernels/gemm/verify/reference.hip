// The gemm reference in f64, for every type: one block per 128x128 tile, and 8x8 sums per thread.
#include "kernels/arch/common.h"
#include "kernels/gemm/verify/reference.h"

namespace verify {

constexpr int kDepth = 16;
constexpr int kOwn = 8;
constexpr int kSide = kGemmTile / kOwn;
constexpr int kLoads = kGemmTile * kDepth / kThreads;

// The padding spreads a row's K elements over the banks.
struct alignas(16) Panel {
  double values[kDepth][kGemmTile + 2];
};

// A thread owns pairs of rows or columns, so that one 16-byte read brings two.
TT_DEVICE int owned(int position, int index) { return 2 * position + index / 2 * (2 * kSide) + index % 2; }

// Brings 128 rows of A or B in, a panel at a time. Neighbouring threads read neighbouring addresses.
struct PanelLoader {
  int row, depth, row_step, depth_step;
  Index offset, offset_step, rows_left;
  unsigned codes[kLoads];

  TT_DEVICE PanelLoader(const Tensor& tensor, Index batch, Index first_row) {
    const int thread = tt::thread_index();
    const bool along_k = tensor.column_stride == 1;
    row = along_k ? thread / kDepth : thread % kGemmTile;
    depth = along_k ? thread % kDepth : thread / kGemmTile;
    row_step = along_k ? kThreads / kDepth : 0;
    depth_step = along_k ? 0 : kThreads / kGemmTile;
    offset = offset_of(tensor, batch, 0, first_row + row, depth);
    offset_step = row_step * tensor.row_stride + depth_step * tensor.column_stride;
    rows_left = tensor.rows - first_row;
  }

  TT_DEVICE void fetch(const Tensor& tensor, Index k) {
    const int rows = static_cast<int>(rows_left);
    const int depths = static_cast<int>(tensor.columns - k);
    Index at = offset + k * tensor.column_stride;
    TT_UNROLL
    for (int i = 0; i < kLoads; ++i, at += offset_step) {
      const bool inside = row + i * row_step < rows && depth + i * depth_step < depths;
      codes[i] = inside ? load_code(tensor, at) : 0U;
    }
  }

  TT_DEVICE void store(const Tensor& tensor, Panel& panel) const {
    TT_UNROLL
    for (int i = 0; i < kLoads; ++i) {
      panel.values[depth + i * depth_step][row + i * row_step] = decode(tensor.element, codes[i]);
    }
  }

  // Scales what this thread has stored. A panel lies within one block of K.
  TT_DEVICE void scale(const Factor& factor, Index batch, Index first_row, Index k, Panel& panel) const {
    TT_NO_UNROLL
    for (int i = 0; i < kLoads; ++i) {
      const int own_row = row + i * row_step;
      if (own_row < rows_left)
        panel.values[depth + i * depth_step][own_row] *= scale_of(factor, batch, first_row + own_row, k);
    }
  }
};

TT_DEVICE void accumulate(const Panel& a, const Panel& b, int y, int x, double (&sums)[kOwn][kOwn]) {
  TT_NO_UNROLL
  for (int pair = 0; pair < kDepth; pair += 2) {
    TT_UNROLL
    for (int k = 0; k < 2; ++k) {
      double right[kOwn];
      TT_UNROLL
      for (int j = 0; j < kOwn; ++j) right[j] = b.values[pair + k][owned(x, j)];
      TT_UNROLL
      for (int i = 0; i < kOwn; ++i) {
        const double left = a.values[pair + k][owned(y, i)];
        TT_UNROLL
        for (int j = 0; j < kOwn; ++j) sums[i][j] += left * right[j];
      }
    }
  }
}

// Registers cannot be indexed, so the sums move up past one place. The long epilogue is then compiled once.
TT_DEVICE void store_sums(const GemmReferenceParams& params, Index batch, Index first_row, Index first_column,
                          double (&sums)[kOwn][kOwn]) {
  TT_NO_UNROLL
  for (int i = 0; i < kOwn; ++i) {
    const Index row = first_row + owned(tt::thread_index() / kSide, i);
    TT_NO_UNROLL
    for (int j = 0; j < kOwn; ++j) {
      const Index column = first_column + owned(tt::thread_index() % kSide, j);
      if (row < params.slab.first_row + params.slab.rows && column < params.b.values.rows) {
        store_reference(params, batch, row, column, sums[0][0]);
      }
      TT_UNROLL
      for (int later = 1; later < kOwn; ++later) sums[0][later - 1] = sums[0][later];
    }
    TT_UNROLL
    for (int later = kOwn; later < kOwn * kOwn; ++later) {
      sums[later / kOwn - 1][later % kOwn] = sums[later / kOwn][later % kOwn];
    }
  }
}

}  // namespace verify

TT_KERNEL(verify::kThreads) void gemm_reference(const verify::GemmReferenceParams params) {
  using namespace verify;
  TT_SHARED Panel a_panel;
  TT_SHARED Panel b_panel;
  const Slab& slab = params.slab;
  const unsigned tiles_n = static_cast<unsigned>((params.b.values.rows + kGemmTile - 1) / kGemmTile);
  const unsigned tiles_m = static_cast<unsigned>((slab.rows + kGemmTile - 1) / kGemmTile);
  const Index first_column = static_cast<Index>(tt::block_x() % tiles_n) * kGemmTile;
  const Index first_row = slab.first_row + static_cast<Index>(tt::block_x() / tiles_n % tiles_m) * kGemmTile;
  const Index batch = slab.first_batch + tt::block_x() / tiles_n / tiles_m;
  const int x = tt::thread_index() % kSide;
  const int y = tt::thread_index() / kSide;

  PanelLoader a(params.a.values, batch, first_row);
  PanelLoader b(params.b.values, batch, first_column);
  double sums[kOwn][kOwn] = {};
  a.fetch(params.a.values, 0);
  b.fetch(params.b.values, 0);
  for (Index k = 0; k < params.a.values.columns; k += kDepth) {
    a.store(params.a.values, a_panel);
    b.store(params.b.values, b_panel);
    if (params.a.has_block_scales != 0) {
      a.scale(params.a, batch, first_row, k, a_panel);
      b.scale(params.b, batch, first_column, k, b_panel);
    }
    tt::barrier();
    a.fetch(params.a.values, k + kDepth);
    b.fetch(params.b.values, k + kDepth);
    accumulate(a_panel, b_panel, y, x, sums);
    tt::barrier();
  }
  store_sums(params, batch, first_row, first_column, sums);
}
