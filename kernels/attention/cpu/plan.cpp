// Online softmax over blocks of keys, with both products done by the CPU gemm's micro-kernels in f32.
#include <cmath>

#include "kernels/attention/cpu/family.hpp"
#include "kernels/attention/cpu/softmax.hpp"
#include "kernels/attention/launch.hpp"
#include "kernels/gemm/cpu/blocks.hpp"

namespace tiletune {
namespace {

using cpu::clipped;
using cpu::MatrixView;

constexpr float kMinusInfinity = -std::numeric_limits<float>::infinity();

float value_or_one(const float* scale) { return scale == nullptr ? 1 : *scale; }

void read_row(const MatrixView& matrix, int64_t row, int64_t column, int count, float* to) {
  cpu::Widen* const widen = cpu::widener(matrix.type);
  if (!matrix.transposed) return widen(matrix.at(row, column), count, to);
  for (int i = 0; i < count; ++i) widen(matrix.at(row, column + i), 1, to + i);
}

struct Query {
  int64_t head, row;
  int64_t first_key, end_key;
  cpu::RunningSoftmax softmax;
};

// Sizes that the launcher computes once. The buffers are offsets into scratch memory.
struct Blocking {
  AttentionProblem problem;
  AttentionLayout layout;
  cpu::MicroKernel qk, pv;
  int64_t heads;  // How many query heads share a block.
  int rows, keys;
  int64_t q_ld, scores_ld, out_ld;
  int64_t queries, q, right, scores, out, row;
  size_t scratch_bytes;
};

Blocking blocking_for(const AttentionProblem& problem, const CpuAttentionConfig& config,
                      const AttentionLayout& layout) {
  Blocking b{problem, layout, cpu::micro_kernel(tile_of(config.qk_registers)),
             cpu::micro_kernel(tile_of(config.pv_registers))};
  const auto dim_qk = static_cast<int>(problem.dim_qk);
  const auto dim_v = static_cast<int>(problem.dim_v);
  b.heads = config.pack_heads != 0 ? problem.heads_q / problem.heads_kv : 1;
  b.rows = clipped(config.block_q, b.heads * problem.seq_q);
  b.keys = clipped(config.block_k, problem.seq_k);
  b.q_ld = cpu::pitch_for(dim_qk);
  b.scores_ld = sums_ld(b.qk, b.keys);
  b.out_ld = sums_ld(b.pv, dim_v);
  // Either product may run one register tile past the last row.
  const int64_t padded = b.rows + std::max(b.qk.rows, b.pv.rows);
  cpu::ScratchPlan plan;
  b.queries = plan.reserve(b.rows * ceil_div(sizeof(Query), sizeof(float)));
  b.q = plan.reserve(padded * b.q_ld);
  b.scores = plan.reserve(padded * b.scores_ld);
  b.out = plan.reserve(padded * b.out_ld);
  b.right = plan.reserve(std::max(right_floats(b.qk, dim_qk, b.keys), right_floats(b.pv, b.keys, dim_v)));
  b.row = plan.reserve(std::max(b.keys, dim_v));
  b.scratch_bytes = plan.bytes();
  return b;
}

// One block of queries against all of their keys. Packed heads are interleaved, so that query positions
// ascend.
class QueryBlock {
 public:
  QueryBlock(const Blocking& blocking, const AttentionOperands& operands, float* memory, int64_t batch,
             int64_t first_head, int64_t first_line)
      : b_(blocking),
        p_(blocking.problem),
        operands_(operands),
        memory_(memory),
        batch_(batch),
        key_head_(first_head / (p_.heads_q / p_.heads_kv)),
        rows_(clipped(b_.rows, b_.heads * p_.seq_q - first_line)),
        queries_(reinterpret_cast<Query*>(memory + b_.queries)) {
    std::fill(memory + b_.q, memory + b_.right, 0.0F);
    for (int i = 0; i < rows_; ++i)
      load_query(i, first_head + (first_line + i) % b_.heads, (first_line + i) / b_.heads);
  }

  void run() {
    const int64_t end = queries_[rows_ - 1].end_key;
    for (int64_t key = queries_[0].first_key; key < end; key += b_.keys)
      add_keys(key, clipped(b_.keys, end - key));
    for (int i = 0; i < rows_; ++i) store(queries_[i], memory_ + b_.out + i * b_.out_ld);
  }

 private:
  MatrixView view(const void* data, DataType type, const HeadsLayout& layout, bool transposed,
                  int64_t head) const {
    return MatrixView{data, type, layout.ld, transposed}.shifted(batch_ * layout.batch_stride +
                                                                 head * layout.head_stride);
  }
  float input_scale(const float* scale) const { return size_of(p_.type) == 1 ? value_or_one(scale) : 1; }

  void load_query(int index, int64_t head, int64_t row) {
    const int64_t length = operands_.key_lengths == nullptr
                               ? p_.seq_k
                               : std::clamp<int64_t>(operands_.key_lengths[batch_], 0, p_.seq_k);
    const int64_t position = p_.causal_align == CausalAlign::bottom ? row + length - p_.seq_q : row;
    const int64_t first =
        p_.sliding_window > 0 ? std::max(position + 1, p_.sliding_window) - p_.sliding_window : 0;
    new (queries_ + index) Query{head, row, first, p_.causal ? std::min(length, position + 1) : length};

    float* q = memory_ + b_.q + index * b_.q_ld;
    read_row(view(operands_.q, p_.type, b_.layout.q, p_.trans_q, head), row, 0, static_cast<int>(p_.dim_qk),
             q);
    const float factor = operands_.scale * input_scale(operands_.q_scale) * input_scale(operands_.k_scale);
    std::for_each_n(q, p_.dim_qk, [factor](float& value) { value *= factor; });
  }

