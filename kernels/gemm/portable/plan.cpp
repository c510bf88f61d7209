#include "kernels/arch/portable_source.hpp"
#include "kernels/gemm/launch.hpp"
#include "kernels/gemm/portable/family.hpp"
#include "kernels/gemm/portable/space/resources.hpp"
#include "kernels/gemm/tiled/launcher.hpp"

namespace tiletune {
namespace portable {
namespace {

int b_vector(const GemmProblem& problem, const MatrixLayout& layout) {
  const int widest = vector_of(problem.b_type, layout, problem.trans_b ? problem.k : problem.out_columns(),
                               problem.b_matrices());
  constexpr int kNarrowestStripe = 8;
  return problem.epilogue.gated && !problem.trans_b ? std::min(widest, kNarrowestStripe) : widest;
}

KernelSource source_of(const Target& target, const GemmProblem& problem, const PortableGemmConfig& config,
                       const GemmLayout& layout) {
  const GemmResources needs = gemm_resources(target, problem, config);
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
                  {"promotes", !problem.fast_accum && problem.scales != Scales::block},
                  {"scale_run", scale_run(problem, needs.instruction)},
                  {"a_vector",
                   vector_of(problem.a_type, layout.a, problem.trans_a ? problem.m : problem.k, problem.g)},
                  {"b_vector", b_vector(problem, layout.b)},
                  {"d_vector", output_vector(problem, layout, needs.instruction.run())},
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
  return compose_source("portable_gemm", GemmForm(problem, layout).constants() + constants,
                        {"kernels/gemm/portable/gemm.hip"});
}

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
      const Target& target = device.info().target;
      return std::make_unique<TiledGemm>(
          device, problem, layout,
          tiling_of(config, portable::gemm_resources(target, problem, config).shared_bytes),
          portable::source_of(target, problem, config, layout));
    },
    .shared_bytes =
        [](const Target& target, const GemmProblem& problem, const PortableGemmConfig& config,
           const GemmLayout&) { return portable::gemm_resources(target, problem, config).shared_bytes; }};

}  // namespace tiletune
