// Every type is widened to f32 a block at a time, so one set of micro-kernels serves them all.
#include <bit>
#include <cstring>

#include "kernels/gemm/cpu/blocks.hpp"
#include "kernels/gemm/cpu/epilogue.hpp"
#include "kernels/gemm/cpu/family.hpp"
#include "kernels/gemm/launch.hpp"

namespace tiletune {
namespace {

using cpu::clipped;
using cpu::MatrixView;

class CpuGemm final : public GemmLauncher {
 public:
  CpuGemm(const GemmProblem& problem, const CpuGemmConfig& config, const GemmLayout& layout)
      : problem_(problem),
        layout_(layout),
        scale_a_(scale_a_layout(problem, layout)),
        scale_b_(scale_b_layout(problem, layout)),
        kernel_(cpu::micro_kernel({config.register_rows, config.register_vectors})),
        block_{clipped(config.block_m, problem.m), clipped(config.block_n, problem.out_columns()),
               clipped(config.block_k, problem.k)},
        halves_(problem.epilogue.gated ? 2 : 1),
        sums_floats_(sums_floats(kernel_, block_.rows, block_.columns)),
        left_(plan_.reserve(left_floats(kernel_, block_.rows, block_.depth))),
        right_(plan_.reserve(right_floats(kernel_, block_.depth, block_.columns))),
        sums_(plan_.reserve(halves_ * sums_floats_)),
        step_sums_(plan_.reserve(is_integer(problem.a_type) || has_block_scales() ? sums_floats_ : 0)),
        row_buffer_(plan_.reserve(block_.columns)) {}

  size_t scratch_bytes() const override { return plan_.bytes(); }

  void launch(const GemmOperands& operands, const Scratch& scratch, Stream) const override {
    auto* memory = static_cast<float*>(scratch.data);
    const cpu::RowEpilogue epilogue(problem_, layout_, operands, memory + row_buffer_);
    const bool grouped = problem_.is_grouped();
    const int64_t columns = problem_.out_columns();
    int64_t end = 0;
    for (int64_t matrix = 0; matrix < problem_.b_matrices(); ++matrix) {
      const int64_t first = grouped ? end : 0;
      end = grouped ? std::clamp<int64_t>(operands.group_ends[matrix], first, problem_.m) : problem_.m;
      for (int64_t row = first; row < end; row += block_.rows) {
        for (int64_t column = 0; column < columns; column += block_.columns) {
          const Tile tile{
              {grouped ? 0 : matrix, matrix, row, column, clipped(block_.columns, columns - column)},
              clipped(block_.rows, end - row)};
          accumulate(operands, tile, memory);
          for (int line = 0; line < tile.rows; ++line) store_row(epilogue, tile, line, memory);
        }
      }
    }
  }

 private:
  // A tile of D. With gating it has two halves of sums: the gates, and the values N/2 columns further on.
  struct Tile {
    cpu::RowPart first;
    int rows;
  };

  bool has_block_scales() const { return problem_.scales == Scales::block; }

  cpu::RowPart part_of(const Tile& tile, int half, int line = 0) const {
    cpu::RowPart part = tile.first;
    part.row += line;
    part.column += half * problem_.out_columns();
    return part;
  }

  // For i8 inputs these hold int32, as one step's sums are exact in f32, but the sum of all steps may not be.
  cpu::Sums sums(float* memory, int half) const {
    return {memory + sums_ + half * sums_floats_, sums_ld(kernel_, block_.columns)};
  }

