#include "kernels/gemm/verify/verifier.hpp"

#include <cmath>
#include <limits>

#include "kernels/gemm/verify/host_reference.hpp"

namespace tiletune {
namespace {

constexpr float kRowScaleSpread = 0.5F;

enum Seed : uint64_t { kSeedA, kSeedB, kSeedC, kSeedScaleA, kSeedScaleB, kSeeds };

OperandShape matrix(DataType type, int64_t batches, int64_t rows, int64_t columns, bool transposed,
                    const MatrixLayout& layout) {
  return {type, batches, 1, rows, columns, transposed, layout.ld, 0, layout.batch_stride, layout.alignment};
}

std::vector<verify::Slab> slabs_of(const GemmProblem& problem, int64_t most_bytes) {
  const int64_t most_lines =
      std::max<int64_t>(1, most_bytes / static_cast<int64_t>(sizeof(float)) / problem.n);
  // A grid has fewer than 2^32 threads on AMD GPUs.
  constexpr int64_t kMostTiles = 1 << 22;
  const int64_t rows = std::min({problem.m, most_lines, kMostTiles});
  const int64_t batches = rows < problem.m ? 1 : std::min(most_lines / rows, kMostTiles);
  std::vector<verify::Slab> slabs;
  for (int64_t batch = 0; batch < problem.g; batch += batches) {
    for (int64_t row = 0; row < problem.m; row += rows) {
      slabs.push_back({batch, std::min(batches, problem.g - batch), row, std::min(rows, problem.m - row)});
    }
  }
  return slabs;
}

verify::Uniform c_values(DataType type) { return {0, is_integer(type) ? 100.0F : 1.0F}; }

// A saturated or infinite result would hide errors.
double largest_useful_rms(DataType out_type) {
  if (out_type == DataType::i8) return 80;
  return out_type == DataType::f16 ? 2048 : std::numeric_limits<double>::infinity();
}

}  // namespace

GemmVerifier::GemmVerifier(Workspace& workspace, const GemmProblem& problem, const GemmSetup& setup,
                           int copies)
    : Verifier(workspace, copies),
      problem_(on_arch(Problem(problem), workspace.device().info().target.arch).as<GemmProblem>()),
      setup_(setup),
      layout_(setup.layout.value_or(dense_layout(problem))),
      slabs_(slabs_of(problem, setup.most_reference_bytes)) {
  using enum Operand::Role;
  const GemmProblem& p = problem_;
  a_ = Operand(workspace, matrix(p.a_type, p.g, p.m, p.k, p.trans_a, layout_.a), input, copies);
  b_ = Operand(workspace, matrix(p.b_type, p.g, p.k, p.n, p.trans_b, layout_.b), input, copies);
  d_ = Operand(workspace, matrix(p.out_type, p.g, p.m, p.n, false, layout_.d), output, copies);
  if (layout_.c) c_ = Operand(workspace, matrix(p.out_type, p.g, p.m, p.n, false, *layout_.c), input);
  const auto scales = [&](float size, int64_t rows) {
    if (!is_fp8(p.a_type) || size == 0) return Operand();
    return Operand(workspace, vector_shape(DataType::f32, p.scales == Scales::row ? p.g * rows : 1), input);
  };
  scale_a_ = scales(setup.scale_a, p.m);
  scale_b_ = scales(setup.scale_b, p.n);
  reference_ = DeviceBuffer(workspace.device(), slabs_[0].batches * slabs_[0].rows * p.n * sizeof(float));
  while (product_rms() > largest_useful_rms(p.out_type)) setup_.alpha /= 2;
  make_inputs_and_reference();
}

verify::Uniform GemmVerifier::input_values() const {
  return setup_.all_ones ? verify::Uniform{1, 0} : tiletune::input_values(problem_.a_type);
}

// The expected RMS of alpha * scales * A B. It is not measured, since cancellation can skew a small output.
double GemmVerifier::product_rms() const {
  const double spread = input_values().spread;
  const auto k = static_cast<double>(problem_.k);
  double rms = std::abs(setup_.alpha) * (setup_.all_ones ? k : std::sqrt(k) * spread * spread / 3);
  if (scale_a_.data() != nullptr) rms *= setup_.scale_a;
  if (scale_b_.data() != nullptr) rms *= setup_.scale_b;
  return problem_.scales == Scales::row ? rms * (1 + kRowScaleSpread) : rms;
}

verify::Tolerance GemmVerifier::tolerance() const {
  const double added = std::abs(setup_.beta) * c_values(problem_.out_type).spread;
  const double epilogue = 4 * unit_roundoff(DataType::f32) * (product_rms() + added);
  const double sum = product_rms() * accumulation_noise(problem_.a_type, problem_.k, problem_.fast_accum);
  return tolerance_for(problem_.out_type, sum + epilogue);
}

void GemmVerifier::make_inputs_and_reference() {
  const uint64_t seed = setup_.seed * kSeeds;
  const float spread = problem_.scales == Scales::row ? kRowScaleSpread : 0;
  a_.randomize(seed + kSeedA, input_values());
  b_.randomize(seed + kSeedB, input_values());
  c_.randomize(seed + kSeedC, c_values(problem_.out_type));
  scale_a_.randomize(seed + kSeedScaleA, {setup_.scale_a, setup_.scale_a * spread});
  scale_b_.randomize(seed + kSeedScaleB, {setup_.scale_b, setup_.scale_b * spread});
  if (slabs_.size() == 1) compute_reference(slabs_[0]);
  workspace().synchronize();
}

verify::GemmReferenceParams GemmVerifier::reference_params() const {
  return {.a = a_.tensor(),
          .b = transposed(b_.tensor()),
          .c = c_.tensor(),
          .out = d_.tensor().element,
          .row_scales = problem_.scales == Scales::row ? 1 : 0,
          .scale_a = scale_a_.data<float>(),
          .scale_b = scale_b_.data<float>(),
          .alpha = setup_.alpha,
          .beta = setup_.beta,
          .slab = slabs_[0],
          .reference = reference_.data<unsigned>()};
}

void GemmVerifier::compute_reference(const verify::Slab& slab) {
  verify::GemmReferenceParams params = reference_params();
  params.slab = slab;
  if (workspace().on_host()) return host_reference(params);
  const int64_t tiles = ceil_div(slab.rows, verify::kGemmTile) * ceil_div(problem_.n, verify::kGemmTile);
  workspace().launch_tool("gemm_reference", slab.batches * tiles, params);
}

GemmOperands GemmVerifier::operands(int copy) const {
  return {.a = a_.data(copy),
          .b = b_.data(copy),
          .c = setup_.c_is_d ? d_.data(copy) : c_.data(),
          .d = d_.data(copy),
          .alpha = setup_.alpha,
          .beta = setup_.beta,
          .scale_a = scale_a_.data<float>(),
          .scale_b = scale_b_.data<float>()};
}

Candidate GemmVerifier::bind(std::string_view perfconfig) const {
  const std::shared_ptr<GemmLauncher> launcher = prepare(workspace().device(), problem_, perfconfig, layout_);
  return {launcher->scratch_bytes(),
          [this, launcher](int copy, const Scratch& scratch, Stream stream) {
            launcher->launch(operands(copy), scratch, stream);
          },
          {a_.memory(), b_.memory(), c_.memory(), d_.memory(), scale_a_.memory(), scale_b_.memory()}};
}

void GemmVerifier::poison_outputs() {
  if (setup_.c_is_d) return d_.randomize(setup_.seed * kSeeds + kSeedC, c_values(problem_.out_type));
  d_.poison();
}

Verdict GemmVerifier::compare_outputs() {
  verify::Findings findings{};
  for (const verify::Slab& slab : slabs_) {
    if (slabs_.size() > 1) compute_reference(slab);
    merge(findings, workspace().compare({.output = d_.tensor(),
                                         .first_line = slab.first_batch * problem_.m + slab.first_row,
                                         .lines = slab.batches * slab.rows,
                                         .reference = reference_.data<unsigned>(),
                                         .tolerance = tolerance()}));
  }
  return verdict_of(findings, d_.tensor(), "D");
}

}  // namespace tiletune
