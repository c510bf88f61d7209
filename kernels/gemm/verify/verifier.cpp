#include "kernels/gemm/verify/verifier.hpp"

#include <cmath>
#include <limits>
#include <numeric>

#include "kernels/gemm/verify/host_reference.hpp"

namespace tiletune {
namespace {

constexpr float kScaleSpread = 0.5F;

enum Seed : uint64_t { kSeedA, kSeedB, kSeedC, kSeedScaleA, kSeedScaleB, kSeedBias, kSeedGroups, kSeeds };

OperandShape matrix(DataType type, int64_t batches, int64_t rows, int64_t columns, bool transposed,
                    const MatrixLayout& layout) {
  return {type, batches, 1, rows, columns, transposed, layout.ld, 0, layout.batch_stride, layout.alignment};
}

OperandShape scales_shape(int64_t batches, int64_t lines, int64_t depth, const ScaleLayout& layout) {
  return {.batches = batches,
          .heads = lines,
          .rows = depth,
          .ld = layout.depth_stride,
          .head_stride = layout.line_stride,
          .batch_stride = layout.batch_stride,
          .alignment = sizeof(float)};
}

// Of the first `m` rows of each batch entry.
std::vector<verify::Slab> slabs_of(const GemmProblem& problem, int64_t m, int64_t most_bytes) {
  const int64_t most_lines =
      std::max<int64_t>(1, most_bytes / static_cast<int64_t>(sizeof(float)) / problem.out_columns());
  // A grid has fewer than 2^32 threads on AMD GPUs.
  constexpr int64_t kMostTiles = 1 << 22;
  const int64_t rows = std::min({problem.m, most_lines, kMostTiles});
  const int64_t batches = rows < problem.m ? 1 : std::min(most_lines / rows, kMostTiles);
  std::vector<verify::Slab> slabs;
  for (int64_t batch = 0; batch < problem.g; batch += batches) {
    for (int64_t row = 0; row < m; row += rows) {
      slabs.push_back({batch, std::min(batches, problem.g - batch), row, std::min(rows, m - row)});
    }
  }
  return slabs;
}

// A router sends some experts several times as many rows as others.
std::vector<int32_t> uneven_ends(const GemmProblem& problem, uint64_t seed) {
  std::vector<double> totals(problem.groups);
  for (int64_t group = 0; group < problem.groups; ++group)
    totals[group] = 0.3 + static_cast<double>(verify::random_bits(seed, group) >> 11) * 0x1p-53;
  std::partial_sum(totals.begin(), totals.end(), totals.begin());
  std::vector<int32_t> ends(totals.size());
  std::ranges::transform(totals, ends.begin(), [&](double total) {
    return static_cast<int32_t>(std::llround(total / totals.back() * static_cast<double>(problem.m)));
  });
  return ends;
}

GemmSetup completed(GemmSetup setup, const GemmProblem& problem) {
  if (problem.epilogue.residual && setup.beta == 0) setup.beta = 1;
  if (problem.scales == Scales::block && setup.scale_a == 0) setup.scale_a = 1;
  if (problem.scales == Scales::block && setup.scale_b == 0) setup.scale_b = 1;
  if (setup.group_ends.empty()) setup.group_ends = uneven_ends(problem, setup.seed * kSeeds + kSeedGroups);
  return setup;
}

verify::Uniform c_values(DataType type) { return {0, is_integer(type) ? 100.0F : 1.0F}; }

// A saturated or infinite result would hide errors. So would sums that dwarf a bias or an activation's bend.
double largest_useful_rms(const GemmProblem& problem) {
  if (problem.epilogue != Epilogue{}) return 2;
  if (problem.out_type == DataType::i8) return 80;
  return problem.out_type == DataType::f16 ? 2048 : std::numeric_limits<double>::infinity();
}

void move_data(verify::Tensor& tensor, int64_t elements) {
  if (tensor.data != nullptr)
    tensor.data = static_cast<std::byte*>(tensor.data) + elements * tensor.element_bytes;
}

}  // namespace

GemmVerifier::GemmVerifier(Workspace& workspace, const GemmProblem& problem, const GemmSetup& setup,
                           int copies)
    : Verifier(workspace, copies),
      problem_(on_arch(Problem(problem), workspace.device().info().target.arch).as<GemmProblem>()),
      setup_(completed(setup, problem)),
      layout_(setup.layout.value_or(dense_layout(problem))),
      written_rows_(problem.is_grouped()
                        ? std::clamp<int64_t>(std::ranges::max(setup_.group_ends), 0, problem.m)
                        : problem.m),
      slabs_(slabs_of(problem, written_rows_, setup.most_reference_bytes)) {
  using enum Operand::Role;
  const GemmProblem& p = problem_;
  const int64_t columns = p.out_columns();
  a_ = Operand(workspace, matrix(p.a_type, p.g, p.m, p.k, p.trans_a, layout_.a), input, copies);
  b_ = Operand(workspace, matrix(p.b_type, p.b_matrices(), p.k, p.n, p.trans_b, layout_.b), input, copies);
  d_ = Operand(workspace, matrix(p.out_type, p.g, p.m, columns, false, layout_.d), output, copies);
  if (layout_.c)
    c_ = Operand(workspace, matrix(p.out_type, p.g, p.m, columns, false, *layout_.c), input, copies);
  if (p.epilogue.bias) {
    const MatrixLayout layout{.batch_stride = layout_.bias_stride, .alignment = layout_.d.alignment};
    bias_ = Operand(workspace, matrix(p.out_type, p.b_matrices(), 1, p.n, false, layout), input);
  }
  const bool in_blocks = p.scales == Scales::block;
  const int64_t depth = in_blocks ? ceil_div(p.k, kScaleBlock) : 1;
  if (p.is_scaled() && setup_.scale_a != 0)
    scale_a_ = Operand(workspace, scales_shape(p.g, p.m, depth, scale_a_layout(p, layout_)), input);
  if (p.is_scaled() && setup_.scale_b != 0) {
    const int64_t lines = in_blocks ? ceil_div(p.n, kScaleBlock) : p.n;
    scale_b_ =
        Operand(workspace, scales_shape(p.b_matrices(), lines, depth, scale_b_layout(p, layout_)), input);
  }
  if (p.is_grouped()) group_ends_ = Operand(workspace, vector_shape(DataType::i32, p.groups), input);
  if (!slabs_.empty())
    reference_ =
        DeviceBuffer(workspace.device(), slabs_[0].batches * slabs_[0].rows * columns * sizeof(float));
  while (product_rms() > largest_useful_rms(p)) setup_.alpha /= 2;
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
  return problem_.scales == Scales::tensor ? rms : rms * (1 + kScaleSpread);
}

verify::Tolerance GemmVerifier::tolerance() const {
  const double rounding = 4 * unit_roundoff(DataType::f32);
  const double linear_rms = product_rms() + (problem_.epilogue.bias ? c_values(problem_.out_type).spread : 0);
  double noise = product_rms() * accumulation_noise(problem_.a_type, problem_.k, problem_.fast_accum) +
                 rounding * linear_rms;
  // No activation is steeper than 1.13, and each has a few roundings of its own.
  if (problem_.epilogue.activation != Activation::none)
    noise = 1.13 * noise + rounding * std::max(linear_rms, 1.0);
  // For 16-bit outputs a kernel may use a tanh that is off by 1e-5, which is multiplied by half its argument.
  if (problem_.epilogue.activation == Activation::gelu_tanh && size_of(problem_.out_type) == 2)
    noise += 2e-6 * linear_rms;
  // A gate's error is multiplied by its value, and the value's by the gate.
  if (problem_.epilogue.gated) noise *= 2 * linear_rms;
  const double added = std::abs(setup_.beta) * c_values(problem_.out_type).spread;
  return tolerance_for(problem_.out_type, noise + rounding * added);
}

void GemmVerifier::make_inputs_and_reference() {
  const uint64_t seed = setup_.seed * kSeeds;
  const float spread = problem_.scales == Scales::tensor ? 0 : kScaleSpread;
  a_.randomize(seed + kSeedA, input_values());
  b_.randomize(seed + kSeedB, input_values());
  c_.randomize(seed + kSeedC, c_values(problem_.out_type));
  bias_.randomize(seed + kSeedBias, c_values(problem_.out_type));
  scale_a_.randomize(seed + kSeedScaleA, {setup_.scale_a, setup_.scale_a * spread});
  scale_b_.randomize(seed + kSeedScaleB, {setup_.scale_b, setup_.scale_b * spread});
  if (problem_.is_grouped()) {
    workspace().device().copy(group_ends_.data(), setup_.group_ends.data(), problem_.groups * sizeof(int32_t),
                              workspace().stream());
  }
  if (slabs_.size() == 1) compute_reference(slabs_[0]);
  workspace().synchronize();
}

verify::GemmReferenceParams GemmVerifier::reference_params() const {
  const int in_blocks = problem_.scales == Scales::block ? 1 : 0;
  return {.a = {a_.tensor(), scale_a_.tensor(), 1, in_blocks},
          .b = {transposed(b_.tensor()), scale_b_.tensor(), in_blocks != 0 ? kScaleBlock : 1, in_blocks},
          .bias = bias_.tensor(),
          .c = c_.tensor(),
          .out = d_.tensor().element,
          .activation = static_cast<verify::Activation>(problem_.epilogue.activation),
          .alpha = setup_.alpha,
          .beta = setup_.beta,
          .slab = slabs_.at(0),
          .reference = reference_.data<unsigned>()};
}

std::vector<verify::GemmReferenceParams> GemmVerifier::reference_parts(
    const verify::GemmReferenceParams& whole) const {
  const int64_t columns = problem_.out_columns();
  const int64_t slab_end = whole.slab.first_row + whole.slab.rows;
  std::vector<verify::GemmReferenceParams> parts;
  int64_t row = whole.slab.first_row;
  for (int64_t group = 0; group < std::max<int64_t>(problem_.groups, 1); ++group) {
    const int64_t end =
        problem_.is_grouped() ? std::clamp<int64_t>(setup_.group_ends[group], row, slab_end) : slab_end;
    if (end == row) continue;
    verify::GemmReferenceParams part = whole;
    for (verify::Tensor* tensor : {&part.b.values, &part.b.scales, &part.bias})
      move_data(*tensor, group * tensor->batch_stride);
    part.reference += (row - whole.slab.first_row) * columns;
    part.slab.first_row = row;
    part.slab.rows = end - row;
    part.b.values.rows = columns;
    row = end;
    if (problem_.epilogue.gated) {
      verify::GemmReferenceParams& values = parts.emplace_back(part);
      move_data(values.b.values, columns * values.b.values.row_stride);
      values.b.first_line = columns;
      values.activation = verify::Activation::none;
      values.beta = 0;
      part.multiplies_stored = 1;
    }
    parts.push_back(part);
  }
  return parts;
}

void GemmVerifier::compute_reference(const verify::Slab& slab) {
  verify::GemmReferenceParams whole = reference_params();
  whole.slab = slab;
  for (const verify::GemmReferenceParams& part : reference_parts(whole)) {
    const int64_t tiles =
        ceil_div(part.slab.rows, verify::kGemmTile) * ceil_div(problem_.out_columns(), verify::kGemmTile);
    workspace().on_host() ? host_reference(part)
                          : workspace().launch_tool("gemm_reference", slab.batches * tiles, part);
  }
}

GemmOperands GemmVerifier::operands(int copy) const {
  return {.a = a_.data(copy),
          .b = b_.data(copy),
          .c = setup_.c_is_d ? d_.data(copy) : c_.data(copy),
          .d = d_.data(copy),
          .alpha = setup_.alpha,
          .beta = setup_.beta,
          .scale_a = scale_a_.data<float>(),
          .scale_b = scale_b_.data<float>(),
          .bias = bias_.data(),
          .group_ends = group_ends_.data<int32_t>()};
}

Candidate GemmVerifier::bind(std::string_view perfconfig) const {
  const std::shared_ptr<GemmLauncher> launcher = prepare(workspace().device(), problem_, perfconfig, layout_);
  return {launcher->scratch_bytes(),
          [this, launcher](int copy, const Scratch& scratch, Stream stream) {
            launcher->launch(operands(copy), scratch, stream);
          },
          {a_.memory(), b_.memory(), c_.memory(), d_.memory(), scale_a_.memory(), scale_b_.memory(),
           bias_.memory()}};
}

void GemmVerifier::poison_outputs() {
  d_.poison();
  // Rows past the last group stay poison, so a write to one counts as stray.
  verify::Tensor written = d_.tensor();
  written.rows = written_rows_;
  if (setup_.c_is_d && written_rows_ > 0)
    d_.randomize_part(written, setup_.seed * kSeeds + kSeedC, c_values(problem_.out_type));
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
