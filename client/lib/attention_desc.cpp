#include "client/lib/attention_desc.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <bit>

#include "base/error.hpp"
#include "kernels/space/target.hpp"

namespace tiletune {
namespace {

// The kernels count tokens in 32 bits.
constexpr int64_t kMostPackedTokens = int64_t{1} << 30;

bool is_given(const tiletune_tensor& tensor) { return tensor.type != TILETUNE_ABSENT; }

int64_t token_count(int64_t count, std::string_view name) {
  if (positive(count, name) > kMostPackedTokens)
    refuse(name, fmt::format("must be at most {}, not {}", kMostPackedTokens, count));
  return count;
}

SequenceBounds bounds_of(const tiletune_attention_desc& desc) {
  if (desc.packed == 0) {
    if ((desc.page_size | desc.query_tokens | desc.key_tokens | desc.max_query_len | desc.max_key_len |
         desc.table_stride) != 0)
      refuse("packed", "is 0, and a field for packed sequences is set");
    return {};
  }
  SequenceBounds bounds{.query_tokens = token_count(desc.query_tokens, "query_tokens"),
                        .key_tokens = token_count(desc.key_tokens, "key_tokens")};
  bounds.most_queries = std::min(positive(desc.max_query_len, "max_query_len"), bounds.query_tokens);
  bounds.most_keys = std::min(positive(desc.max_key_len, "max_key_len"), kMostPackedTokens);
  if (desc.page_size == 0) {
    bounds.most_keys = std::min(bounds.most_keys, bounds.key_tokens);
    return bounds;
  }
  if (desc.page_size < kSmallestPage || !std::has_single_bit<uint64_t>(desc.page_size))
    refuse("page_size",
           fmt::format("must be a power of two, at least {}, not {}", kSmallestPage, desc.page_size));
  const int64_t pages = ceil_div(bounds.most_keys, token_count(desc.page_size, "page_size"));
  bounds.table_stride = desc.table_stride == 0 ? pages : token_count(desc.table_stride, "table_stride");
  if (bounds.table_stride < pages)
    refuse("table_stride", fmt::format("is {}, and max_key_len needs {} pages", bounds.table_stride, pages));
  return bounds;
}

void read_lengths(const tiletune_attention_desc& desc, const SequenceBounds& bounds,
                  AttentionProblem& problem) {
  int64_t queries = desc.seq_q;
  int64_t keys = desc.seq_k;
  if (problem.packed && queries == 0) queries = ceil_div(bounds.query_tokens, problem.g);
  if (problem.packed && keys == 0) {
    // Pages may be shared or unused, so their number says nothing about the lengths.
    keys = problem.is_paged() ? bounds.most_keys
                              : std::min(ceil_div(bounds.key_tokens, problem.g), bounds.most_keys);
    keys = std::min(keys, std::max<int64_t>(1, kMostPackedTokens / problem.g));
  }
  problem.seq_q = positive(queries, "seq_q");
  problem.seq_k = positive(keys, "seq_k");
}

void read_masks(const tiletune_attention_desc& desc, int64_t planned_keys, AttentionProblem& problem) {
  if (desc.sliding_window < 0) refuse("sliding_window", "must not be negative");
  // A window that masks nothing is treated as no window. This also keeps it within the kernels' 32-bit
  // positions.
  const int64_t longest =
      problem.packed ? kMostPackedTokens : std::max({problem.seq_q, problem.seq_k, planned_keys});
  problem.sliding_window = desc.sliding_window < longest ? desc.sliding_window : 0;
  problem.causal = desc.causal != 0;
  if ((problem.causal || problem.sliding_window > 0) && (desc.align_bottom != 0 || problem.packed))
    problem.causal_align = CausalAlign::bottom;
}

void read_types(const tiletune_attention_desc& desc, AttentionProblem& problem) {
  problem.type = type_of(desc.q, "q");
  problem.out_type = type_of(desc.out, "out");
  if (const DataType keys = type_of(desc.k, "k"); keys != problem.type) {
    if (!is_fp8(keys) || size_of(problem.type) != 2)
      refuse("k", "must have q's type, or be an 8-bit float where q is f16 or bf16");
    problem.kv_type = keys;
  }
  if (!problem.shared_kv && type_of(desc.v, "v") != problem.value_type())
    refuse("v", problem.kv_type ? "must have k's type" : "must have q's type, or be f16 where q is i8");
  if (problem.with_scale && desc.score_scale.type != desc.out.type)
    refuse("score_scale", "must have the output's type");
  if (problem.with_bias && desc.bias.type != desc.out.type) refuse("bias", "must have the output's type");
  if (problem.with_mask && desc.mask.type != TILETUNE_I8) refuse("mask", "must be TILETUNE_I8");
}

AttentionProblem attention_problem_of(const tiletune_attention_desc& desc, const SequenceBounds& bounds,
                                      int64_t planned_keys) {
  if (desc.score_scale.transposed != 0) refuse("score_scale", "must be row-major");
  if (desc.mask.transposed != 0) refuse("mask", "must be row-major");
  AttentionProblem problem{
      .trans_q = desc.q.transposed != 0,
      .trans_k = desc.k.transposed == 0,  // AttentionProblem takes an untransposed K to be [dim, seq].
      .trans_v = desc.shared_kv == 0 && desc.v.transposed != 0,
      .trans_out = desc.out.transposed != 0,
      .return_lse = desc.return_lse != 0,
      .g = positive(desc.g, "g"),
      .heads_q = positive(desc.heads_q, "heads_q"),
      .heads_kv = positive(desc.heads_kv, "heads_kv"),
      .dim_qk = positive(desc.dim_qk, "dim_qk"),
      .dim_v = positive(desc.dim_v, "dim_v"),
      .with_scale = is_given(desc.score_scale),
      .with_bias = is_given(desc.bias),
      .trans_bias = is_given(desc.bias) && desc.bias.transposed != 0,
      .packed = desc.packed != 0,
      .page_size = desc.page_size,
      .softcap = desc.softcap != 0,
      .sinks = desc.sinks != 0,
      .shared_kv = desc.shared_kv != 0,
      .with_mask = is_given(desc.mask)};
  if (problem.packed) token_count(problem.g, "g");
  read_lengths(desc, bounds, problem);
  read_masks(desc, planned_keys, problem);
  if (problem.heads_q % problem.heads_kv != 0)
    refuse("the query heads", "must be a multiple of the key heads");
  read_types(desc, problem);
  if (const auto reason = why_senseless(problem)) throw InputError(*reason);
  return problem;
}

// In the order of kAttentionTensors.
PerTensor<Extents> attention_extents(const AttentionProblem& p, const SequenceBounds& bounds) {
  Extents queries{p.g, p.heads_q, p.seq_q, p.dim_qk};
  Extents keys{p.g, p.heads_kv, p.seq_k, p.dim_qk};
  if (p.packed) {
    queries = {1, p.heads_q, bounds.query_tokens, p.dim_qk};
    keys.batches = p.is_paged() ? bounds.key_tokens : 1;
    keys.rows = p.is_paged() ? p.page_size : bounds.key_tokens;
  }
  const auto with_columns = [](Extents extents, int64_t columns) {
    extents.columns = columns;
    return extents;
  };
  const Extents scores = with_columns(queries, p.seq_k);
  return {queries,
          keys,
          p.shared_kv ? keys : with_columns(keys, p.dim_v),
          scores,
          scores,
          scores,
          with_columns(queries, p.dim_v)};
}

// Contiguous packed tensors have their heads inside their tokens.
tiletune_tensor with_packed_strides(tiletune_tensor tensor, const Extents& extents, std::string_view name) {
  const auto times = [name](int64_t count, int64_t stride) {
    int64_t product = 0;
    if (__builtin_mul_overflow(count, stride, &product)) refuse(name, "spans more memory than there can be");
    return product;
  };
  if (tensor.head_stride == 0) tensor.head_stride = extents.columns;
  if (tensor.ld == 0) tensor.ld = times(extents.heads, std::max(tensor.head_stride, extents.columns));
  if (tensor.batch_stride == 0) tensor.batch_stride = times(extents.rows, std::max<int64_t>(tensor.ld, 1));
  return tensor;
}

// An axis of one element has a stride of no meaning, which must not make the scores look misaligned.
void drop_idle_strides(HeadsLayout& scores, const Extents& extents, bool transposed) {
  if (extents.batches == 1) scores.batch_stride = 0;
  if (extents.heads == 1) scores.head_stride = 0;
  if (extents.rows == 1 && !transposed) scores.ld = 0;
}

}  // namespace

DescribedAttention::DescribedAttention(const tiletune_attention_desc& desc, int64_t planned_keys) {
  // g++ 12 takes a write through a member pointer into `layout` itself for an overflow.
  AttentionLayout described{.sequences = bounds_of(desc)};
  problem = attention_problem_of(desc, described.sequences, planned_keys);
  const PerTensor<Extents> extents = attention_extents(problem, described.sequences);
  for (size_t index = 0; index < extents.size(); ++index) {
    const AttentionTensor& each = kAttentionTensors[index];
    tiletune_tensor tensor = each.is_keys() && problem.shared_kv ? desc.k : desc.*each.described;
    if (!is_given(tensor)) continue;
    if (problem.packed) tensor = with_packed_strides(tensor, extents[index], each.name);
    HeadsLayout strides = layout_of(tensor, extents[index], each.use, each.name);
    if (problem.packed && !(each.is_keys() && problem.is_paged())) strides.batch_stride = 0;
    if (each.use == Use::scores) drop_idle_strides(strides, extents[index], tensor.transposed != 0);
    described.*each.layout = strides;
    stored[index] = as_stored(tensor, extents[index]);
    element_bytes[index] = size_of(type_of(tensor, each.name));
  }
  layout = described;
  lse = {1, 1, extents.front().batches * problem.heads_q, extents.front().rows};
}

}  // namespace tiletune
