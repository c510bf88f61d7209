#include "db/formats/onnx/module/protos.hpp"

#include <fmt/format.h>
#include <onnx/defs/schema.h>
#include <onnx/shape_inference/implementation.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <functional>

#include "base/error.hpp"
#include "base/text.hpp"
#include "db/formats/onnx/module/attention_node.hpp"
#include "db/formats/onnx/module/product.hpp"

namespace tiletune::onnx_model {
namespace {

template <class Range>
void keep_numbers(const Range& numbers, Value& value) {
  if (numbers.empty() || static_cast<int64_t>(numbers.size()) != element_count(*value.shape)) return;
  if (std::adjacent_find(numbers.begin(), numbers.end(), std::not_equal_to<>()) == numbers.end()) {
    value.numbers = {static_cast<double>(*numbers.begin())};
  } else if (static_cast<int64_t>(numbers.size()) <= kMostNumbers) {
    value.numbers.assign(numbers.begin(), numbers.end());
  }
}

template <class T>
void keep_raw_numbers(std::string_view bytes, Value& value) {
  if (bytes.empty() || bytes.size() != element_count(*value.shape) * sizeof(T)) return;
  const bool all_equal = bytes.substr(sizeof(T)) == bytes.substr(0, bytes.size() - sizeof(T));
  if (!all_equal && element_count(*value.shape) > kMostNumbers) return;
  for (size_t at = 0; at < (all_equal ? 1 : bytes.size()); at += sizeof(T)) {
    T number;
    std::memcpy(&number, bytes.data() + at, sizeof(T));
    value.numbers.push_back(static_cast<double>(number));
  }
}

void read_constant(const onnx::NodeProto& proto, Value& value) {
  for (const auto& attribute : proto.attribute()) {
    const std::string& name = attribute.name();
    if (name == "value") return read_tensor(attribute.t(), value);
    value.element = name.starts_with("value_int") ? kInt64 : kFloat;
    value.shape = name.ends_with('s') ? Shape{attribute.ints_size() + attribute.floats_size()} : Shape{};
    if (name == "value_int" || name == "value_float")
      value.numbers = {name == "value_int" ? static_cast<double>(attribute.i()) : attribute.f()};
    keep_numbers(attribute.ints(), value);
    keep_numbers(attribute.floats(), value);
  }
}

std::optional<std::vector<int64_t>> integers_of(const Value& value) {
  if (!value.shape || element_count(*value.shape) > kMostNumbers) return std::nullopt;
  if (value.numbers.empty() && element_count(*value.shape) > 0) return std::nullopt;
  std::vector<int64_t> integers(element_count(*value.shape));
  for (size_t index = 0; index < integers.size(); ++index) {
    const double number = value.numbers[value.is_one_number() ? 0 : index];
    integers[index] = number == number ? static_cast<int64_t>(std::clamp(number, -0x1p62, 0x1p62)) : 0;
  }
  return integers;
}

void declare_input(const std::string& name, const Value& value, onnx::GraphProto& graph) {
  const bool is_index = value.element == kInt64 || value.element == kInt32;
  const auto integers = integers_of(value);
  if (integers && (is_index || value.element == kFloat)) {
    onnx::TensorProto& tensor = *graph.add_initializer();
    tensor.set_name(name);
    tensor.set_data_type(value.element);
    for (const int64_t size : *value.shape) tensor.add_dims(size);
    for (size_t index = 0; index < integers->size(); ++index) {
      if (value.element == kInt64) tensor.add_int64_data((*integers)[index]);
      if (value.element == kInt32) tensor.add_int32_data(static_cast<int32_t>((*integers)[index]));
      if (value.element == kFloat)
        tensor.add_float_data(static_cast<float>(value.numbers[value.is_one_number() ? 0 : index]));
    }
  }
  onnx::ValueInfoProto& input = *graph.add_input();
  input.set_name(name);
  auto& type = *input.mutable_type()->mutable_tensor_type();
  type.set_elem_type(value.element);
  auto& shape = *type.mutable_shape();
  for (const int64_t size : *value.shape) shape.add_dim()->set_dim_value(size);
}

void add_integers(onnx::NodeProto& proto, const std::string& name, const std::vector<int64_t>& integers) {
  onnx::AttributeProto& attribute = *proto.add_attribute();
  attribute.set_name(name);
  attribute.set_type(onnx::AttributeProto::INTS);
  for (const int64_t integer : integers) attribute.add_ints(integer);
}

// Opset 18 moved some attributes into inputs, which an older ONNX library would ignore. This rewrites the
// node in the older form, and returns the opset to use for it.
int64_t respell_for_old_library(const Node& node, int64_t opset, onnx::NodeProto& proto) {
  constexpr int64_t kBeforeTheMoves = 12;
  if (opset < 18) return opset;
  if (node.op.starts_with("Reduce") && node.input(1) != nullptr) {
    const auto axes = integers_of(*node.input(1));
    if (!axes) throw InputError("its axes are not constant");
    add_integers(proto, "axes", *axes);
    proto.mutable_input()->RemoveLast();
    return kBeforeTheMoves;
  }
  if (node.op == "Split" && node.input(0) != nullptr && node.integers.contains("num_outputs")) {
    const Shape& shape = *node.input(0)->shape;
    const int64_t axis = node.integer("axis", 0);
    const int64_t size = shape.at(axis < 0 ? axis + shape.size() : axis);
    const auto parts = static_cast<int64_t>(node.outputs.size());
    std::vector<int64_t> sizes(parts, size / parts + (size % parts != 0 ? 1 : 0));
    sizes.back() = size - sizes[0] * (parts - 1);
    add_integers(proto, "split", sizes);
    return kBeforeTheMoves;
  }
  return opset;
}

// Runs ONNX's shape inference on one node at a time, so that it can use the constants folded so far.
void ask_onnx(const onnx::NodeProto& proto, int64_t opset, const Node& node) {
  onnx::ModelProto model;
  model.set_ir_version(onnx::IR_VERSION);
  onnx::GraphProto& graph = *model.mutable_graph();
  onnx::NodeProto& copy = *graph.add_node() = proto;
  copy.clear_domain();
  for (int index = 0; index < copy.input_size(); ++index) {
    if (node.inputs[index] == nullptr) continue;
    copy.set_input(index, fmt::format("in{}", index));
    declare_input(copy.input(index), *node.inputs[index], graph);
  }
  for (int index = 0; index < copy.output_size(); ++index) copy.set_output(index, std::to_string(index));
  opset = std::clamp<int64_t>(respell_for_old_library(node, opset, copy), 1, INT32_MAX);
  model.add_opset_import()->set_version(opset);
  const onnx::OpSchema* schema = onnx::OpSchemaRegistry::Schema(node.op, static_cast<int>(opset));
  if (schema == nullptr) throw InputError("the ONNX library does not know this operator");
  for (int index = 0; index < schema->min_input(); ++index) {
    if (node.input(index) == nullptr) throw InputError("an input is missing");
  }
  onnx::shape_inference::InferShapes(model, onnx::OpSchemaRegistry::Instance(),
                                     onnx::ShapeInferenceOptions(false, 1));
  for (const auto& info : graph.value_info()) {
    Value& output = *node.outputs.at(to_integer(info.name()).value_or(-1));
    const auto& type = info.type().tensor_type();
    output.element = type.elem_type();
    Shape shape;
    for (const auto& dim : type.shape().dim()) shape.push_back(dim.has_dim_value() ? dim.dim_value() : -1);
    if (type.has_shape() && std::ranges::none_of(shape, [](int64_t size) { return size < 0; }))
      output.shape = shape;
  }
}

// Infers the shape-preserving operators that older ONNX libraries lack, or support without 8-bit floats.
bool infer_same_shape(const Node& node) {
  const std::string_view op = std::string_view(node.op).substr(node.op.rfind('.') + 1);
  const Value* input = node.input(0);
  const auto element_of = [&](size_t index, int otherwise) {
    return node.input(index) != nullptr ? node.input(index)->element : otherwise;
  };
  constexpr std::array kPlain{"Gelu",
                              "FastGelu",
                              "QuickGelu",
                              "BiasGelu",
                              "Mish",
                              "Swish",
                              "RotaryEmbedding",
                              "RMSNormalization",
                              "LayerNormalization",
                              "SimplifiedLayerNormalization",
                              "GroupNormalization",
                              "SkipLayerNormalization"};
  int element = element_of(0, kUnknown);
  if (op == "Cast") {
    element = static_cast<int>(node.integer("to", kUnknown));
  } else if (op == "CastLike" || op == "DequantizeLinear") {
    element = element_of(1, kUnknown);
  } else if (op == "QuantizeLinear") {
    element = element_of(2, static_cast<int>(node.integer("output_dtype", kUint8)));
  } else if (std::find(kPlain.begin(), kPlain.end(), op) == kPlain.end()) {
    return false;
  }
  node.outputs[0]->element = element;
  node.outputs[0]->shape = input != nullptr ? input->shape : std::nullopt;
  return true;
}

}  // namespace

void read_tensor(const onnx::TensorProto& tensor, Value& value) {
  value = {.element = tensor.data_type(),
           .shape = Shape(tensor.dims().begin(), tensor.dims().end()),
           .producer = value.producer};
  if (std::ranges::any_of(*value.shape, [](int64_t size) { return size < 0; }))
    throw InputError("a constant has a negative size");
  keep_numbers(tensor.float_data(), value);
  keep_numbers(tensor.double_data(), value);
  keep_numbers(tensor.int32_data(), value);
  keep_numbers(tensor.int64_data(), value);
  // Narrow floats are kept as raw bits, since they are only ever compared with each other.
  const std::string& raw = tensor.raw_data();
  switch (value.element) {
    case kFloat:
      return keep_raw_numbers<float>(raw, value);
    case kDouble:
      return keep_raw_numbers<double>(raw, value);
    case kInt64:
      return keep_raw_numbers<int64_t>(raw, value);
    case kInt32:
      return keep_raw_numbers<int32_t>(raw, value);
    case kFloat16:
    case kBfloat16:
      return keep_raw_numbers<uint16_t>(raw, value);
    default:
      return keep_raw_numbers<uint8_t>(raw, value);
  }
}

void infer_outputs(const onnx::NodeProto& proto, int64_t opset, const Node& node) {
  if (node.op == "Constant") return read_constant(proto, *node.outputs[0]);
  std::string why =
      fmt::format("the shape of {} {} is not known ahead of a run", excerpt(node.op), excerpt(node.name));
  const auto unknown =
      std::ranges::find_if(node.inputs, [](const Value* input) { return input != nullptr && !input->shape; });
  if (unknown != node.inputs.end()) {
    why = (*unknown)->why_unknown;
  } else if (!infer_same_shape(node) && !infer_einsum(node) && !infer_attention(node)) {
    try {
      ask_onnx(proto, opset, node);
    } catch (const std::exception& error) {
      why = fmt::format("{} {}: {}", excerpt(node.op), excerpt(node.name), excerpt(error.what()));
    }
  }
  for (Value* output : node.outputs) output->why_unknown = why;
  if (node.op != "ConstantOfShape") return;
  Value filler{.numbers = {0}};
  if (proto.attribute_size() > 0) read_tensor(proto.attribute(0).t(), filler);
  if (filler.is_one_number()) node.outputs[0]->numbers = filler.numbers;
}

}  // namespace tiletune::onnx_model
