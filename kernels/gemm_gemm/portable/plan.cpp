#include <limits>

#include "base/error.hpp"
#include "kernels/arch/portable_source.hpp"
#include "kernels/gemm/tiled/launcher.hpp"
#include "kernels/gemm_gemm/portable/params.h"
#include "kernels/gemm_gemm/portable/space/resources.hpp"

namespace tiletune {
namespace portable {
namespace {

KernelSource source_of(const Target& target, const GemmGemmProblem& problem,
                       const PortableGemmGemmConfig& config, const GemmGemmLayout& layout) {
  const PairResources needs = pair_resources(target, problem, config);
  const std::string constants = prelude(
      target, 0,
      {
          {"type", problem.type},
          {"out_type", problem.out_type()},
          {"trans_a", problem.trans_a},
          {"trans_b", problem.trans_b},
          {"trans_c", problem.trans_c},
          {"trans_out", problem.trans_out},
          {"a_vector", vector_of(problem.type, layout.a, problem.trans_a ? problem.m : problem.k, problem.g)},
          {"b_vector", vector_of(problem.type, layout.b, problem.trans_b ? problem.k : problem.n, problem.g)},
          {"c_vector", vector_of(problem.type, layout.c, problem.trans_c ? problem.n : problem.o, problem.g)},
          {"d_vector", vector_of(problem.out_type(), layout.d, problem.trans_out ? 1 : problem.o, problem.g)},
          {"block_m", config.block_m},
          {"block_n", config.block_n},
          {"block_o", config.block_o},
          {"block_k", config.block_k},
          {"step_n", config.step_n},
          {"waves_m", config.waves_m},
          {"waves_n", config.waves_n},
          {"first_size", needs.first.instruction.size},
          {"first_depth", needs.first.instruction.depth},
          {"first_pack", needs.first.pack},
          {"first_type", needs.first.instruction.left},
          {"second_size", needs.second.instruction.size},
          {"second_depth", needs.second.instruction.depth},
          {"second_pack", needs.second.pack},
          {"second_type", needs.second.instruction.left},
          {"stages", config.stages},
          {"shared_bytes", needs.shared_bytes},
      });
  return compose_source("portable_gemm_gemm", constants, {"kernels/gemm_gemm/portable/gemm_gemm.hip"});
}

class PortableGemmGemm final : public GemmGemmLauncher {
 public:
  PortableGemmGemm(Device& device, const GemmGemmProblem& problem, const PortableGemmGemmConfig& config,
                   const GemmGemmLayout& layout)
      : device_(device), batches_(problem.g) {
    const Target& target = device.info().target;
    const PairResources needs = pair_resources(target, problem, config);
    const PairGrid grid = pair_grid(problem, config);
    if (grid.tiles > std::numeric_limits<int32_t>::max())
      throw InputError("the output is larger than any GPU's memory");
    const auto strides = [](DataType type, const MatrixLayout& matrix) {
      return tt::GemmMatrix{nullptr, matrix.ld * size_of(type), matrix.batch_stride * size_of(type)};
    };
    params_ = {.a = strides(problem.type, layout.a),
               .b = strides(problem.type, layout.b),
               .c = strides(problem.type, layout.c),
               .d = strides(problem.out_type(), layout.d),
               .m = static_cast<int>(problem.m),
               .k = static_cast<int>(problem.k),
               .n = static_cast<int>(problem.n),
               .o = static_cast<int>(problem.o),
               .parts = static_cast<int>(grid.parts),
               .part_columns = static_cast<int>(grid.part_columns),
               .tiles_m = static_cast<unsigned>(grid.tiles_m),
               .tiles = static_cast<unsigned>(grid.tiles)};
    shape_ = launch_shape(target, needs.threads, needs.shared_bytes, grid.parts);
    if (grid.parts > 1)
      scratch_bytes_ = sizeof(float) * batches_ * grid.tiles * grid.parts * config.block_m * config.block_o;
    function_ = device.kernel(source_of(target, problem, config, layout)).function;
  }

  size_t scratch_bytes() const override { return scratch_bytes_; }

  void launch(const GemmGemmOperands& operands, const Scratch& scratch, Stream stream) const override {
    tt::PortableGemmGemmParams params = params_;
    params.a.data = static_cast<const unsigned char*>(operands.a);
    params.b.data = static_cast<const unsigned char*>(operands.b);
    params.c.data = static_cast<const unsigned char*>(operands.c);
    params.d.data = static_cast<const unsigned char*>(operands.d);
    params.partial_sums = static_cast<float*>(scratch.data);
    params.counters = scratch.counters;
    params.intermediate_scale = operands.intermediate_scale;
    params.output_scale = operands.output_scale;
    for_each_piece(shape_, params.tiles, batches_,
                   [&](const LaunchShape& shape, unsigned tile, unsigned batch) {
                     params.first_tile = tile;
                     params.first_batch = batch;
                     device_.launch(function_, shape, params, stream);
                   });
  }

 private:
  Device& device_;
  int64_t batches_;
  size_t scratch_bytes_ = 0;
  tt::PortableGemmGemmParams params_{};
  LaunchShape shape_;
  Function function_ = nullptr;
};

}  // namespace
}  // namespace portable

const GemmGemmPlan<PortableGemmGemmConfig> PortableGemmGemmFamily::plan{
    .sources =
        [](const Target& target, const GemmGemmProblem& problem, const Config& config,
           const GemmGemmLayout& layout) {
          return std::vector{portable::source_of(target, problem, config, layout)};
        },
    .prepare = [](Device& device, const GemmGemmProblem& problem, const Config& config,
                  const GemmGemmLayout& layout) -> std::unique_ptr<GemmGemmLauncher> {
      return std::make_unique<portable::PortableGemmGemm>(device, problem, config, layout);
    },
    .shared_bytes =
        [](const Target& target, const GemmGemmProblem& problem, const Config& config,
           const GemmGemmLayout&) { return portable::pair_resources(target, problem, config).shared_bytes; }};

}  // namespace tiletune