  void accumulate(const GemmOperands& operands, const Tile& tile, float* memory) const {
    const MatrixView a = MatrixView{operands.a, problem_.a_type, layout_.a.ld, problem_.trans_a}.shifted(
        tile.first.batch * layout_.a.batch_stride);
    const MatrixView b = MatrixView{operands.b, problem_.b_type, layout_.b.ld, problem_.trans_b}.shifted(
        tile.first.b_matrix * layout_.b.batch_stride);
    const cpu::Sums step{memory + step_sums_, sums_ld(kernel_, block_.columns)};
    const bool integers = is_integer(problem_.a_type);
    const bool in_steps = integers || has_block_scales();
    if (in_steps) {
      for (int half = 0; half < halves_; ++half)
        std::memset(sums(memory, half).data, 0, tile.rows * step.ld * sizeof(float));
    }
    for (int64_t k = 0; k < problem_.k;) {
      int depth = clipped(block_.depth, problem_.k - k);
      if (has_block_scales()) depth = clipped(depth, kScaleBlock - k % kScaleBlock);
      const cpu::BlockShape shape{tile.rows, tile.first.columns, depth};
      const cpu::LeftBlock left =
          pack_left(kernel_, a.from(tile.first.row, k), tile.rows, depth, memory + left_);
      for (int half = 0; half < halves_; ++half) {
        const cpu::RowPart part = part_of(tile, half);
        const cpu::Sums total = sums(memory, half);
        pack_right(kernel_, b.from(k, part.column), depth, part.columns, memory + right_);
        multiply(kernel_, left, memory + right_, shape, in_steps ? step : total, k > 0 && !in_steps);
        if (integers) add_integers(shape, step, total);
        if (has_block_scales()) add_scaled(operands, {part, tile.rows}, k / kScaleBlock, step, total);
      }
      k += depth;
    }
  }

  static void add_integers(cpu::BlockShape shape, const cpu::Sums& step, const cpu::Sums& total) {
    for (int line = 0; line < shape.rows; ++line) {
      const float* from = step.row(line);
      float* to = total.row(line);
      for (int i = 0; i < shape.columns; ++i) {
        const auto addend = static_cast<uint32_t>(static_cast<int32_t>(from[i]));
        to[i] = std::bit_cast<float>(std::bit_cast<uint32_t>(to[i]) + addend);
      }
    }
  }

  void add_scaled(const GemmOperands& operands, const Tile& tile, int64_t depth_block, const cpu::Sums& step,
                  const cpu::Sums& total) const {
    const cpu::RowPart& part = tile.first;
    const float* a_scales =
        operands.scale_a + part.batch * scale_a_.batch_stride + depth_block * scale_a_.depth_stride;
    const float* b_scales =
        operands.scale_b + part.b_matrix * scale_b_.batch_stride + depth_block * scale_b_.depth_stride;
    for (int first = 0; first < part.columns;) {
      const int64_t column = part.column + first;
      const int end = clipped(part.columns, first + kScaleBlock - column % kScaleBlock);
      const float b_scale = b_scales[column / kScaleBlock * scale_b_.line_stride];
      for (int line = 0; line < tile.rows; ++line) {
        const float factor = a_scales[(part.row + line) * scale_a_.line_stride] * b_scale;
        const float* from = step.row(line);
        float* to = total.row(line);
        for (int i = first; i < end; ++i) to[i] += factor * from[i];
      }
      first = end;
    }
  }

  void store_row(const cpu::RowEpilogue& epilogue, const Tile& tile, int line, float* memory) const {
    const cpu::RowPart part = part_of(tile, 0, line);
    float* first = sums(memory, 0).row(line);
    if (problem_.out_type == DataType::i32) return epilogue.store_exact(part, first);
    for (int half = 0; half < halves_; ++half) {
      float* row = sums(memory, half).row(line);
      if (is_integer(problem_.a_type)) {
        std::transform(row, row + part.columns, row,
                       [](float bits) { return static_cast<float>(std::bit_cast<int32_t>(bits)); });
      }
      epilogue.apply_linear(part_of(tile, half, line), row);
    }
    epilogue.store(part, first, sums(memory, halves_ - 1).row(line));
  }

  GemmProblem problem_;
  GemmLayout layout_;
  ScaleLayout scale_a_, scale_b_;
  cpu::MicroKernel kernel_;
  cpu::BlockShape block_;
  int halves_;
  int64_t sums_floats_;
  cpu::ScratchPlan plan_;
  int64_t left_, right_, sums_, step_sums_, row_buffer_;
};

}  // namespace

const GemmPlan<CpuGemmConfig> CpuGemmFamily::plan{
    .sources = [](const Target&, const GemmProblem&, const CpuGemmConfig&,
                  const GemmLayout&) { return std::vector<KernelSource>(); },
    .prepare = [](Device&, const GemmProblem& problem, const CpuGemmConfig& config, const GemmLayout& layout)
        -> std::unique_ptr<GemmLauncher> { return std::make_unique<CpuGemm>(problem, config, layout); }};

}  // namespace tiletune
