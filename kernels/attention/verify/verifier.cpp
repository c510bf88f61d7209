#include "kernels/attention/verify/verifier.hpp"

#include <cmath>
#include <limits>

#include "kernels/attention/verify/host_reference.hpp"

namespace tiletune {
namespace {

// The scores' standard deviation. At this size a few keys dominate each row, which exposes a wrong mask or
// order.
constexpr double kScoreDeviation = 2.5;
constexpr double kFlatScoreDeviation = 0.25;
constexpr verify::Uniform kFlatValues{1, 0.5F};
constexpr float kQScale = 0.7F;
constexpr float kKScale = 1.9F;
constexpr float kVScale = 1.3F;
constexpr verify::Uniform kScoreScales{1, 0.5F};
constexpr verify::Uniform kBiases{0, 2};

enum Seed : uint64_t { kSeedQ, kSeedK, kSeedV, kSeedScoreScale, kSeedBias, kSeedRows, kSeeds };

template <class T>
DeviceBuffer upload(Workspace& workspace, const std::vector<T>& values) {
  DeviceBuffer buffer(workspace.device(), values.size() * sizeof(T));
  if (values.empty()) return buffer;
  workspace.device().copy(buffer.data(), values.data(), buffer.size(), workspace.stream());
  workspace.synchronize();
  return buffer;
}

int64_t affordable_rows(const Target& target, const AttentionProblem& p, double most_flops) {
  if (most_flops == 0) most_flops = target.vendor == Vendor::cpu ? 2e9 : 1.2e10 * target.cus;
  constexpr double kMostBytes = 2e9;
  constexpr double kFewestRows = 4;
  const double heads = static_cast<double>(p.g) * static_cast<double>(p.heads_q);
  const int64_t width = p.dim_qk * ceil_div(p.dim_v, verify::kAttentionColumns) + p.dim_v;
  const double rows = std::min(most_flops / (2.0 * p.seq_k * width), kMostBytes / (4.0 * p.dim_v)) / heads;
  return static_cast<int64_t>(std::min<double>(std::max(rows, kFewestRows), p.seq_q));
}

}  // namespace

AttentionVerifier::AttentionVerifier(Workspace& workspace, const AttentionProblem& problem,
                                     AttentionSetup setup, int copies)
    : Verifier(workspace, copies),
      problem_(on_arch(Problem(problem), workspace.device().info().target.arch).as<AttentionProblem>()),
      setup_(std::move(setup)),
      layout_(setup_.layout.value_or(dense_layout(problem))),
      rows_per_head_(
          affordable_rows(workspace.device().info().target, problem, setup_.most_reference_flops)) {
  allocate_operands();
  key_lengths_ = upload(workspace, setup_.key_lengths);
  if (has_input_scales()) input_scales_ = upload(workspace, std::vector{kQScale, kKScale, kVScale});
  if (rows_per_head_ < problem_.seq_q) sample_rows();
  reference_ = DeviceBuffer(workspace.device(), slots() * problem_.dim_v * sizeof(float));
  reference_lse_ = DeviceBuffer(workspace.device(), slots() * sizeof(float));
  weight_norm_ = DeviceBuffer(workspace.device(), slots() * sizeof(float));
  make_inputs_and_reference();
}

void AttentionVerifier::allocate_operands() {
  using enum Operand::Role;
  const AttentionProblem& p = problem_;
  const auto make = [&](Operand::Role role, DataType type, int64_t heads, int64_t rows, int64_t columns,
                        bool transposed, const HeadsLayout& at) {
    return Operand(
        workspace(),
        {type, p.g, heads, rows, columns, transposed, at.ld, at.head_stride, at.batch_stride, at.alignment},
        role, copies());
  };
  q_ = make(input, p.type, p.heads_q, p.seq_q, p.dim_qk, p.trans_q, layout_.q);
  k_ = make(input, p.type, p.heads_kv, p.seq_k, p.dim_qk, !p.trans_k, layout_.k);
  v_ = make(input, p.value_type(), p.heads_kv, p.seq_k, p.dim_v, p.trans_v, layout_.v);
  out_ = make(output, p.out_type, p.heads_q, p.seq_q, p.dim_v, p.trans_out, layout_.out);
  if (p.with_scale)
    score_scale_ = make(input, p.out_type, p.heads_q, p.seq_q, p.seq_k, false, layout_.score_scale);
  if (p.with_bias) bias_ = make(input, p.out_type, p.heads_q, p.seq_q, p.seq_k, p.trans_bias, layout_.bias);
  if (p.return_lse)
    lse_ = make(output, DataType::f32, p.heads_q, p.seq_q, 1, false, {1, p.seq_q, p.heads_q * p.seq_q});
}

// Samples one row from each of several equal ranges, to cover every query tile. The first and last rows are
// always included.
void AttentionVerifier::sample_rows() {
  std::vector<int32_t> row_of_slot(slots());
  std::vector<int32_t> slot_of_line(problem_.g * problem_.heads_q * problem_.seq_q, -1);
  for (int64_t slot = 0; slot < slots(); ++slot) {
    const int64_t stretch = slot % rows_per_head_;
    const int64_t first = stretch * problem_.seq_q / rows_per_head_;
    const int64_t end = (stretch + 1) * problem_.seq_q / rows_per_head_;
    int64_t row = first + static_cast<int64_t>(verify::random_bits(setup_.seed * kSeeds + kSeedRows, slot) %
                                               (end - first));
    if (stretch == 0) row = 0;
    if (stretch == rows_per_head_ - 1) row = end - 1;
    row_of_slot[slot] = static_cast<int32_t>(row);
    slot_of_line[slot / rows_per_head_ * problem_.seq_q + row] = static_cast<int32_t>(slot);
  }
  row_of_slot_ = upload(workspace(), row_of_slot);
  slot_of_line_ = upload(workspace(), slot_of_line);
}

bool AttentionVerifier::has_input_scales() const {
  return setup_.input_scales && size_of(problem_.type) == 1;
}

float AttentionVerifier::score_factor() const {
  const double spread = input_values(problem_.type).spread;
  const double product_rms = std::sqrt(problem_.dim_qk) * spread * spread / 3;
  const double deviation = setup_.flat_softmax ? kFlatScoreDeviation : kScoreDeviation;
  return static_cast<float>(deviation / product_rms / (has_input_scales() ? kQScale * kKScale : 1));
}

// The relative error expected in one softmax weight, as it enters the second product.
double AttentionVerifier::relative_noise() const {
  const DataType values = problem_.value_type();
  const double rounding = 0.7 * unit_roundoff(values);
  // The largest scores dominate. They are about three deviations above the mean, and go through an f32 exp.
  const double scores = 3 * kScoreDeviation * accumulation_noise(problem_.type, problem_.dim_qk, false) +
                        64 * unit_roundoff(DataType::f32);
  // Hopper accumulates 8-bit floats in 14 bits. Allow only the error of this many keys; longer sums must be
  // promoted to f32.
  constexpr int64_t kLongestUnpromoted = 8192;
  const int64_t terms = is_fp8(values) ? std::min(problem_.seq_k, kLongestUnpromoted) : problem_.seq_k;
  return std::hypot(rounding, scores, accumulation_noise(values, terms, true));
}

void AttentionVerifier::randomize_keys(const Operand& operand, uint64_t seed, DataType type,
                                       verify::Uniform values) const {
  operand.randomize(seed, values);
  for (int64_t batch = 0; batch < std::ssize(setup_.key_lengths); ++batch) {
    const int64_t length = std::clamp<int64_t>(setup_.key_lengths[batch], 0, problem_.seq_k);
    verify::Tensor unused = operand.tensor();
    unused.data = operand.data<std::byte>() + offset_of(unused, batch, 0, length, 0) * unused.element_bytes;
    unused.batches = 1;
    unused.rows -= length;
    if (unused.rows > 0 && !is_integer(type)) operand.randomize_part(unused, 0, {std::nanf(""), 0});
  }
}

void AttentionVerifier::make_inputs_and_reference() {
  const uint64_t seed = setup_.seed * kSeeds;
  q_.randomize(seed + kSeedQ, input_values(problem_.type));
  randomize_keys(k_, seed + kSeedK, problem_.type, input_values(problem_.type));
  randomize_keys(v_, seed + kSeedV, problem_.value_type(),
                 setup_.flat_softmax ? kFlatValues : input_values(problem_.value_type()));
  score_scale_.randomize(seed + kSeedScoreScale, kScoreScales);
  bias_.randomize(seed + kSeedBias, kBiases);
  if (problem_.with_bias && setup_.masking_bias) {
    constexpr verify::Uniform kHidden{-std::numeric_limits<float>::infinity(), 0};
    verify::Tensor first_row = bias_.tensor();
    verify::Tensor first_keys = bias_.tensor();
    first_row.rows = 1;
    first_keys.columns = ceil_div(first_keys.columns, 2);
    if (layout_.bias.ld != 0) bias_.randomize_part(first_row, 0, kHidden);
    bias_.randomize_part(first_keys, 0, kHidden);
  }
  if (workspace().on_host()) return host_reference(reference_params());
  const int64_t key_heads = problem_.g * problem_.heads_kv;
  const int64_t tiles = ceil_div(slots() / key_heads, verify::kAttentionSlots);
  workspace().launch_tool("attention_reference",
                          key_heads * tiles * ceil_div(problem_.dim_v, verify::kAttentionColumns),
                          reference_params());
  workspace().synchronize();
}

verify::AttentionReferenceParams AttentionVerifier::reference_params() const {
  return {.q = q_.tensor(),
          .k = k_.tensor(),
          .v = v_.tensor(),
          .score_scale = score_scale_.tensor(),
          .bias = bias_.tensor(),
          .key_lengths = key_lengths_.data<int>(),
          .scale = score_factor() * (has_input_scales() ? double{kQScale} * kKScale : 1),
          .v_scale = has_input_scales() ? kVScale : 1,
          .causal = problem_.causal ? 1 : 0,
          .align_bottom = problem_.causal_align == CausalAlign::bottom ? 1 : 0,
          .window = problem_.sliding_window,
          .rows_per_head = rows_per_head_,
          .row_of_slot = row_of_slot_.data<int>(),
          .out = reference_.data<float>(),
          .lse = reference_lse_.data<float>(),
          .weight_norm = weight_norm_.data<float>()};
}

AttentionOperands AttentionVerifier::operands(int copy) const {
  const auto input_scale = [this](int index) {
    return has_input_scales() ? input_scales_.data<float>() + index : nullptr;
  };
  return {.q = q_.data(copy),
          .k = k_.data(copy),
          .v = v_.data(copy),
          .out = out_.data(copy),
          .lse = lse_.data<float>(copy),
          .score_scale = score_scale_.data(copy),
          .bias = bias_.data(copy),
          .key_lengths = key_lengths_.data<int32_t>(),
          .scale = score_factor(),
          .q_scale = input_scale(0),
          .k_scale = input_scale(1),
          .v_scale = input_scale(2)};
}

Candidate AttentionVerifier::bind(std::string_view perfconfig) const {
  const std::shared_ptr<AttentionLauncher> launcher =
      prepare(workspace().device(), problem_, perfconfig, layout_);
  return {launcher->scratch_bytes(),
          [this, launcher](int copy, const Scratch& scratch, Stream stream) {
            launcher->launch(operands(copy), scratch, stream);
          },
          {q_.memory(), k_.memory(), v_.memory(), score_scale_.memory(), bias_.memory(), out_.memory(),
           lse_.memory()}};
}

void AttentionVerifier::poison_outputs() {
  out_.poison();
  lse_.poison();
}

Verdict AttentionVerifier::compare_outputs() {
  // Values of one sign do not cancel, so their sum does not shrink with the softmax's norm.
  const bool cancels = !setup_.flat_softmax;
  const double value_rms = reference_params().v_scale * (cancels ? 1 / std::sqrt(3) : kFlatValues.center);
  verify::CompareParams params{.output = out_.tensor(),
                               .lines = problem_.g * problem_.heads_q * problem_.seq_q,
                               .reference = reference_.data<unsigned>(),
                               .reference_line = slot_of_line_.data<int>(),
                               .line_noise = cancels ? weight_norm_.data<float>() : nullptr,
                               .tolerance = tolerance_for(problem_.out_type, value_rms * relative_noise())};
  Verdict verdict = verdict_of(workspace().compare(params), out_.tensor(), "the output");
  if (!problem_.return_lse) return verdict;

  params.output = lse_.tensor();
  params.reference = reference_lse_.data<unsigned>();
  params.line_noise = nullptr;
  params.tolerance = tolerance_for(DataType::f32, relative_noise());
  params.is_logarithm = 1;
  const Verdict of_lse = verdict_of(workspace().compare(params), lse_.tensor(), "the log-sum-exp");
  if (!verdict.fault) verdict.fault = of_lse.fault;
  return verdict;
}

std::optional<std::string> AttentionVerifier::stray_write() const {
  const auto fault = out_.stray_write("the output");
  return fault ? fault : lse_.stray_write("the log-sum-exp");
}

}  // namespace tiletune
