#include "db/formats/onnx/module/attention_node.hpp"

#include "db/formats/onnx/module/product.hpp"
#include "schemas/ops/attention.hpp"

namespace tiletune::onnx_model {
namespace {

enum Input : size_t { kQuery, kKey, kValue, kMask, kPastKey };

struct Heads {
  int64_t batch, heads, length, width;
};

// A 3-D input is [batch, length, heads * width].
std::optional<Heads> heads_of(const Value* value, int64_t stated_heads) {
  if (value == nullptr || !value->shape || element_count(*value->shape) == 0) return std::nullopt;
  const Shape& shape = *value->shape;
  if (shape.size() == 4) return Heads{shape[0], shape[1], shape[2], shape[3]};
  if (shape.size() != 3 || stated_heads < 1 || shape[2] % stated_heads != 0) return std::nullopt;
  return Heads{shape[0], stated_heads, shape[1], shape[2] / stated_heads};
}

}  // namespace

std::optional<AttentionProblem> attention_of(const Node& node) {
  if (node.op != "Attention") return std::nullopt;
  const auto query = heads_of(node.input(kQuery), node.integer("q_num_heads", 0));
  const auto key = heads_of(node.input(kKey), node.integer("kv_num_heads", 0));
  const auto value = heads_of(node.input(kValue), node.integer("kv_num_heads", 0));
  const auto type = query ? data_type_of(node.input(kQuery)->element) : std::nullopt;
  const Value* past_key = node.input(kPastKey);
  if (!type || !key || !value || (past_key != nullptr && !past_key->shape)) return std::nullopt;
  const int64_t past = heads_of(past_key, 0).value_or(Heads{}).length;
  const bool causal = node.integer("is_causal", 0) != 0;
  return AttentionProblem{.type = *type,
                          .out_type = usual_attention_output(*type),
                          .causal = causal,
                          .causal_align = causal && past > 0 ? CausalAlign::bottom : CausalAlign::top,
                          .g = query->batch,
                          .seq_q = query->length,
                          .seq_k = element_count({past}) + element_count({key->length}),
                          .heads_q = query->heads,
                          .heads_kv = key->heads,
                          .dim_qk = query->width,
                          .dim_v = value->width,
                          .with_bias = node.input(kMask) != nullptr};
}

bool infer_attention(const Node& node) {
  const auto problem = attention_of(node);
  if (!problem) return false;
  const AttentionProblem& p = *problem;
  const bool has_head_axis = node.input(kQuery)->shape->size() == 4;
  // In order: the output, the present key and value caches, and the scores.
  const Shape shapes[] = {has_head_axis ? Shape{p.g, p.heads_q, p.seq_q, p.dim_v}
                                        : Shape{p.g, p.seq_q, element_count({p.heads_q, p.dim_v})},
                          {p.g, p.heads_kv, p.seq_k, p.dim_qk},
                          {p.g, p.heads_kv, p.seq_k, p.dim_v},
                          {p.g, p.heads_q, p.seq_q, p.seq_k}};
  for (size_t index = 0; index < std::min(node.outputs.size(), std::size(shapes)); ++index) {
    node.outputs[index]->shape = shapes[index];
    node.outputs[index]->element = node.input(kQuery)->element;
  }
  return true;
}

}  // namespace tiletune::onnx_model
