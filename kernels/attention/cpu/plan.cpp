// Online softmax over blocks of keys, with both products done by the CPU gemm's micro-kernels in f32.
#include <cmath>
#include <cstring>

#include "kernels/attention/cpu/family.hpp"
#include "kernels/attention/cpu/softmax.hpp"
#include "kernels/attention/launch.hpp"
#include "kernels/gemm/cpu/blocks.hpp"

namespace tiletune {
namespace {

using cpu::clipped;
using cpu::MatrixView;

constexpr float kMinusInfinity = -std::numeric_limits<float>::infinity();

float input_scale(const float* scale, DataType type) {
  return scale == nullptr || size_of(type) > 1 ? 1 : *scale;
}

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
  cpu::MicroKernel qk, pv;
  int64_t heads;  // How many query heads share a block.
  int rows, keys;
  int64_t q_ld, scores_ld, out_ld;
  int64_t queries, q, right, scores, out, row, gathered;
  size_t scratch_bytes;
};

Blocking blocking_for(const AttentionProblem& problem, const CpuAttentionConfig& config,
                      const AttentionLayout& layout) {
  Blocking b{problem, cpu::micro_kernel(tile_of(config.qk_registers)),
             cpu::micro_kernel(tile_of(config.pv_registers))};
  const auto dim_qk = static_cast<int>(problem.dim_qk);
  const auto dim_v = static_cast<int>(problem.dim_v);
  b.heads = config.pack_heads != 0 ? problem.heads_q / problem.heads_kv : 1;
  b.rows =
      clipped(config.block_q, b.heads * (problem.packed ? layout.sequences.most_queries : problem.seq_q));
  b.keys = problem.packed ? config.block_k : clipped(config.block_k, problem.seq_k);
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
  b.gathered = plan.reserve(problem.is_paged() ? int64_t{b.keys} * std::max(dim_qk, dim_v) : 0);
  b.scratch_bytes = plan.bytes();
  return b;
}

// A batch entry, or a packed sequence.
struct Entry : tt::Sequence {
  int index;
};

// One block of queries against all of their keys. Packed heads are interleaved, so that query positions
// ascend.
class QueryBlock {
 public:
  QueryBlock(const Blocking& blocking, const AttentionLayout& layout, const AttentionOperands& operands,
             float* memory, const Entry& entry, int64_t first_head, int64_t first_line)
      : b_(blocking),
        p_(blocking.problem),
        layout_(layout),
        operands_(operands),
        memory_(memory),
        entry_(entry),
        batch_(p_.packed ? 0 : entry.index),
        key_head_(first_head / (p_.heads_q / p_.heads_kv)),
        rows_(clipped(b_.rows, b_.heads * entry.queries - first_line)),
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

  // The rows of K or V for `count` keys. Those of several pages are copied together, which holds until the
  // next call.
  MatrixView key_rows(const void* data, DataType type, const HeadsLayout& layout, bool transposed,
                      int64_t width, int64_t key, int count) const {
    const MatrixView head = view(data, type, layout, transposed, key_head_);
    if (!p_.is_paged()) return head.from(entry_.first_key + key, 0);
    const tt::PackedSequences sequences = packed_sequences(operands_, layout_.sequences);
    const auto from = [&](int64_t own_key) {
      const int page = sequences.page_of(entry_.index, static_cast<int>(own_key / p_.page_size));
      return head.shifted(page * layout.batch_stride).from(own_key % p_.page_size, 0);
    };
    if (key % p_.page_size + count <= p_.page_size) return from(key);
    auto* gathered = reinterpret_cast<std::byte*>(memory_ + b_.gathered);
    const int64_t bytes = width * size_of(type);
    for (int i = 0; i < count; ++i) std::memcpy(gathered + i * bytes, from(key + i).data, bytes);
    return {gathered, type, width, false};
  }

  void load_query(int index, int64_t head, int64_t row) {
    const int64_t length = entry_.keys;
    const int64_t position = p_.causal_align == CausalAlign::bottom ? row + length - entry_.queries : row;
    const int64_t first =
        p_.sliding_window > 0 ? std::max(position + 1, p_.sliding_window) - p_.sliding_window : 0;
    new (queries_ + index)
        Query{head, entry_.first_query + row, first, p_.causal ? std::min(length, position + 1) : length};
    if (p_.sinks) queries_[index].softmax = {.top = operands_.sinks[head], .total = 1};

    float* q = memory_ + b_.q + index * b_.q_ld;
    read_row(view(operands_.q, p_.type, layout_.q, p_.trans_q, head), queries_[index].row, 0,
             static_cast<int>(p_.dim_qk), q);
    const float factor = operands_.scale * input_scale(operands_.q_scale, p_.type) *
                         input_scale(operands_.k_scale, p_.key_type());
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

    MatrixView keys = key_rows(operands_.k, p_.key_type(), layout_.k, !p_.trans_k, dim_qk, key, count);
    keys.transposed = !keys.transposed;
    pack_right(b_.qk, keys, dim_qk, count, right);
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
    pack_right(b_.pv, key_rows(operands_.v, p_.value_type(), layout_.v, p_.trans_v, dim_v, key, count), count,
               dim_v, right);
    multiply(b_.pv, {scores.data, scores.ld, 1}, right, {rows, dim_v, count}, out, true);
  }

