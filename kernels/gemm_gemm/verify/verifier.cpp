#include "kernels/gemm_gemm/verify/verifier.hpp"

#include <cmath>

#include "kernels/gemm/verify/host_reference.hpp"
#include "kernels/gemm_gemm/verify/rounding.h"

namespace tiletune {
namespace {

enum Seed : uint64_t { kSeedA, kSeedB, kSeedC, kSeeds };

// Of inputs that are uniform from -1 to 1.
constexpr double kInputSquare = 1.0 / 3;

verify::Tensor starting_at(verify::Tensor tensor, int64_t batch, int64_t row) {
  tensor.data =
      static_cast<std::byte*>(tensor.data) + offset_of(tensor, batch, 0, row, 0) * tensor.element_bytes;
  return tensor;
}

// In f64, and stored as dense lines of f32.
void multiply_exactly(Workspace& workspace, const verify::Tensor& left, const verify::Tensor& right,
                      double scale, void* product) {
  const verify::GemmReferenceParams params{.a = {.values = left},
                                           .b = {.values = transposed(right)},
                                           .out = verify::Element::f32,
                                           .alpha = scale,
                                           .slab = {.batches = left.batches, .rows = left.rows},
                                           .reference = static_cast<unsigned*>(product)};
  const int64_t tiles = ceil_div(left.rows, verify::kGemmTile) * ceil_div(right.columns, verify::kGemmTile);
  workspace.on_host() ? host_reference(params)
                      : workspace.launch_tool("gemm_reference", left.batches * tiles, params);
}

void round_intermediate(Workspace& workspace, const verify::RoundingParams& params) {
  if (!workspace.on_host())
    return workspace.launch_tool("gemm_gemm_rounding", ceil_div(params.lines, verify::kThreads), params);
  for (int64_t line = 0; line < params.lines; ++line)
    params.line_noise[line] = static_cast<float>(std::sqrt(round_line(params, line)));
}

}  // namespace

GemmGemmVerifier::GemmGemmVerifier(Workspace& workspace, const GemmGemmProblem& problem,
                                   const GemmGemmSetup& setup, int copies)
    : Verifier(workspace, copies),
      problem_(on_arch(Problem(problem), workspace.device().info().target.arch).as<GemmGemmProblem>()),
      setup_(setup),
      layout_(setup.layout.value_or(dense_layout(problem))),
      reference_(workspace.device(), problem.g * problem.m * problem.o * sizeof(float)),
      line_noise_(workspace.device(), problem.g * problem.m * sizeof(float)) {
  using enum Operand::Role;
  const GemmGemmProblem& p = problem_;
  const auto matrix = [&](Operand::Role role, int64_t rows, int64_t columns, bool is_transposed,
                          const MatrixLayout& at) {
    return Operand(workspace,
                   {role == input ? p.type : p.out_type(), p.g, 1, rows, columns, is_transposed, at.ld, 0,
                    at.batch_stride, at.alignment},
                   role, copies);
  };
  a_ = matrix(input, p.m, p.k, p.trans_a, layout_.a);
  b_ = matrix(input, p.k, p.n, p.trans_b, layout_.b);
  c_ = matrix(input, p.n, p.o, p.trans_c, layout_.c);
  d_ = matrix(output, p.m, p.o, p.trans_out, layout_.d);
  make_inputs_and_reference();
}

void GemmGemmVerifier::make_inputs_and_reference() {
  const GemmGemmProblem& p = problem_;
  a_.randomize(setup_.seed * kSeeds + kSeedA, input_values(p.type));
  b_.randomize(setup_.seed * kSeeds + kSeedB, input_values(p.type));
  c_.randomize(setup_.seed * kSeeds + kSeedC, input_values(p.type));

  // A grid has fewer than 2^32 threads on AMD GPUs.
  constexpr int64_t kMostTiles = 1 << 22;
  const int64_t most_lines = std::max<int64_t>(
      1, std::min(setup_.most_intermediate_bytes / static_cast<int64_t>(sizeof(float)) / p.n,
                  kMostTiles / ceil_div(std::max(p.n, p.o), verify::kGemmTile)));
  const int64_t rows = std::min(p.m, most_lines);
  const int64_t batches = std::min(p.g, most_lines / rows);
  const DeviceBuffer intermediate(workspace().device(), batches * rows * p.n * sizeof(float));
  for (int64_t batch = 0; batch < p.g; batch += batches) {
    for (int64_t row = 0; row < p.m; row += rows) {
      verify::Tensor a = starting_at(a_.tensor(), batch, row);
      a.batches = std::min(batches, p.g - batch);
      a.rows = std::min(rows, p.m - row);
      compute_reference(a, batch, row, intermediate.data<float>());
    }
  }
  workspace().synchronize();
}

void GemmGemmVerifier::compute_reference(const verify::Tensor& a, int64_t batch, int64_t row,
                                         float* intermediate) {
  const GemmGemmProblem& p = problem_;
  const GemmGemmOperands scales = operands(0);
  const int64_t first_line = batch * p.m + row;
  multiply_exactly(workspace(), a, starting_at(b_.tensor(), batch, 0), scales.intermediate_scale,
                   intermediate);
  round_intermediate(workspace(), {.intermediate = intermediate,
                                   .lines = a.batches * a.rows,
                                   .columns = p.n,
                                   .type = element_of(p.type),
                                   .rms = setup_.intermediate_rms,
                                   .first_noise = accumulation_noise(p.type, p.k, false),
                                   .second_noise = accumulation_noise(p.type, p.n, false),
                                   .line_noise = line_noise_.data<float>() + first_line});
  const verify::Tensor left{.data = intermediate,
                            .element = verify::Element::f32,
                            .element_bytes = sizeof(float),
                            .batches = a.batches,
                            .heads = 1,
                            .rows = a.rows,
                            .columns = p.n,
                            .batch_stride = a.rows * p.n,
                            .row_stride = p.n,
                            .column_stride = 1};
  multiply_exactly(workspace(), left, starting_at(c_.tensor(), batch, 0), scales.output_scale,
                   reference_.data<float>() + first_line * p.o);
}

// The scales keep both products well inside their types' ranges, whatever the sizes.
GemmGemmOperands GemmGemmVerifier::operands(int copy) const {
  constexpr double kOutputRms = 3;
  const double first_rms = std::sqrt(problem_.k) * kInputSquare;
  const double second_rms = std::sqrt(problem_.n * kInputSquare) * setup_.intermediate_rms;
  return {.a = a_.data(copy),
          .b = b_.data(copy),
          .c = c_.data(copy),
          .d = d_.data(copy),
          .intermediate_scale = static_cast<float>(setup_.intermediate_rms / first_rms),
          .output_scale = static_cast<float>(kOutputRms / second_rms)};
}

Candidate GemmGemmVerifier::bind(std::string_view perfconfig) const {
  const std::shared_ptr<GemmGemmLauncher> launcher =
      GemmGemmDispatch::prepare(workspace().device(), problem_, perfconfig, layout_);
  return {launcher->scratch_bytes(),
          [this, launcher](int copy, const Scratch& scratch, Stream stream) {
            launcher->launch(operands(copy), scratch, stream);
          },
          {a_.memory(), b_.memory(), c_.memory(), d_.memory()}};
}

Verdict GemmGemmVerifier::compare_outputs() {
  const double noise = operands(0).output_scale * std::sqrt(kInputSquare);
  const verify::Findings findings =
      workspace().compare({.output = d_.tensor(),
                           .lines = problem_.g * problem_.m,
                           .reference = reference_.data<unsigned>(),
                           .line_noise = line_noise_.data<float>(),
                           .tolerance = tolerance_for(problem_.out_type(), noise)});
  return verdict_of(findings, d_.tensor(), "D");
}

}  // namespace tiletune