  void add_keys(int64_t key, int count) {
    // Skip queries that see none of these keys. Key ranges only move forward from row to row, so such queries
    // are at the start or the end of the block.
    int first = 0;
    int end = rows_;
    while (first < end && queries_[first].end_key <= key) ++first;
    while (first < end && queries_[end - 1].first_key >= key + count) --end;
    const auto dim_qk = static_cast<int>(p_.dim_qk);
    const auto dim_v = static_cast<int>(p_.dim_v);
    float* right = memory_ + b_.right;
    const cpu::Sums scores{memory_ + b_.scores, b_.scores_ld};
    const cpu::Sums out{memory_ + b_.out + first * b_.out_ld, b_.out_ld};
    const int rows = end - first;

    pack_right(b_.qk, view(operands_.k, p_.type, b_.layout.k, p_.trans_k, key_head_).from(0, key), dim_qk,
               count, right);
    multiply(b_.qk, {memory_ + b_.q + first * b_.q_ld, b_.q_ld, 1}, right, {rows, count, dim_qk}, scores,
             false);
    cpu::SoftmaxStep* const softmax = cpu::softmax_step();
    const auto padded = static_cast<int>(round_up(count, kWidestVector));
    for (int i = 0; i < rows; ++i) {
      Query& query = queries_[first + i];
      mask_scores(query, key, count, padded, scores.row(i));
      const float shrink = softmax(query.softmax, scores.row(i), padded);
      if (shrink != 1) std::for_each_n(out.row(i), dim_v, [shrink](float& value) { value *= shrink; });
    }
    // The last register tile may extend into other queries' rows. Zero their weights, so that nothing is
    // added.
    std::fill(scores.row(rows), scores.row(round_up(rows, b_.pv.rows)), 0.0F);
    pack_right(b_.pv, view(operands_.v, p_.value_type(), b_.layout.v, p_.trans_v, key_head_).from(key, 0),
               count, dim_v, right);
    multiply(b_.pv, {scores.data, scores.ld, 1}, right, {rows, dim_v, count}, out, true);
  }

  void mask_scores(const Query& query, int64_t key, int count, int padded, float* scores) const {
    float* row = memory_ + b_.row;
    if (p_.with_scale) {
      read_row(view(operands_.score_scale, p_.out_type, b_.layout.score_scale, false, query.head), query.row,
               key, count, row);
      std::transform(scores, scores + count, row, scores, std::multiplies());
    }
    if (p_.with_bias) {
      read_row(view(operands_.bias, p_.out_type, b_.layout.bias, p_.trans_bias, query.head), query.row, key,
               count, row);
      std::transform(scores, scores + count, row, scores, std::plus());
    }
    std::fill_n(scores, std::clamp<int64_t>(query.first_key - key, 0, count), kMinusInfinity);
    std::fill(scores + std::clamp<int64_t>(query.end_key - key, 0, count), scores + padded, kMinusInfinity);
  }

  void store(const Query& query, float* values) const {
    const float total = query.softmax.total;
    if (p_.return_lse) {
      operands_.lse[(batch_ * p_.heads_q + query.head) * p_.seq_q + query.row] =
          query.softmax.top + std::log(total);
    }
    const float factor = input_scale(operands_.v_scale) / total;
    std::for_each_n(values, p_.dim_v, [=](float& value) { value = total == 0 ? 0 : value * factor; });
    const MatrixView out = view(operands_.out, p_.out_type, b_.layout.out, p_.trans_out, query.head);
    cpu::Narrow* const narrow = cpu::narrower(p_.out_type);
    const int64_t run = p_.trans_out ? 1 : p_.dim_v;
    for (int64_t i = 0; i < p_.dim_v; i += run)
      narrow(values + i, run, const_cast<std::byte*>(out.at(query.row, i)));
  }

  const Blocking& b_;
  const AttentionProblem& p_;
  const AttentionOperands& operands_;
  float* memory_;
  int64_t batch_;
  int64_t key_head_;
  int rows_;
  Query* queries_;
};

class CpuAttention final : public AttentionLauncher {
 public:
  explicit CpuAttention(const Blocking& blocking) : b_(blocking) {}

  size_t scratch_bytes() const override { return b_.scratch_bytes; }

  void launch(const AttentionOperands& operands, const Scratch& scratch, Stream) const override {
    for (int64_t batch = 0; batch < b_.problem.g; ++batch) {
      for (int64_t head = 0; head < b_.problem.heads_q; head += b_.heads) {
        for (int64_t line = 0; line < b_.heads * b_.problem.seq_q; line += b_.rows) {
          QueryBlock(b_, operands, static_cast<float*>(scratch.data), batch, head, line).run();
        }
      }
    }
  }

 private:
  Blocking b_;
};

}  // namespace

const AttentionPlan<CpuAttentionConfig> CpuAttentionFamily::plan{
    .sources = [](const Target&, const AttentionProblem&, const CpuAttentionConfig&,
                  const AttentionLayout&) { return std::vector<KernelSource>(); },
    .prepare = [](Device&, const AttentionProblem& problem, const CpuAttentionConfig& config,
                  const AttentionLayout& layout) -> std::unique_ptr<AttentionLauncher> {
      return std::make_unique<CpuAttention>(blocking_for(problem, config, layout));
    }};

}  // namespace tiletune
