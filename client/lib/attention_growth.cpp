#include "client/lib/attention_growth.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <bit>

#include "client/lib/lookup.hpp"
#include "kernels/space/space.hpp"
#include "kernels/space/target.hpp"

namespace tiletune {
namespace {

// Fewer keys than this are at most one step of a kernel.
constexpr int64_t kFewestPlannedKeys = 128;

int64_t power_of_two_from(int64_t value) { return static_cast<int64_t>(std::bit_ceil<uint64_t>(value)); }

bool has_keys_as_rows(const AttentionProblem& problem) { return problem.trans_k && !problem.trans_v; }

// With as many queries as keys, or more, the keys are not a cache.
bool may_grow(const AttentionProblem& problem) {
  return problem.packed ||
         (has_keys_as_rows(problem) && (problem.seq_q < problem.seq_k || problem.seq_q == 1));
}

// In bytes, up to 16.
int64_t stride_alignment(int64_t stride, int element_bytes) {
  const int64_t bits = (stride * element_bytes) | 16;
  return bits & -bits;
}

// The strides of a tensor that has grown to `stored`, each as aligned as before and no more.
void grow_strides(tiletune_tensor& tensor, const HeadsLayout& own, const Extents& stored, int element_bytes,
                  bool keeps_ld) {
  int64_t span = stored.columns;
  const auto next = [&](int64_t stride, int64_t length, bool keeps) -> int64_t {
    if (stride == 0) return TILETUNE_BROADCAST;
    if (!keeps) {
      const int64_t alignment = stride_alignment(stride, element_bytes) % 16;
      stride = (round_up(span * element_bytes, 16) + alignment) / element_bytes;
    }
    span = std::max(span, stride * length);
    return stride;
  };
  tensor.ld = next(own.ld, stored.rows, keeps_ld);
  tensor.head_stride = next(own.head_stride, stored.heads, keeps_ld && own.head_stride < own.ld);
  tensor.batch_stride = next(own.batch_stride, stored.batches, false);
}

void grow_bounds(tiletune_attention_desc& desc, const SequenceBounds& own, const AttentionProblem& planned) {
  // The bounds that may be anything at a launch are those that a sweep times.
  const SequenceBounds swept = dense_layout(planned).sequences;
  desc.query_tokens = std::max(swept.query_tokens, own.query_tokens);
  desc.max_query_len =
      own.most_queries <= swept.most_queries ? swept.most_queries : power_of_two_from(own.most_queries);
  desc.key_tokens = swept.key_tokens;
  desc.max_key_len = swept.most_keys;
  desc.table_stride = swept.table_stride;
}

void check_at_most(int64_t actual, int64_t planned, std::string_view name) {
  if (actual > planned) refuse(name, fmt::format("is {}, and the plan is for at most {}", actual, planned));
}

void check_strides_fit(const AttentionTensor& tensor, const HeadsLayout& actual, const HeadsLayout& planned,
                       int element_bytes) {
  if (tensor.use != Use::scores && actual.ld != planned.ld)
    refuse(tensor.name, fmt::format("has ld {}, and the plan has {}", actual.ld, planned.ld));
  for (const auto stride : {&HeadsLayout::ld, &HeadsLayout::head_stride, &HeadsLayout::batch_stride}) {
    if ((actual.*stride == 0) != (planned.*stride == 0))
      refuse(tensor.name, "must broadcast along the same axes as in the plan");
    const int64_t needed = stride_alignment(planned.*stride, element_bytes);
    if (stride_alignment(actual.*stride, element_bytes) < needed) {
      refuse(tensor.name,
             fmt::format("has a stride of {} elements, and the plan needs a multiple of {} bytes",
                         actual.*stride, needed));
    }
  }
}

AttentionProblem rounded_problem(const AttentionProblem& problem) {
  if (!may_grow(problem)) return problem;
  AttentionProblem rounded = problem;
  if (problem.packed) rounded.seq_q = power_of_two_from(problem.seq_q);
  if (problem.is_paged()) {
    // Only the longest sequence is known. It is taken to be as far above the mean as in a sweep.
    const int64_t longest = dense_layout(problem).sequences.most_keys;
    rounded.seq_k = std::max(rounded.seq_q, ceil_div(problem.seq_k, longest / problem.seq_k));
  }
  rounded.seq_k = std::max(kFewestPlannedKeys, power_of_two_from(rounded.seq_k));
  return why_declined(rounded) ? problem : rounded;
}

tiletune_attention_desc desc_to_plan(const tiletune_attention_desc& desc, const AttentionProblem& planned) {
  const DescribedAttention own(desc);
  if (!may_grow(own.problem)) return desc;
  tiletune_attention_desc grown = desc;
  grown.seq_q = planned.seq_q;
  grown.seq_k = planned.seq_k;
  if (planned.packed) grow_bounds(grown, own.layout.sequences, planned);

  tiletune_attention_desc contiguous = grown;
  for (const AttentionTensor& each : kAttentionTensors) {
    tiletune_tensor& tensor = contiguous.*each.described;
    tensor = {.type = tensor.type, .transposed = tensor.transposed};
  }
  const PerTensor<Extents> stored = DescribedAttention(contiguous).stored;
  for (size_t index = 0; index < stored.size(); ++index) {
    const AttentionTensor& each = kAttentionTensors[index];
    const bool grows =
        planned.packed ? !(each.is_keys() && planned.is_paged()) : each.is_keys() || each.use == Use::scores;
    if (!grows || own.element_bytes[index] == 0) continue;
    tiletune_tensor& tensor = grown.*each.described;
    grow_strides(tensor, own.layout.*each.layout, stored[index], own.element_bytes[index],
                 each.use != Use::scores);
    if (planned.packed) tensor.batch_stride = 0;
  }
  return grown;
}

}  // namespace

tiletune_attention_desc rounded_desc(const DeviceInfo& device, const tiletune_attention_desc& desc) {
  const AttentionProblem own = DescribedAttention(desc).problem;
  const AttentionProblem rounded = rounded_problem(own);
  const tiletune_attention_desc grown = desc_to_plan(desc, rounded);
  if (rounded == own) return grown;
  const bool keeps_lengths =
      desc.perfconfig != nullptr
          ? why_inapplicable(device.target, DescribedAttention(grown).problem, desc.perfconfig).has_value()
          : is_tuned(device, own);
  return keeps_lengths ? desc_to_plan(desc, own) : grown;
}

void check_fits(const DescribedAttention& actual, const DescribedAttention& planned) {
  AttentionProblem resized = actual.problem;
  const AttentionProblem& problem = planned.problem;
  if (problem.packed) {
    check_at_most(actual.layout.sequences.query_tokens, planned.layout.sequences.query_tokens,
                  "query_tokens");
    check_at_most(actual.layout.sequences.most_queries, planned.layout.sequences.most_queries,
                  "max_query_len");
    resized.seq_q = problem.seq_q;
  } else {
    check_at_most(resized.seq_k, problem.seq_k, "seq_k");
    if (resized.seq_k != problem.seq_k && !has_keys_as_rows(problem))
      refuse("seq_k", "must be the plan's where k or v is transposed");
  }
  resized.seq_k = problem.seq_k;
  if (resized != problem) {
    refuse("the launch", fmt::format("is of '{}', which the plan for '{}' cannot run",
                                     to_string(Problem(actual.problem)), to_string(Problem(problem))));
  }
  for (size_t index = 0; index < kAttentionTensors.size(); ++index) {
    const AttentionTensor& each = kAttentionTensors[index];
    check_strides_fit(each, actual.layout.*each.layout, planned.layout.*each.layout,
                      actual.element_bytes[index]);
  }
}

}  // namespace tiletune
