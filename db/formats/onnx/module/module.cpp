#include "db/formats/onnx/module/module.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <set>

#include "base/text.hpp"
#include "db/formats/onnx/module/attention_node.hpp"
#include "db/formats/onnx/module/product.hpp"
#include "schemas/ops/attention.hpp"

namespace tiletune::onnx_model {
namespace {

// Matches the nodes between attention's two products. Every value along the way must have only one user.
class AttentionChain {
 public:
  AttentionChain(const Product& first, int64_t opset) : value_(first.node->outputs[0]), opset_(opset) {}

  std::optional<Product> follow() {
    while (const Node* node = only_user()) {
      if (!has_softmax_ && node->op == "Softmax") {
        if (!is_over_last_axis(*node)) break;
        has_softmax_ = true;
      } else if (!keeps_values(*node) && (has_softmax_ || !takes_scale_or_bias(*node))) {
        const auto second = has_softmax_ ? product_of(*node) : std::nullopt;
        return second && second->a.value == value_ && !second->a.transposed ? second : std::nullopt;
      }
      if (!node->outputs[0]->shape || !value_->shape ||
          element_count(*node->outputs[0]->shape) != element_count(*value_->shape))
        break;
      value_ = node->outputs[0];
    }
    return std::nullopt;
  }

  bool with_scale = false;
  bool with_bias = false;

 private:
  const Node* only_user() const {
    const auto& users = value_->users;
    if (value_->leaves_graph) return nullptr;
    return users.size() == 1 || is_nan_guard(users) ? users.back() : nullptr;
  }

  // PyTorch zeroes fully masked rows by Where(IsNaN(p), 0, p).
  static bool is_nan_guard(const std::vector<const Node*>& users) {
    return users.size() == 2 && users[0]->op == "IsNaN" && users[1]->op == "Where" &&
           users[1]->input(0) == users[0]->outputs[0];
  }

  bool is_over_last_axis(const Node& softmax) const {
    const int64_t axis = softmax.integer("axis", opset_ >= 13 ? -1 : 1);
    return axis == -1 || (value_->shape && axis == std::ssize(*value_->shape) - 1);
  }

  bool keeps_values(const Node& node) const {
    const bool requantizes = node.op.ends_with("QuantizeLinear") && node.input(0) == value_;
    return converted_input(node) == value_ || requantizes || keeps_matrices(node) ||
           is_nan_guard(value_->users);
  }

  bool takes_scale_or_bias(const Node& node) {
    if (node.inputs.size() < 2 || std::ranges::count(node.inputs, nullptr) > 0) return false;
    const bool is_first = node.input(0) == value_;
    const Value& other = *node.input(is_first ? 1 : 0);
    // Some models clamp masked scores to the type's lowest value.
    if (node.op == "Max" && with_bias) return other.is_one_number() || other.shape == Shape();
    if (node.op == "Mul" || (node.op == "Div" && is_first)) return with_scale = true;
    if (node.op != "Add" && !(node.op == "Sub" && is_first) && !(node.op == "Where" && !is_first))
      return false;
    // A constant addend or uniform mask cancels out in the softmax, so it does not count as a bias.
    with_bias = with_bias || !other.is_one_number();
    return true;
  }

