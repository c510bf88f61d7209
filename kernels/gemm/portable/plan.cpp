#include <algorithm>
#include <cmath>
#include <limits>

#include "base/error.hpp"
#include "kernels/arch/portable_source.hpp"
#include "kernels/gemm/launch.hpp"
#include "kernels/gemm/portable/family.hpp"
#include "kernels/gemm/portable/params.h"
#include "kernels/gemm/portable/space/resources.hpp"

namespace tiletune {
namespace portable {
namespace {

int vector_of(DataType type, const MatrixLayout& layout, int64_t line_length, int64_t batches) {
  return widest_vector(type, layout.alignment,
                       {line_length, layout.ld, batches > 1 ? layout.batch_stride : 0});
}

KernelSource source_of(const Target& target, const GemmProblem& problem, const PortableGemmConfig& config,
                       const GemmLayout& layout) {
  const GemmResources needs = gemm_resources(target, problem, config);
  const int d_vector =
      std::min({vector_of(problem.out_type, layout.d, problem.n, problem.g),
                vector_of(problem.out_type, layout.c.value_or(layout.d), problem.n, problem.g),
                needs.instruction.run()});
  const std::string constants =
      prelude(target, config.waves_per_eu,
              {
                  {"a_type", problem.a_type},
                  {"b_type", problem.b_type},
                  {"out_type", problem.out_type},
                  {"a_operand_type", needs.instruction.left},
                  {"b_operand_type", needs.instruction.right},
                  {"trans_a", problem.trans_a},
                  {"trans_b", problem.trans_b},
                  {"fast_accum", problem.fast_accum},
                  {"row_scales", problem.scales == Scales::row},
                  {"reads_c", layout.c.has_value()},
                  {"a_vector",
                   vector_of(problem.a_type, layout.a, problem.trans_a ? problem.m : problem.k, problem.g)},
                  {"b_vector",
                   vector_of(problem.b_type, layout.b, problem.trans_b ? problem.k : problem.n, problem.g)},
                  {"d_vector", d_vector},
                  {"block_m", config.block_m},
                  {"block_n", config.block_n},
                  {"block_k", config.block_k},
                  {"waves_m", config.waves_m},
                  {"waves_n", config.waves_n},
                  {"instruction_size", needs.instruction.size},
                  {"instruction_depth", needs.instruction.depth},
                  {"kpack", config.kpack},
                  {"stages", config.stages},
                  {"lds_layout", config.lds_layout},
                  {"shared_bytes", needs.shared_bytes},
              });
  return compose_source("portable_gemm", constants, {"kernels/gemm/portable/gemm.hip"});
}

tt::GemmMatrix strides_of(DataType type, const MatrixLayout& layout) {
  return {.line_bytes = layout.ld * size_of(type), .batch_bytes = layout.batch_stride * size_of(type)};
}

unsigned modulo_word(float whole) {
  return std::isfinite(whole) ? static_cast<unsigned>(static_cast<int64_t>(std::fmod(whole, 0x1p32F))) : 0;
}

class PortableGemm final : public GemmLauncher {
 public:
  PortableGemm(Device& device, const GemmProblem& problem, const PortableGemmConfig& config,
               const GemmLayout& layout)
      : device_(device),
        tiles_(ceil_div(problem.m, config.block_m) * ceil_div(problem.n, config.block_n)),
        batches_(problem.g),
        whole_factors_(problem.out_type == DataType::i32) {
    if (tiles_ > std::numeric_limits<int32_t>::max())
      throw InputError("the output is larger than any GPU's memory");
    const Target& target = device.info().target;
    const GemmResources needs = gemm_resources(target, problem, config);
    const int64_t part_depth = round_up(ceil_div(problem.k, config.split_k), config.block_k);
    const int64_t parts = ceil_div(problem.k, part_depth);
    const int64_t tiles_m = ceil_div(problem.m, config.block_m);
    params_ = {.a = strides_of(problem.a_type, layout.a),
               .b = strides_of(problem.b_type, layout.b),
               .c = strides_of(problem.out_type, layout.c.value_or(MatrixLayout{})),
               .d = strides_of(problem.out_type, layout.d),
               .m = static_cast<int>(problem.m),
               .n = static_cast<int>(problem.n),
               .k = static_cast<int>(problem.k),
               .parts = static_cast<int>(parts),
               .part_depth = static_cast<int>(part_depth),
               .tiles_m = static_cast<unsigned>(tiles_m),
               .tiles_n = static_cast<unsigned>(tiles_ / tiles_m),
               .group_m = static_cast<unsigned>(std::min<int64_t>(config.group_m, tiles_m)),
               .chiplets = static_cast<unsigned>(config.xcd_order != 0 ? target.chiplets : 1)};
    shape_ = launch_shape(target, needs.threads, needs.shared_bytes, parts);
    if (parts > 1)
      scratch_bytes_ = sizeof(float) * batches_ * tiles_ * parts * config.block_m * config.block_n;
    function_ = device.kernel(source_of(target, problem, config, layout)).function;
  }

  size_t scratch_bytes() const override { return scratch_bytes_; }

  void launch(const GemmOperands& operands, const Scratch& scratch, Stream stream) const override {
    tt::PortableGemmParams params = params_;
    params.a.data = static_cast<const unsigned char*>(operands.a);
    params.b.data = static_cast<const unsigned char*>(operands.b);
    params.c.data = static_cast<const unsigned char*>(operands.c);
    params.d.data = static_cast<const unsigned char*>(operands.d);
    params.scale_a = operands.scale_a;
    params.scale_b = operands.scale_b;
    params.partial_sums = static_cast<unsigned char*>(scratch.data);
    params.counters = scratch.counters;
    params.alpha = operands.alpha;
    params.beta = operands.beta;
    if (whole_factors_) {
      params.whole_alpha = modulo_word(operands.alpha);
      params.whole_beta = modulo_word(operands.beta);
    }
    for_each_piece(shape_, tiles_, batches_, [&](const LaunchShape& shape, unsigned tile, unsigned batch) {
      params.first_tile = tile;
      params.first_batch = batch;
      device_.launch(function_, shape, params, stream);
    });
  }

 private:
  Device& device_;
  int64_t tiles_;
  int64_t batches_;
  bool whole_factors_;
  size_t scratch_bytes_ = 0;
  tt::PortableGemmParams params_{};
  LaunchShape shape_;
  Function function_ = nullptr;
};

}  // namespace
}  // namespace portable

const GemmPlan<PortableGemmConfig> PortableGemmFamily::plan{
    .sources =
        [](const Target& target, const GemmProblem& problem, const PortableGemmConfig& config,
           const GemmLayout& layout) {
          return std::vector{portable::source_of(target, problem, config, layout)};
        },
    .prepare = [](Device& device, const GemmProblem& problem, const PortableGemmConfig& config,
                  const GemmLayout& layout) -> std::unique_ptr<GemmLauncher> {
      return std::make_unique<portable::PortableGemm>(device, problem, config, layout);
    },
    .shared_bytes =
        [](const Target& target, const GemmProblem& problem, const PortableGemmConfig& config,
           const GemmLayout&) { return portable::gemm_resources(target, problem, config).shared_bytes; }};

}  // namespace tiletune