  void mask_scores(const Query& query, int64_t key, int count, int padded, float* scores) const {
    float* row = memory_ + b_.row;
    if (p_.with_scale) {
      read_row(view(operands_.score_scale, p_.out_type, layout_.score_scale, false, query.head), query.row,
               key, count, row);
      std::transform(scores, scores + count, row, scores, std::multiplies());
    }
    if (p_.softcap) cpu::cap_step()(scores, padded, operands_.softcap);
    if (p_.with_bias) {
      read_row(view(operands_.bias, p_.out_type, layout_.bias, p_.trans_bias, query.head), query.row, key,
               count, row);
      std::transform(scores, scores + count, row, scores, std::plus());
    }
    if (p_.with_mask) {
      const std::byte* seen =
          view(operands_.mask, DataType::i8, layout_.mask, false, query.head).at(query.row, key);
      for (int i = 0; i < count; ++i) scores[i] = seen[i] == std::byte{0} ? kMinusInfinity : scores[i];
    }
    std::fill_n(scores, std::clamp<int64_t>(query.first_key - key, 0, count), kMinusInfinity);
    std::fill(scores + std::clamp<int64_t>(query.end_key - key, 0, count), scores + padded, kMinusInfinity);
  }

  void store(const Query& query, float* values) const {
    const float total = query.softmax.total;
    if (p_.return_lse) {
      const int64_t rows = p_.packed ? layout_.sequences.query_tokens : p_.seq_q;
      operands_.lse[(batch_ * p_.heads_q + query.head) * rows + query.row] =
          query.softmax.top + std::log(total);
    }
    const float factor = input_scale(operands_.v_scale, p_.key_type()) / total;
    std::for_each_n(values, p_.dim_v, [=](float& value) { value = total == 0 ? 0 : value * factor; });
    const MatrixView out = view(operands_.out, p_.out_type, layout_.out, p_.trans_out, query.head);
    cpu::Narrow* const narrow = cpu::narrower(p_.out_type);
    const int64_t run = p_.trans_out ? 1 : p_.dim_v;
    for (int64_t i = 0; i < p_.dim_v; i += run)
      narrow(values + i, run, const_cast<std::byte*>(out.at(query.row, i)));
  }

  const Blocking& b_;
  const AttentionProblem& p_;
  const AttentionLayout& layout_;
  const AttentionOperands& operands_;
  float* memory_;
  Entry entry_;
  int64_t batch_;
  int64_t key_head_;
  int rows_;
  Query* queries_;
};

class CpuAttention final : public AttentionLauncher {
 public:
  CpuAttention(const Blocking& blocking, const AttentionLayout& layout)
      : b_(blocking), prepared_{blocking.problem.seq_k, layout} {}

  size_t scratch_bytes() const override { return b_.scratch_bytes; }

  void launch(const AttentionOperands& operands, const Scratch& scratch, Stream) const override {
    const AttentionExtent& extent = operands.extent == nullptr ? prepared_ : *operands.extent;
    auto* memory = static_cast<float*>(scratch.data);
    for (int index = 0; index < b_.problem.g; ++index) {
      const Entry entry{sequence_at(operands, extent, index), index};
      for (int64_t head = 0; head < b_.problem.heads_q; head += b_.heads) {
        for (int64_t line = 0; line < b_.heads * entry.queries; line += b_.rows)
          QueryBlock(b_, extent.layout, operands, memory, entry, head, line).run();
      }
    }
  }

 private:
  tt::Sequence sequence_at(const AttentionOperands& operands, const AttentionExtent& extent,
                           int index) const {
    if (b_.problem.packed) return packed_sequences(operands, extent.layout.sequences).at(index);
    const auto keys = static_cast<int>(extent.seq_k);
    return {
        .queries = static_cast<int>(b_.problem.seq_q),
        .keys = operands.key_lengths == nullptr ? keys : std::clamp(operands.key_lengths[index], 0, keys)};
  }

  Blocking b_;
  AttentionExtent prepared_;
};

}  // namespace

const AttentionPlan<CpuAttentionConfig> CpuAttentionFamily::plan{
    .sources = [](const Target&, const AttentionProblem&, const CpuAttentionConfig&,
                  const AttentionLayout&) { return std::vector<KernelSource>(); },
    .prepare = [](Device&, const AttentionProblem& problem, const CpuAttentionConfig& config,
                  const AttentionLayout& layout) -> std::unique_ptr<AttentionLauncher> {
      return std::make_unique<CpuAttention>(blocking_for(problem, config, layout), layout);
    }};

}  // namespace tiletune
