#include "kernels/attention/verify/verifier.hpp"

#include <array>
#include <cmath>
#include <limits>
#include <numbers>

#include "kernels/attention/verify/host_reference.hpp"

namespace tiletune {
namespace {

// The scores' standard deviation. At this size a few keys dominate each row, which exposes a wrong mask or
// order.
constexpr double kScoreDeviation = 2.5;
constexpr double kFlatScoreDeviation = 0.25;
constexpr verify::Uniform kFlatValues{1, 0.5F};
enum ScaledInput { kQueries, kKeys, kValues };
constexpr std::array kInputScales{0.7F, 1.9F, 1.3F};
constexpr verify::Uniform kScoreScales{1, 0.5F};
constexpr verify::Uniform kBiases{0, 2};
// Truncated to -2..2, so that a third of the scores are hidden, and true is not always 1.
constexpr verify::Uniform kMasks{0, 2.99F};
// It takes 40% off the scores that dominate a row.
constexpr float kSoftcap = 2 * kScoreDeviation;

enum Seed : uint64_t { kSeedQ, kSeedK, kSeedV, kSeedScoreScale, kSeedBias, kSeedMask, kSeeds };

// A buffer that is written again keeps its address.
template <class T>
void upload(Workspace& workspace, const std::vector<T>& values, DeviceBuffer& buffer) {
  if (values.empty()) return;
  if (buffer.size() == 0) buffer = DeviceBuffer(workspace.device(), values.size() * sizeof(T));
  workspace.device().copy(buffer.data(), values.data(), buffer.size(), workspace.stream());
  workspace.synchronize();
}

int64_t affordable_rows(const Target& target, const AttentionProblem& p, double most_flops) {
  if (most_flops == 0) most_flops = target.vendor == Vendor::cpu ? 2e9 : 1.2e10 * target.cus;
  constexpr double kMostBytes = 2e9;
  const double heads = static_cast<double>(p.g) * static_cast<double>(p.heads_q);
  const int64_t width = p.dim_qk * ceil_div(p.dim_v, verify::kAttentionColumns) + p.dim_v;
  const double rows = std::min(most_flops / (2.0 * p.seq_k * width), kMostBytes / (4.0 * p.dim_v)) / heads;
  return static_cast<int64_t>(std::min<double>(std::max<double>(rows, kFewestSampledRows), p.seq_q));
}

// The first head's sink weighs about as much as all keys of a row. The others' weigh up to 150 times less.
std::vector<float> sample_sinks(const AttentionProblem& p) {
  const int64_t keys = p.sliding_window > 0 ? std::min(p.sliding_window, p.seq_k) : p.seq_k;
  const double usual_lse = std::log(keys) + kScoreDeviation * kScoreDeviation / 2;
  std::vector<float> sinks(p.heads_q);
  for (int64_t head = 0; head < p.heads_q; ++head)
    sinks[head] =
        static_cast<float>(usual_lse - 5 * std::fmod(static_cast<double>(head) * std::numbers::phi, 1));
  return sinks;
}

float lowest_finite(DataType type) {
  if (type == DataType::f16) return -0x1.ffcp15F;
  return type == DataType::bf16 ? -0x1.fep127F : std::numeric_limits<float>::lowest();
}

void fill_with_nan(const Operand& operand, const std::vector<RowRun>& runs) {
  if (operand.tensor().element == verify::Element::i8) return;
  for (const RowRun& run : runs) {
    verify::Tensor part = operand.tensor();
    part.data = operand.data<std::byte>() + offset_of(part, run.batch, 0, run.first, 0) * part.element_bytes;
    part.batches = 1;
    part.rows = run.end - run.first;
    operand.randomize_part(part, 0, {std::nanf(""), 0});
  }
}

// Puts `hidden` in the first row, and in the first half of every row.
void hide_scores(const Operand& operand, float hidden) {
  if (operand.data() == nullptr) return;
  verify::Tensor first_row = operand.tensor();
  verify::Tensor first_keys = operand.tensor();
  first_row.rows = 1;
  first_keys.columns = ceil_div(first_keys.columns, 2);
  if (first_row.row_stride != 0 && first_row.column_stride != 0)
    operand.randomize_part(first_row, 0, {hidden, 0});
  operand.randomize_part(first_keys, 0, {hidden, 0});
}

}  // namespace

AttentionVerifier::AttentionVerifier(Workspace& workspace, const AttentionProblem& problem,
                                     AttentionSetup setup, int copies)
    : Verifier(workspace, copies),
      problem_(on_arch(Problem(problem), workspace.device().info().target.arch).as<AttentionProblem>()),
      setup_(std::move(setup)),
      layout_(setup_.layout.value_or(dense_layout(problem))),
      extent_(setup_.extent.value_or(AttentionExtent{problem.seq_k, layout_})) {
  const SequenceBounds& bounds = extent_.layout.sequences;
  AttentionProblem launched = problem_;
  if (!problem_.packed) launched.seq_k = extent_.seq_k;
  allocate_operands();
  if (problem_.packed && !setup_.batch)
    setup_.batch = pack_batch(problem_, sample_lengths(problem_, setup_.seed), bounds, setup_.seed);
  plan_ = plan_reference(
      launched, bounds, setup_,
      affordable_rows(workspace.device().info().target, launched, setup_.most_reference_flops));
  reference_ = DeviceBuffer(workspace.device(), slots() * problem_.dim_v * sizeof(float));
  reference_lse_ = DeviceBuffer(workspace.device(), slots() * sizeof(float));
  weight_norm_ = DeviceBuffer(workspace.device(), slots() * sizeof(float));
  make_inputs_and_reference();
}

void AttentionVerifier::allocate_operands() {
  using enum Operand::Role;
  const AttentionProblem& p = problem_;
  const AttentionLayout& layout = extent_.layout;
  struct Rows {
    int64_t batches, heads, rows;
  };
  Rows queries{p.g, p.heads_q, p.seq_q};
  Rows keys{p.g, p.heads_kv, extent_.seq_k};
  if (p.packed) {
    queries = {1, p.heads_q, layout.sequences.query_tokens};
    keys = p.is_paged() ? Rows{layout.sequences.key_tokens, p.heads_kv, p.page_size}
                        : Rows{1, p.heads_kv, layout.sequences.key_tokens};
  }
  const auto make = [&](Operand::Role role, DataType type, const Rows& of, int64_t columns, bool transposed,
                        const HeadsLayout& at) {
    return Operand(workspace(),
                   {type, of.batches, of.heads, of.rows, columns, transposed, at.ld, at.head_stride,
                    at.batch_stride, at.alignment},
                   role, copies());
  };
  q_ = make(input, p.type, queries, p.dim_qk, p.trans_q, layout.q);
  k_ = make(input, p.key_type(), keys, p.dim_qk, !p.trans_k, layout.k);
  if (!p.shared_kv) v_ = make(input, p.value_type(), keys, p.dim_v, p.trans_v, layout.v);
  out_ = make(output, p.out_type, queries, p.dim_v, p.trans_out, layout.out);
  if (p.with_scale) score_scale_ = make(input, p.out_type, queries, keys.rows, false, layout.score_scale);
  if (p.with_bias) bias_ = make(input, p.out_type, queries, keys.rows, p.trans_bias, layout.bias);
  if (p.with_mask) mask_ = make(input, DataType::i8, queries, keys.rows, false, layout.mask);
  if (p.return_lse)
    lse_ = make(output, DataType::f32, queries, 1, false, {1, queries.rows, p.heads_q * queries.rows});
}

void AttentionVerifier::upload_tables() {
  const PackedBatch batch = setup_.batch.value_or(PackedBatch{.key_lengths = setup_.key_lengths});
  upload(workspace(), batch.query_starts, query_starts_);
  upload(workspace(), batch.key_starts, key_starts_);
  upload(workspace(), batch.key_lengths, key_lengths_);
  upload(workspace(), batch.block_table, block_table_);
  upload(workspace(), std::vector(kInputScales.begin(), kInputScales.end()), input_scales_);
  if (problem_.sinks) upload(workspace(), sample_sinks(problem_), sinks_);
  upload(workspace(), plan_.sequences, sequences_);
  upload(workspace(), plan_.pages, pages_);
  upload(workspace(), plan_.tiles, tiles_);
  upload(workspace(), plan_.row_of_slot, row_of_slot_);
  upload(workspace(), plan_.slot_of_line, slot_of_line_);
}

verify::Tensor AttentionVerifier::values() const {
  verify::Tensor tensor = (problem_.shared_kv ? k_ : v_).tensor();
  tensor.columns = problem_.dim_v;
  return tensor;
}

// 1 for an input that has no scale.
float AttentionVerifier::input_scale(int index) const {
  const DataType type = index == kQueries ? problem_.type : problem_.key_type();
  return setup_.input_scales && size_of(type) == 1 ? kInputScales.at(index) : 1;
}

float AttentionVerifier::score_factor() const {
  const double spread = input_values(problem_.type).spread;
  const double product_rms = std::sqrt(problem_.dim_qk) * spread * spread / 3;
  const double deviation = setup_.flat_softmax ? kFlatScoreDeviation : kScoreDeviation;
  return static_cast<float>(deviation / product_rms / (input_scale(kQueries) * input_scale(kKeys)));
}

// The relative error expected in one softmax weight, as it enters the second product.
double AttentionVerifier::relative_noise() const {
  // An 8-bit cache must not cost 16-bit queries their precision.
  const DataType weights = problem_.kv_type ? problem_.type : problem_.value_type();
  const double rounding = 0.7 * unit_roundoff(weights);
  // The largest scores dominate. They are about three deviations above the mean, and go through an f32 exp.
  double scores = 3 * kScoreDeviation * accumulation_noise(problem_.type, problem_.dim_qk, false) +
                  64 * unit_roundoff(DataType::f32);
  // In f32, a score loses its low bits to this bias. To a wider type's it loses all, as in the reference.
  if (setup_.lowest_bias && problem_.out_type == DataType::f16)
    scores -= lowest_finite(DataType::f16) * unit_roundoff(DataType::f32);
  // Hopper accumulates 8-bit floats in 14 bits. Allow only the error of this many keys; longer sums must be
  // promoted to f32.
  constexpr int64_t kLongestUnpromoted = 8192;
  const int64_t keys = problem_.packed ? extent_.layout.sequences.most_keys : extent_.seq_k;
  const int64_t terms = is_fp8(weights) ? std::min(keys, kLongestUnpromoted) : keys;
  return std::hypot(rounding, scores, accumulation_noise(weights, terms, true));
}

void AttentionVerifier::randomize_score_inputs(uint64_t seed) const {
  score_scale_.randomize(seed + kSeedScoreScale, kScoreScales);
  bias_.randomize(seed + kSeedBias, kBiases);
  mask_.randomize(seed + kSeedMask, kMasks);
  if (!setup_.masking_bias) return;
  hide_scores(
      bias_, setup_.lowest_bias ? lowest_finite(problem_.out_type) : -std::numeric_limits<float>::infinity());
  hide_scores(mask_, 0);
}

void AttentionVerifier::make_inputs_and_reference() {
  upload_tables();
  const uint64_t seed = setup_.seed * kSeeds;
  const verify::Uniform value_range = setup_.flat_softmax ? kFlatValues : input_values(problem_.value_type());
  q_.randomize(seed + kSeedQ, input_values(problem_.type));
  k_.randomize(seed + kSeedK, problem_.shared_kv ? value_range : input_values(problem_.key_type()));
  v_.randomize(seed + kSeedV, value_range);
  fill_with_nan(q_, unused_queries(plan_, q_.tensor()));
  const std::vector<RowRun> unused = unused_keys(plan_, k_.tensor());
  fill_with_nan(k_, unused);
  if (!problem_.shared_kv) fill_with_nan(v_, unused);
  randomize_score_inputs(seed);
  if (workspace().on_host()) return host_reference(reference_params());
  const int64_t blocks =
      std::ssize(plan_.tiles) * problem_.heads_kv * ceil_div(problem_.dim_v, verify::kAttentionColumns);
  if (blocks > 0) workspace().launch_tool("attention_reference", blocks, reference_params());
  workspace().synchronize();
}

verify::AttentionReferenceParams AttentionVerifier::reference_params() const {
  return {.q = q_.tensor(),
          .k = k_.tensor(),
          .v = values(),
          .score_scale = score_scale_.tensor(),
          .bias = bias_.tensor(),
          .mask = mask_.tensor(),
          .sequences = sequences_.data<verify::ReferenceSequence>(),
          .sequence_count = std::ssize(plan_.sequences),
          .tiles = tiles_.data<verify::ReferenceTile>(),
          .pages = pages_.data<int>(),
          .sinks = sinks_.data<float>(),
          .scale = double{score_factor()} * input_scale(kQueries) * input_scale(kKeys),
          .v_scale = input_scale(kValues),
          .softcap = problem_.softcap ? kSoftcap : 0,
          .causal = problem_.causal ? 1 : 0,
          .align_bottom = problem_.packed || problem_.causal_align == CausalAlign::bottom ? 1 : 0,
          .window = problem_.sliding_window,
          .row_of_slot = row_of_slot_.data<int>(),
          .out = reference_.data<float>(),
          .lse = reference_lse_.data<float>(),
          .weight_norm = weight_norm_.data<float>()};
}

AttentionOperands AttentionVerifier::operands(int copy) const {
  const auto scale_of = [this](int index) {
    return input_scale(index) == 1 ? nullptr : input_scales_.data<float>() + index;
  };
  return {.q = q_.data(copy),
          .k = k_.data(copy),
          .v = (problem_.shared_kv ? k_ : v_).data(copy),
          .out = out_.data(copy),
          .lse = lse_.data<float>(copy),
          .score_scale = score_scale_.data(copy),
          .bias = bias_.data(copy),
          .key_lengths = key_lengths_.data<int32_t>(),
          .scale = score_factor(),
          .q_scale = scale_of(kQueries),
          .k_scale = scale_of(kKeys),
          .v_scale = scale_of(kValues),
          .mask = mask_.data<uint8_t>(copy),
          .softcap = problem_.softcap ? kSoftcap : 0,
          .sinks = sinks_.data<float>(),
          .query_starts = query_starts_.data<int32_t>(),
          .key_starts = key_starts_.data<int32_t>(),
          .block_table = block_table_.data<int32_t>(),
          .extent = setup_.extent ? &extent_ : nullptr};
}

Candidate AttentionVerifier::bind(std::string_view perfconfig) const {
  const std::shared_ptr<AttentionLauncher> launcher =
      prepare(workspace().device(), problem_, perfconfig, layout_);
  return {launcher->scratch_bytes(),
          [this, launcher](int copy, const Scratch& scratch, Stream stream) {
            launcher->launch(operands(copy), scratch, stream);
          },
          {q_.memory(), k_.memory(), v_.memory(), score_scale_.memory(), bias_.memory(), mask_.memory(),
           out_.memory(), lse_.memory()}};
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
                               .lines = std::ssize(plan_.slot_of_line),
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
