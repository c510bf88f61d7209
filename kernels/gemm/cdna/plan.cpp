#include <fmt/format.h>

#include "kernels/arch/portable_source.hpp"
#include "kernels/gemm/cdna/space/space.hpp"
#include "kernels/gemm/repack/repack.hpp"
#include "kernels/gemm/tiled/launcher.hpp"

namespace tiletune {
namespace cdna_gemm {
namespace {

// The main kernel loads 16 aligned bytes at a time. An operand that it cannot read so is first copied.
struct Route {
  Route(const GemmProblem& problem, const GemmLayout& stored) : layout(stored) {
    a = route(StoredOperand::a_of(problem, stored), problem, kLongestLine, layout.a);
    b = route(StoredOperand::b_of(problem, stored), problem, longest_b_stride(problem), layout.b);
  }

  GemmLayout layout;  // As the main kernel finds it.
  size_t scratch_bytes = 0;
  std::optional<Repack> a;
  std::optional<Repack> b;

 private:
  std::optional<Repack> route(const StoredOperand& operand, const GemmProblem& problem,
                              int64_t longest_stride, MatrixLayout& read) {
    const int vector = vector_of(operand.type, operand.layout,
                                 operand.k_contiguous ? problem.k : operand.extent, operand.matrices);
    if (vector * size_of(operand.type) == 16 && operand.layout.ld <= longest_stride &&
        !operand.needs_transposing())
      return std::nullopt;
    const Repack repack(operand, problem, scratch_bytes);
    read = repack.layout();
    return repack;
  }
};

KernelSource main_source(const Target& target, const GemmProblem& problem, const CdnaGemmConfig& config,
                         const GemmLayout& layout) {
  const Tile tile(target, problem, config);
  const auto is_along_depth = [](const StoredOperand& operand) {
    return operand.k_contiguous || operand.needs_transposing();
  };
  const std::string constants =
      portable::prelude(target, kWavesPerSimd,
                        {
                            {"a_type", problem.a_type},
                            {"b_type", problem.b_type},
                            {"out_type", problem.out_type},
                            {"a_along_depth", is_along_depth(StoredOperand::a_of(problem, layout))},
                            {"b_along_depth", is_along_depth(StoredOperand::b_of(problem, layout))},
                            {"d_vector", output_vector(problem, layout, 4)},
                            {"block_m", config.block_m},
                            {"block_n", config.block_n},
                            {"block_k", config.block_k},
                            {"waves_m", config.waves_m},
                            {"waves_n", config.waves_n},
                            {"stages", config.stages},
                            {"shared_stages", tile.shared_stages},
                            {"shared_bytes", tile.shared_bytes},
                        });
  return compose_source("cdna_gemm",
                        fmt::format("#define TT_TEAMS {}\n{}{}", config.teams,
                                    GemmForm(problem, layout).constants(), constants),
                        {"kernels/gemm/cdna/gemm.hip"});
}

// Scratch memory holds the copies, and then the partial sums.
class CdnaGemm final : public GemmLauncher {
 public:
  CdnaGemm(Device& device, const GemmProblem& problem, const CdnaGemmConfig& config, const GemmLayout& layout)
      : device_(device),
        route_(problem, layout),
        main_(device, problem, route_.layout,
              tiling_of(config, Tile(device.info().target, problem, config).shared_bytes),
              main_source(device.info().target, problem, config, layout)),
        repack_a_(route_.a ? device.kernel(route_.a->source()).function : nullptr),
        repack_b_(route_.b ? device.kernel(route_.b->source()).function : nullptr) {}

  size_t scratch_bytes() const override { return route_.scratch_bytes + main_.scratch_bytes(); }

  void launch(const GemmOperands& stored, const Scratch& scratch, Stream stream) const override {
    GemmOperands operands = stored;
    if (route_.a) operands.a = route_.a->launch(device_, repack_a_, stored.a, scratch, stream);
    if (route_.b) operands.b = route_.b->launch(device_, repack_b_, stored.b, scratch, stream);
    main_.launch(operands,
                 {static_cast<unsigned char*>(scratch.data) + route_.scratch_bytes, scratch.counters},
                 stream);
  }

 private:
  Device& device_;
  Route route_;
  TiledGemm main_;
  Function repack_a_;
  Function repack_b_;
};

std::vector<KernelSource> sources(const Target& target, const GemmProblem& problem,
                                  const CdnaGemmConfig& config, const GemmLayout& layout) {
  const Route route(problem, layout);
  std::vector<KernelSource> all{main_source(target, problem, config, layout)};
  if (route.a) all.push_back(route.a->source());
  if (route.b) all.push_back(route.b->source());
  return all;
}

}  // namespace
}  // namespace cdna_gemm

const GemmPlan<CdnaGemmConfig> CdnaGemmFamily::plan{
    .sources = cdna_gemm::sources,
    .prepare = [](Device& device, const GemmProblem& problem, const CdnaGemmConfig& config,
                  const GemmLayout& layout) -> std::unique_ptr<GemmLauncher> {
      return std::make_unique<cdna_gemm::CdnaGemm>(device, problem, config, layout);
    },
    .shared_bytes = [](const Target& target, const GemmProblem& problem, const CdnaGemmConfig& config,
                       const GemmLayout&) { return cdna_gemm::Tile(target, problem, config).shared_bytes; }};

}  // namespace tiletune