  const Value* value_;
  int64_t opset_;
  bool has_softmax_ = false;
};

// Grouped-query attention repeats key heads with Unsqueeze, Expand and Reshape. Returns the repeat count.
int64_t head_repeats(const Value* value) {
  while (value != nullptr && value->producer != nullptr) {
    const Node& node = *value->producer;
    const Value* input = node.input(0);
    if (node.op == "Expand" && input != nullptr && input->shape && value->shape &&
        value->shape->size() == 5) {
      Shape unrepeated = *value->shape;
      unrepeated[2] = 1;
      return *input->shape == unrepeated ? std::max<int64_t>((*value->shape)[2], 1) : 1;
    }
    value = node.op == "Transpose" || node.op == "Reshape" ? input : converted_input(node);
  }
  return 1;
}

std::optional<AttentionProblem> chained_attention(const Product& first, const Product& second,
                                                  const AttentionChain& chain) {
  const auto gemm = gemm_of(first);
  const auto out_type = data_type_of(second.a.value->element);
  if (!gemm || !gemm_of(second) || gemm->a_type != gemm->b_type) return std::nullopt;
  // A saturated count would give a wrong batch size below. Leave it as a gemm, which gets a clear error.
  if (gemm->g == kMostElements || gemm->m == kMostElements) return std::nullopt;
  const Shape batch = broadcast(first.a.batch, first.b.batch);
  if (element_count(broadcast(second.a.batch, second.b.batch)) != element_count(batch)) return std::nullopt;
  const int64_t heads = batch.size() >= 2 ? batch.back() : 1;
  const bool shares_one_head = element_count({element_count(first.b.batch), heads}) == element_count(batch) &&
                               element_count(second.b.batch) == element_count(first.b.batch);
  int64_t repeats = shares_one_head ? heads : head_repeats(first.b.value);
  if (heads % repeats != 0 || (!shares_one_head && repeats != head_repeats(second.b.value))) repeats = 1;
  const bool keeps_output = size_of(gemm->a_type) == 1 && size_of(*out_type) == 2;
  return AttentionProblem{.type = gemm->a_type,
                          .out_type = keeps_output ? *out_type : usual_attention_output(gemm->a_type),
                          .trans_q = first.a.transposed,
                          .trans_k = first.b.transposed,
                          .trans_v = second.b.transposed,
                          .g = element_count(batch) / heads,
                          .seq_q = first.a.rows,
                          .seq_k = first.b.columns,
                          .heads_q = heads,
                          .heads_kv = heads / repeats,
                          .dim_qk = first.a.columns,
                          .dim_v = second.b.columns,
                          .with_scale = chain.with_scale,
                          .with_bias = chain.with_bias};
}

bool multiplies_matrices(const Node& node) {
  return node.hides_products || node.op == "Einsum" ||
         std::ranges::any_of(std::array{"MatMul", "Gemm", "Attention"},
                             [&](auto word) { return node.op.find(word) != std::string::npos; });
}

void add_problem(const Node& node, int64_t opset, std::set<const Node*>& fused, OnnxReply& reply) {
  if (const auto attention = attention_of(node)) return reply.problems.push_back(to_string(*attention));
  const auto product = product_of(node);
  const auto gemm = product ? gemm_of(*product) : std::nullopt;
  if (!gemm) {
    if (!multiplies_matrices(node)) return;
    return reply.warnings.push_back(fmt::format("left out {} {}: its form, type or size gives no problem",
                                                excerpt(node.op), excerpt(node.name)));
  }
  AttentionChain chain(*product, opset);
  const auto second = chain.follow();
  const auto attention = second ? chained_attention(*product, *second, chain) : std::nullopt;
  if (attention) fused.insert(second->node);
  reply.problems.push_back(attention ? to_string(*attention) : to_string(*gemm));
}

void find_problems(const Graph& graph, OnnxReply& reply) {
  std::set<const Node*> fused;
  std::string first_unknown;
  for (const Node& node : graph.nodes) {
    try {
      if (!fused.contains(&node)) add_problem(node, graph.opset, fused, reply);
    } catch (const UnknownSizes& error) {
      if (first_unknown.empty()) first_unknown = error.what();
      reply.warnings.push_back(fmt::format("left out, as {}", error.what()));
    }
  }
  if (!reply.problems.empty()) return;
  if (!first_unknown.empty()) throw InputError(first_unknown);
  reply.warnings.emplace_back("it gives no gemm or attention problem");
}

}  // namespace
}  // namespace tiletune::onnx_model

void tiletune::tiletune_onnx_problems(const OnnxRequest* request, OnnxReply* reply) {
  try {
    onnx_model::Graph graph;
    onnx_model::load_graph(request->model, request->dims, graph);
    onnx_model::find_problems(graph, *reply);
  } catch (const std::exception& error) {
    reply->error = error.what();
  }
}
