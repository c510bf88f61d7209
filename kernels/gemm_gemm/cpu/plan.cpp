// A block of the intermediate at a time, with both products done by the CPU gemm's micro-kernels in f32.
#include "kernels/gemm/cpu/blocks.hpp"
#include "kernels/gemm_gemm/cpu/family.hpp"
#include "kernels/numbers/codec.hpp"

namespace tiletune {
namespace {

using cpu::clipped;
using cpu::MatrixView;

class CpuGemmGemm final : public GemmGemmLauncher {
 public:
  CpuGemmGemm(const GemmGemmProblem& problem, const CpuGemmGemmConfig& config, const GemmGemmLayout& layout)
      : problem_(problem),
        layout_(layout),
        first_(cpu::micro_kernel(tile_of(config.first_registers))),
        second_(cpu::micro_kernel(tile_of(config.second_registers))),
        block_{clipped(config.block_m, problem.m), clipped(config.block_n, problem.n),
               clipped(config.block_k, problem.k)},
        block_o_(kPanelsAtOnce * second_.columns),
        left_(plan_.reserve(left_floats(first_, block_.rows, block_.depth))),
        right_(plan_.reserve(std::max(right_floats(first_, block_.depth, block_.columns),
                                      right_floats(second_, block_.columns, block_o_)))),
        // The second product reads whole register tiles of its own height.
        intermediate_(plan_.reserve(sums_floats(first_, block_.rows + second_.rows, block_.columns))),
        sums_(plan_.reserve(sums_floats(second_, block_.rows, static_cast<int>(problem.o)))),
        codes_(plan_.reserve(block_.columns)) {}

  size_t scratch_bytes() const override { return plan_.bytes(); }

  void launch(const GemmGemmOperands& operands, const Scratch& scratch, Stream) const override {
    auto* memory = static_cast<float*>(scratch.data);
    for (int64_t batch = 0; batch < problem_.g; ++batch) {
      const auto view = [&](const void* data, DataType type, const MatrixLayout& layout, bool transposed) {
        return MatrixView{data, type, layout.ld, transposed}.shifted(batch * layout.batch_stride);
      };
      const MatrixView a = view(operands.a, problem_.type, layout_.a, problem_.trans_a);
      const MatrixView b = view(operands.b, problem_.type, layout_.b, problem_.trans_b);
      const MatrixView c = view(operands.c, problem_.type, layout_.c, problem_.trans_c);
      const MatrixView d = view(operands.d, problem_.out_type(), layout_.d, problem_.trans_out);
      for (int64_t row = 0; row < problem_.m; row += block_.rows) {
        const int rows = clipped(block_.rows, problem_.m - row);
        for (int64_t column = 0; column < problem_.n; column += block_.columns) {
          const int columns = clipped(block_.columns, problem_.n - column);
          make_intermediate(a.from(row, 0), b.from(0, column), rows, columns, memory);
          for (int line = 0; line < rows; ++line)
            round_row(intermediate(memory).row(line), columns, operands.intermediate_scale, memory + codes_);
          multiply_intermediate(c.from(column, 0), rows, columns, column > 0, memory);
        }
        for (int line = 0; line < rows; ++line)
          store_row(sums(memory).row(line), operands.output_scale, d.from(row + line, 0));
      }
    }
  }

 private:
  static constexpr int kPanelsAtOnce = 8;

  cpu::Sums intermediate(float* memory) const {
    return {memory + intermediate_, sums_ld(first_, block_.columns)};
  }
  cpu::Sums sums(float* memory) const {
    return {memory + sums_, sums_ld(second_, static_cast<int>(problem_.o))};
  }

  void make_intermediate(const MatrixView& a, const MatrixView& b, int rows, int columns,
                         float* memory) const {
    for (int64_t k = 0; k < problem_.k; k += block_.depth) {
      const int depth = clipped(block_.depth, problem_.k - k);
      const cpu::LeftBlock left = pack_left(first_, a.from(0, k), rows, depth, memory + left_);
      pack_right(first_, b.from(k, 0), depth, columns, memory + right_);
      multiply(first_, left, memory + right_, {rows, columns, depth}, intermediate(memory), k > 0);
    }
  }

  void round_row(float* values, int count, float scale, void* codes) const {
    std::for_each_n(values, count, [scale](float& value) { value *= scale; });
    if (is_fp8(problem_.type)) {
      with_format(problem_.type, [&]<class Format>(Format) {
        std::transform(values, values + count, static_cast<uint8_t*>(codes), small_float::encode<Format>);
      });
    } else {
      cpu::narrower(problem_.type)(values, count, codes);
    }
    cpu::widener(problem_.type)(codes, count, values);
  }

  void multiply_intermediate(const MatrixView& c, int rows, int depth, bool add, float* memory) const {
    const cpu::Sums left = intermediate(memory);
    const cpu::Sums all = sums(memory);
    for (int64_t column = 0; column < problem_.o; column += block_o_) {
      const int columns = clipped(block_o_, problem_.o - column);
      pack_right(second_, c.from(0, column), depth, columns, memory + right_);
      multiply(second_, {left.data, left.ld, 1}, memory + right_, {rows, columns, depth},
               {all.data + column, all.ld}, add);
    }
  }

  void store_row(float* values, float scale, const MatrixView& d) const {
    std::for_each_n(values, problem_.o, [scale](float& value) { value *= scale; });
    cpu::Narrow* const narrow = cpu::narrower(d.type);
    const int64_t run = d.transposed ? 1 : problem_.o;
    for (int64_t column = 0; column < problem_.o; column += run)
      narrow(values + column, run, const_cast<std::byte*>(d.at(0, column)));
  }

  GemmGemmProblem problem_;
  GemmGemmLayout layout_;
  cpu::MicroKernel first_, second_;
  cpu::BlockShape block_;
  int block_o_;
  cpu::ScratchPlan plan_;
  int64_t left_, right_, intermediate_, sums_, codes_;
};

}  // namespace

const GemmGemmPlan<CpuGemmGemmConfig> CpuGemmGemmFamily::plan{
    .sources = [](const Target&, const GemmGemmProblem&, const CpuGemmGemmConfig&,
                  const GemmGemmLayout&) { return std::vector<KernelSource>(); },
    .prepare = [](Device&, const GemmGemmProblem& problem, const CpuGemmGemmConfig& config,
                  const GemmGemmLayout& layout) -> std::unique_ptr<GemmGemmLauncher> {
      return std::make_unique<CpuGemmGemm>(problem, config, layout);
    }};

}  // namespace tiletune
