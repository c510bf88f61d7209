#include <algorithm>
#include <array>
#include <cmath>
#include <functional>

#include "db/formats/onnx/module/graph.hpp"

namespace tiletune::onnx_model {
namespace {

using Numbers = std::vector<double>;

bool is_among(std::string_view op, std::initializer_list<std::string_view> ops) {
  return std::ranges::find(ops, op) != ops.end();
}
bool is_integer(const Value& value) { return value.element == kInt64 || value.element == kInt32; }

// Every number of a small constant. It is empty for any other value.
Numbers all_numbers(const Value& value) {
  const int64_t count = element_count(*value.shape);
  if (count > kMostNumbers) return {};
  return value.is_one_number() ? Numbers(count, value.numbers[0]) : value.numbers;
}

std::optional<double> evaluate(const Node& node, const Numbers& x) {
  const std::string& op = node.op;
  const bool truncates = is_integer(*node.outputs[0]);
  if (x.size() == 1) {
    if (op == "Sqrt") return std::sqrt(x[0]);
    if (op == "Neg") return -x[0];
    if (op == "Abs") return std::abs(x[0]);
    if (op == "Not") return x[0] == 0;
    if (op == "Floor") return std::floor(x[0]);
    if (op == "Ceil") return std::ceil(x[0]);
    if (op == "Reciprocal") return 1 / x[0];
  } else if (x.size() == 2) {
    if (op == "Add") return x[0] + x[1];
    if (op == "Sub") return x[0] - x[1];
    if (op == "Mul") return x[0] * x[1];
    if (op == "Div") return truncates ? std::trunc(x[0] / x[1]) : x[0] / x[1];
    if (op == "Mod")
      return node.integer("fmod", 0) != 0 ? std::fmod(x[0], x[1]) : x[0] - x[1] * std::floor(x[0] / x[1]);
    if (op == "Pow") return std::pow(x[0], x[1]);
    if (op == "Min") return std::min(x[0], x[1]);
    if (op == "Max") return std::max(x[0], x[1]);
    if (op == "Equal") return x[0] == x[1];
    if (op == "Less") return x[0] < x[1];
    if (op == "Greater") return x[0] > x[1];
  } else if (x.size() == 3 && op == "Where") {
    return x[0] != 0 ? x[1] : x[2];
  }
  return std::nullopt;
}

// Each input must be a single repeated number, or have as many elements as the output.
Numbers fold_elementwise(const Node& node) {
  size_t count = 1;
  for (const Value* input : node.inputs) {
    if (input->is_one_number()) continue;
    if (input->numbers.empty() || std::ssize(input->numbers) != element_count(*node.outputs[0]->shape))
      return {};
    count = input->numbers.size();
  }
  Numbers results;
  for (size_t index = 0; index < count; ++index) {
    Numbers arguments;
    for (const Value* input : node.inputs)
      arguments.push_back(input->numbers[input->is_one_number() ? 0 : index]);
    const auto result = evaluate(node, arguments);
    if (!result) return {};
    results.push_back(*result);
  }
  return results;
}

Numbers picked(const Numbers& numbers, const Numbers& indices) {
  const auto size = static_cast<double>(numbers.size());
  Numbers results;
  for (const double index : indices) {
    if (!(index >= -size && index < size)) return {};
    results.push_back(numbers.at(static_cast<size_t>(index < 0 ? index + size : index)));
  }
  return results;
}

// The indices that a Slice or Shape selects. Their count is known, so the start and step determine them.
Numbers slice_indices(const Node& node, double size, int64_t count) {
  const auto number = [&](size_t index, double otherwise) {
    const Value* input = node.input(index);
    return input == nullptr ? otherwise : (input->is_one_number() ? input->numbers[0] : NAN);
  };
  const double step = number(4, 1);
  const double start =
      number(1, static_cast<double>(node.integer(node.op == "Shape" ? "start" : "starts", 0)));
  Numbers indices;
  for (int64_t index = 0; index < count && size > 0; ++index) {
    indices.push_back(std::clamp(start < 0 ? start + size : start, 0.0, size - 1) +
                      step * static_cast<double>(index));
  }
  return indices;
}

// Folds operators that rearrange elements. It handles only vectors, which is enough for shape arithmetic.
Numbers fold_vector(const Node& node, int64_t count) {
  const Value& first = *node.inputs[0];
  if (node.op == "Shape") {
    return picked(Numbers(first.shape->begin(), first.shape->end()),
                  slice_indices(node, static_cast<double>(first.shape->size()), count));
  }
  if (node.op == "Size") return {static_cast<double>(element_count(*first.shape))};
  if (first.shape->size() != 1) return fold_elementwise(node);
  const Numbers numbers = all_numbers(first);
  if (node.op == "Gather" && node.inputs.size() == 2) return picked(numbers, all_numbers(*node.inputs[1]));
  if (node.op == "Slice")
    return picked(numbers, slice_indices(node, static_cast<double>(numbers.size()), count));
  Numbers results;
  if (node.op == "Concat") {
    for (const Value* input : node.inputs)
      std::ranges::copy(all_numbers(*input), std::back_inserter(results));
    return std::ssize(results) == count ? results : Numbers();
  }
  if (node.op != "ReduceProd" || numbers.empty()) return fold_elementwise(node);
  results = {1};
  for (const double number : numbers) results[0] *= number;
  return results;
}

Numbers fold(const Node& node) {
  const Value& first = *node.inputs[0];
  const Value& output = *node.outputs[0];
  if (is_among(node.op, {"Identity", "Reshape", "Unsqueeze", "Squeeze", "Flatten"})) return first.numbers;
  if (is_among(node.op, {"Expand", "Tile", "Transpose", "Slice", "Gather"}) && first.is_one_number())
    return first.numbers;
  if (is_among(node.op, {"Cast", "CastLike"})) {
    Numbers numbers = first.numbers;
    for (double& number : numbers) number = is_integer(output) ? std::trunc(number) : number;
    return numbers;
  }
  const int64_t count = element_count(*output.shape);
  return count <= kMostNumbers ? fold_vector(node, count) : fold_elementwise(node);
}

}  // namespace

void fold_constants(const Node& node) {
  Value& output = *node.outputs[0];
  const auto is_known = [](const Value* input) { return input != nullptr && input->shape; };
  if (!output.shape || !output.numbers.empty() || node.inputs.empty() ||
      !std::ranges::all_of(node.inputs, is_known))
    return;
  Numbers numbers = fold(node);
  if (!numbers.empty() && std::ranges::adjacent_find(numbers, std::not_equal_to<>()) == numbers.end())
    numbers.resize(1);
  if (numbers.size() == 1 || std::ssize(numbers) == element_count(*output.shape))
    output.numbers = std::move(numbers);
}

}  // namespace tiletune::onnx_model
