#include "db/formats/onnx/module/product.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "base/text.hpp"
#include "schemas/ops/gemm.hpp"

namespace tiletune::onnx_model {
namespace {

// An Einsum's subscripts: one term per input, then the output's. An ellipsis is shortened to one dot.
std::vector<std::string> subscripts(const Node& node) {
  std::string equation = node.equation;
  std::erase_if(equation, is_blank);
  const size_t arrow = equation.find("->");
  if (node.op != "Einsum" || arrow == std::string::npos) return {};
  equation.replace(arrow, 2, ",");
  std::vector<std::string> terms;
  for (const auto term : split(equation, ',')) {
    terms.emplace_back(term);
    if (const size_t dots = term.find("..."); dots != std::string_view::npos) terms.back().erase(dots, 2);
  }
  return terms.size() == node.inputs.size() + 1 ? terms : std::vector<std::string>();
}

// Follows the value back through transposes and conversions, which a compiler fuses into the product. Axes
// count back from the last, which is -1.
void trace_storage(Operand& operand, int64_t row_axis) {
  operand.element = operand.value->element;
  for (const Value* value = operand.value; value != nullptr && value->producer != nullptr && value->shape;) {
    const Node& node = *value->producer;
    const auto rank = std::ssize(*value->shape);
    if (node.op == "Transpose" && row_axis >= -rank) {
      const auto order = node.integers.find("perm");
      const bool is_given = order != node.integers.end() && std::ssize(order->second) == rank;
      row_axis = is_given ? std::clamp<int64_t>(order->second[rank + row_axis], 0, rank - 1) - rank
                          : -1 - rank - row_axis;
      value = node.input(0);
    } else {
      value = keeps_matrices(node) && row_axis >= -2 ? node.input(0) : converted_input(node);
      if (value != nullptr && node.op.ends_with("DequantizeLinear")) operand.element = value->element;
    }
  }
  operand.transposed = row_axis == -1;
}

Operand operand_of(const Node& node, size_t index, bool swapped, bool is_left) {
  const Value* value = node.input(index);
  if (value == nullptr || (value->shape && value->shape->empty())) {
    throw InputError(fmt::format("{} {} lacks a matrix", node.op, excerpt(node.name)));
  }
  if (!value->shape)
    throw UnknownSizes(
        fmt::format("the sizes of {} {} are unknown: {}", node.op, excerpt(node.name), value->why_unknown));
  Shape shape = *value->shape;
  if (shape.size() == 1) shape = is_left ? Shape{1, shape[0]} : Shape{shape[0], 1};
  Operand operand{.value = value,
                  .batch = Shape(shape.begin(), shape.end() - 2),
                  .rows = shape.end()[-2],
                  .columns = shape.back()};
  if (swapped) std::swap(operand.rows, operand.columns);
  trace_storage(operand, swapped ? -1 : -2);
  return operand;
}

std::optional<Product> einsum_product(const Node& node) {
  const auto terms = subscripts(node);
  if (terms.size() != 3 ||
      std::ranges::any_of(terms, [](const std::string& term) { return term.size() < 2; }))
    return std::nullopt;
  const auto matrix = [&](size_t term) { return terms[term].substr(terms[term].size() - 2); };
  const auto batch = [&](size_t term) { return terms[term].substr(0, terms[term].size() - 2); };
  const char row = matrix(2)[0];
  const char column = matrix(2)[1];
  const bool swaps_a = matrix(0)[1] == row;
  const bool swaps_b = matrix(1)[0] == column;
  const char inner = matrix(0)[swaps_a ? 0 : 1];
  const bool is_matmul = matrix(0)[swaps_a ? 1 : 0] == row && matrix(1)[swaps_b ? 0 : 1] == column &&
                         matrix(1)[swaps_b ? 1 : 0] == inner && terms[2].find(inner) == std::string::npos &&
                         batch(0) == batch(2) && (batch(1) == batch(2) || batch(1).empty());
  if (!is_matmul) return std::nullopt;
  return Product{&node, operand_of(node, 0, swaps_a, true), operand_of(node, 1, swaps_b, false)};
}

std::optional<Product> unchecked_product(const Node& node) {
  if (node.op == "Einsum") return einsum_product(node);
  const bool is_gemm = node.op == "Gemm";
  if (!is_gemm && node.op != "MatMul" && node.op != "MatMulInteger" && node.op != "QLinearMatMul")
    return std::nullopt;
  return Product{
      &node, operand_of(node, 0, is_gemm && node.integer("transA", 0) != 0, true),
      operand_of(node, node.op == "QLinearMatMul" ? 3 : 1, is_gemm && node.integer("transB", 0) != 0, false)};
}

}  // namespace

bool keeps_matrices(const Node& node) {
  const Value* input = node.op == "Reshape" ? node.input(0) : nullptr;
  const auto& after = node.outputs[0]->shape;
  if (input == nullptr || !input->shape || input->shape->size() < 2 || !after || after->size() < 2)
    return false;
  return std::equal(after->end() - 2, after->end(), input->shape->end() - 2);
}

const Value* converted_input(const Node& node) {
  const std::string& op = node.op;
  if (op == "Cast" || op == "CastLike" || op == "Identity" || op == "Dropout" ||
      op.ends_with("DequantizeLinear"))
    return node.input(0);
  if ((op != "Mul" && op != "Div") || node.input(0) == nullptr || node.input(1) == nullptr) return nullptr;
  const auto is_one_number = [](const Value& value) {
    return value.is_one_number() || (value.shape && element_count(*value.shape) == 1);
  };
  if (is_one_number(*node.input(1))) return node.input(0);
  return op == "Mul" && is_one_number(*node.input(0)) ? node.input(1) : nullptr;
}

std::optional<Product> product_of(const Node& node) {
  auto product = unchecked_product(node);
  if (product && product->a.columns != product->b.rows) {
    throw InputError(fmt::format("{} {} multiplies {} columns by {} rows; are the sizes right?", node.op,
                                 excerpt(node.name), product->a.columns, product->b.rows));
  }
  return product;
}

std::optional<DataType> data_type_of(int element) {
  switch (element) {
    case kFloat:
      return DataType::f32;
    case kFloat16:
      return DataType::f16;
    case kBfloat16:
      return DataType::bf16;
    case kInt8:
    case kUint8:
      return DataType::i8;
    case kE4m3:
      return DataType::e4m3;
    case kE4m3Fnuz:
      return DataType::e4m3fnuz;
    case kE5m2:
      return DataType::e5m2;
    case kE5m2Fnuz:
      return DataType::e5m2fnuz;
    default:
      return std::nullopt;
  }
}

Shape broadcast(Shape left, Shape right) {
  if (left.size() < right.size()) std::swap(left, right);
  std::transform(right.rbegin(), right.rend(), left.rbegin(), left.rbegin(),
                 [](int64_t a, int64_t b) { return a == 1 ? b : a; });
  return left;
}

std::optional<GemmProblem> gemm_of(const Product& product) {
  const auto& [node, a, b] = product;
  const auto computed = data_type_of(a.value->element);
  if (!computed) return std::nullopt;
  GemmProblem gemm{.a_type = data_type_of(a.element).value_or(*computed),
                   .b_type = data_type_of(b.element).value_or(*computed),
                   .out_type = *computed,
                   .trans_a = a.transposed,
                   .trans_b = b.transposed,
                   .g = element_count(broadcast(a.batch, b.batch)),
                   .m = a.rows,
                   .n = b.columns,
                   .k = a.columns};
  // With only one side quantized, the product runs in the wider type.
  if (gemm.a_type != gemm.b_type && !(is_fp8(gemm.a_type) && is_fp8(gemm.b_type)))
    gemm.a_type = gemm.b_type = *computed;
  if (gemm.a_type == DataType::i8) gemm.out_type = node->op == "QLinearMatMul" ? DataType::i8 : DataType::i32;
  // A batch that shares one weight matrix is folded into M.
  if (element_count(b.batch) == 1 && !a.transposed)
    gemm.m = element_count({std::exchange(gemm.g, 1), gemm.m});
  return element_count({gemm.g, gemm.m, gemm.n, gemm.k}) > 0 ? std::optional(gemm) : std::nullopt;
}

bool infer_einsum(const Node& node) {
  const auto terms = subscripts(node);
  if (terms.empty() || std::ranges::count(node.inputs, nullptr) > 0) return false;
  std::map<char, Shape> sizes;
  for (size_t index = 0; index < node.inputs.size(); ++index) {
    const Shape& shape = *node.inputs[index]->shape;
    auto axis = shape.begin();
    for (const char letter : terms[index]) {
      const auto count = letter == '.' ? std::ssize(shape) + 1 - std::ssize(terms[index]) : 1;
      if (count < 0 || count > shape.end() - axis) return false;
      sizes[letter] = broadcast(sizes[letter], Shape(axis, axis + count));
      axis += count;
    }
    node.outputs[0]->element = node.inputs[index]->element;
  }
  Shape& shape = node.outputs[0]->shape.emplace();
  for (const char letter : terms.back())
    shape.insert(shape.end(), sizes[letter].begin(), sizes[letter].end());
  return true;
}

}  // namespace tiletune::onnx_model
