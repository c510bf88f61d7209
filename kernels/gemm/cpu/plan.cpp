// Every type is widened to f32 a block at a time, so one set of micro-kernels serves them all.
#include "kernels/gemm/cpu/blocks.hpp"
#include "kernels/gemm/cpu/family.hpp"
#include "kernels/gemm/launch.hpp"

namespace tiletune {
namespace {

using cpu::clipped;
using cpu::MatrixView;

uint32_t wrapped(float whole) { return static_cast<uint32_t>(static_cast<int64_t>(whole)); }

class CpuGemm final : public GemmLauncher {
 public:
  CpuGemm(const GemmProblem& problem, const CpuGemmConfig& config, const GemmLayout& layout)
      : problem_(problem),
        layout_(layout),
        kernel_(cpu::micro_kernel({config.register_rows, config.register_vectors})),
        block_{clipped(config.block_m, problem.m), clipped(config.block_n, problem.n),
               clipped(config.block_k, problem.k)},
        left_(plan_.reserve(left_floats(kernel_, block_.rows, block_.depth))),
        right_(plan_.reserve(right_floats(kernel_, block_.depth, block_.columns))),
        sums_(plan_.reserve(sums_floats(kernel_, block_.rows, block_.columns))),
        integers_(plan_.reserve(is_integer(problem.a_type) ? block_.rows * block_.columns : 0)),
        addend_(plan_.reserve(block_.columns)) {}

  size_t scratch_bytes() const override { return plan_.bytes(); }

  void launch(const GemmOperands& operands, const Scratch& scratch, Stream) const override {
    auto* memory = static_cast<float*>(scratch.data);
    for (int64_t batch = 0; batch < problem_.g; ++batch) {
      for (int64_t row = 0; row < problem_.m; row += block_.rows) {
        for (int64_t column = 0; column < problem_.n; column += block_.columns) {
          const Tile tile{batch, row, column, clipped(block_.rows, problem_.m - row),
                          clipped(block_.columns, problem_.n - column)};
          accumulate(operands, tile, memory);
          for (int line = 0; line < tile.rows; ++line) store_row(operands, tile, line, memory);
        }
      }
    }
  }

 private:
  struct Tile {
    int64_t batch, row, column;
    int rows, columns;
  };

  cpu::Sums sums(float* memory) const { return {memory + sums_, sums_ld(kernel_, block_.columns)}; }
  uint32_t* integer_row(float* memory, int line) const {
    return reinterpret_cast<uint32_t*>(memory + integers_) + line * block_.columns;
  }

  void accumulate(const GemmOperands& operands, const Tile& tile, float* memory) const {
    const MatrixView a = MatrixView{operands.a, problem_.a_type, layout_.a.ld, problem_.trans_a}.shifted(
        tile.batch * layout_.a.batch_stride);
    const MatrixView b = MatrixView{operands.b, problem_.b_type, layout_.b.ld, problem_.trans_b}.shifted(
        tile.batch * layout_.b.batch_stride);
    const bool integers = is_integer(problem_.a_type);
    for (int64_t k = 0; k < problem_.k; k += block_.depth) {
      const int depth = clipped(block_.depth, problem_.k - k);
      const cpu::LeftBlock left = pack_left(kernel_, a.from(tile.row, k), tile.rows, depth, memory + left_);
      pack_right(kernel_, b.from(k, tile.column), depth, tile.columns, memory + right_);
      multiply(kernel_, left, memory + right_, {tile.rows, tile.columns, depth}, sums(memory),
               k > 0 && !integers);
      if (integers) add_to_integers(tile, memory, k > 0);
    }
  }

  // One block's sums of i8 products are exact in f32, but the sum of all blocks may not be.
  void add_to_integers(const Tile& tile, float* memory, bool add) const {
    const int columns = tile.columns;
    for (int line = 0; line < tile.rows; ++line) {
      const float* part = sums(memory).row(line);
      uint32_t* total = integer_row(memory, line);
      if (!add) std::fill_n(total, columns, 0);
      for (int i = 0; i < columns; ++i) total[i] += static_cast<uint32_t>(static_cast<int32_t>(part[i]));
    }
  }

  void scale_row(const GemmOperands& operands, const Tile& tile, int line, float* values) const {
    const bool scaled = is_fp8(problem_.a_type);
    const bool per_row = scaled && problem_.scales == Scales::row;
    float factor = operands.alpha;
    if (scaled && operands.scale_a != nullptr) {
      factor *= operands.scale_a[per_row ? tile.batch * problem_.m + tile.row + line : 0];
    }
    if (per_row && operands.scale_b != nullptr) {
      const float* scales = operands.scale_b + tile.batch * problem_.n + tile.column;
      for (int i = 0; i < tile.columns; ++i) values[i] *= factor * scales[i];
      return;
    }
    if (scaled && operands.scale_b != nullptr) factor *= *operands.scale_b;
    for (int i = 0; i < tile.columns; ++i) values[i] *= factor;
  }

  void store_row(const GemmOperands& operands, const Tile& tile, int line, float* memory) const {
    const auto byte_offset = [&](const MatrixLayout& layout) {
      return (tile.batch * layout.batch_stride + (tile.row + line) * layout.ld + tile.column) *
             size_of(problem_.out_type);
    };
    void* d = static_cast<std::byte*>(operands.d) + byte_offset(layout_.d);
    const bool adds_c = layout_.c && operands.beta != 0;
    const void* c = adds_c ? static_cast<const std::byte*>(operands.c) + byte_offset(*layout_.c) : nullptr;
    const uint32_t* integers = integer_row(memory, line);
    const int columns = tile.columns;
    if (problem_.out_type == DataType::i32) {
      const uint32_t alpha = wrapped(operands.alpha);
      const uint32_t beta = wrapped(operands.beta);
      for (int i = 0; i < columns; ++i) {
        static_cast<uint32_t*>(d)[i] =
            alpha * integers[i] + (adds_c ? beta * static_cast<const uint32_t*>(c)[i] : 0);
      }
      return;
    }
    float* values = sums(memory).row(line);
    if (is_integer(problem_.a_type)) std::copy_n(reinterpret_cast<const int32_t*>(integers), columns, values);
    scale_row(operands, tile, line, values);
    if (adds_c) {
      float* addend = memory + addend_;
      cpu::widener(problem_.out_type)(c, columns, addend);
      for (int i = 0; i < columns; ++i) values[i] += operands.beta * addend[i];
    }
    cpu::narrower(problem_.out_type)(values, columns, d);
  }

  GemmProblem problem_;
  GemmLayout layout_;
  cpu::MicroKernel kernel_;
  cpu::BlockShape block_;
  cpu::ScratchPlan plan_;
  int64_t left_, right_, sums_, integers_, addend_;
};

}  // namespace

const GemmPlan<CpuGemmConfig> CpuGemmFamily::plan{
    .sources = [](const Target&, const GemmProblem&, const CpuGemmConfig&,
                  const GemmLayout&) { return std::vector<KernelSource>(); },
    .prepare = [](Device&, const GemmProblem& problem, const CpuGemmConfig& config, const GemmLayout& layout)
        -> std::unique_ptr<GemmLauncher> { return std::make_unique<CpuGemm>(problem, config, layout); }};

}  // namespace tiletune
