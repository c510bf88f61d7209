#include "db/formats/onnx/module/graph.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <onnx/onnx_pb.h>

#include <algorithm>
#include <set>

#include "base/error.hpp"
#include "base/text.hpp"
#include "db/formats/onnx/module/protos.hpp"

namespace tiletune::onnx_model {
namespace {

using Dims = std::map<std::string, int64_t>;

// An unnamed symbolic dimension is called "INPUT:AXIS".
std::string dim_name(const onnx::ValueInfoProto& info, int axis) {
  const std::string& name = info.type().tensor_type().shape().dim(axis).dim_param();
  return name.empty() ? fmt::format("{}:{}", info.name(), axis) : name;
}

// Returns the names of the sizes that are missing.
std::vector<std::string> read_declared(const onnx::ValueInfoProto& info, const Dims& dims, Value& value) {
  const auto& tensor = info.type().tensor_type();
  if (value.element == kUnknown) value.element = tensor.elem_type();
  Shape shape;
  std::vector<std::string> missing;
  for (int axis = 0; axis < tensor.shape().dim_size(); ++axis) {
    const auto& dim = tensor.shape().dim(axis);
    if (dim.has_dim_value() && dim.dim_value() >= 0) {
      shape.push_back(dim.dim_value());
    } else if (const auto given = dims.find(dim_name(info, axis)); given != dims.end()) {
      shape.push_back(given->second);
    } else {
      missing.push_back(dim_name(info, axis));
    }
  }
  if (tensor.has_shape() && missing.empty()) value.shape = std::move(shape);
  return missing;
}

void read_inputs(const onnx::GraphProto& proto, const Dims& dims, Graph& graph) {
  for (const auto& tensor : proto.initializer()) read_tensor(tensor, graph.values[tensor.name()]);
  std::set<std::string> missing;
  for (const auto& input : proto.input()) {
    if (graph.values.contains(input.name())) continue;
    Value& value = graph.values[input.name()];
    value.why_unknown = fmt::format("the input {} declares no shape", excerpt(input.name()));
    for (const std::string& name : read_declared(input, dims, value)) missing.insert(excerpt(name));
  }
  if (!missing.empty()) {
    throw InputError(fmt::format("the model has symbolic sizes: {}; set each with --dim NAME=SIZE",
                                 fmt::join(missing, ", ")));
  }
}

template <class Nodes>
bool has_products(const Nodes& nodes) {
  return std::ranges::any_of(nodes, [](const onnx::NodeProto& node) {
    return node.op_type().find("MatMul") != std::string::npos || node.op_type() == "Gemm" ||
           std::ranges::any_of(node.attribute(),
                               [](const auto& attribute) { return has_products(attribute.g().node()); });
  });
}

// A subgraph may read any value of the enclosing graph, so mark those as used elsewhere.
void mark_captured(const onnx::GraphProto& subgraph, Graph& graph) {
  for (const auto& node : subgraph.node()) {
    for (const std::string& name : node.input()) {
      if (const auto found = graph.values.find(name); found != graph.values.end())
        found->second.leaves_graph = true;
    }
    for (const auto& attribute : node.attribute()) mark_captured(attribute.g(), graph);
  }
}

void read_attributes(const onnx::NodeProto& proto, Graph& graph, Node& node) {
  for (const auto& attribute : proto.attribute()) {
    auto& integers = node.integers[attribute.name()];
    integers.assign(attribute.ints().begin(), attribute.ints().end());
    if (attribute.type() == onnx::AttributeProto::INT) integers = {attribute.i()};
    if (attribute.name() == "equation") node.equation = attribute.s();
    node.hides_products = node.hides_products || has_products(attribute.g().node());
    mark_captured(attribute.g(), graph);
  }
}

void link(const onnx::NodeProto& proto, Graph& graph, Node& node) {
  const bool is_standard = proto.domain().empty() || proto.domain() == "ai.onnx";
  node.op = is_standard ? proto.op_type() : proto.domain() + '.' + proto.op_type();
  node.name = proto.name().empty() && proto.output_size() > 0 ? proto.output(0) : proto.name();
  for (const std::string& name : proto.input()) {
    const auto found = graph.values.find(name);
    if (!name.empty() && found == graph.values.end()) {
      throw InputError(
          fmt::format("node {} uses {}, which nothing before it defines", excerpt(node.name), excerpt(name)));
    }
    node.inputs.push_back(name.empty() ? nullptr : &found->second);
    const bool needs_data =
        node.op != "Shape" && node.op != "Size" && (node.op != "CastLike" || node.inputs.size() == 1);
    if (!name.empty() && needs_data) found->second.users.push_back(&node);
  }
  for (const std::string& name : proto.output()) {
    // An omitted output gets a name that no model has.
    const auto [entry, is_new] =
        graph.values.try_emplace(name.empty() ? fmt::format("{}{}", '\0', graph.values.size()) : name);
    if (!is_new) throw InputError(fmt::format("{} is defined twice", excerpt(name)));
    entry->second.producer = &node;
    node.outputs.push_back(&entry->second);
  }
  if (node.outputs.empty()) throw InputError(fmt::format("node {} has no output", excerpt(node.name)));
  read_attributes(proto, graph, node);
}

}  // namespace

int64_t element_count(const Shape& shape) {
  double count = 1;
  for (const int64_t size : shape) count = std::min(count * static_cast<double>(size), double{kMostElements});
  return static_cast<int64_t>(count);
}

void load_graph(std::string_view model, const Dims& dims, Graph& graph) {
  onnx::ModelProto proto;
  if (model.size() > INT32_MAX || !proto.ParseFromArray(model.data(), static_cast<int>(model.size())) ||
      !proto.has_graph()) {
    throw InputError("is not an ONNX model, or is cut short");
  }
  for (const auto& opset : proto.opset_import()) {
    if (opset.domain().empty() || opset.domain() == "ai.onnx") graph.opset = opset.version();
  }
  read_inputs(proto.graph(), dims, graph);
  std::map<std::string, const onnx::ValueInfoProto*> declared;
  for (const auto& info : proto.graph().value_info()) declared[info.name()] = &info;
  for (const auto& info : proto.graph().output()) declared[info.name()] = &info;

  graph.nodes.reserve(proto.graph().node_size());
  for (const auto& node_proto : proto.graph().node()) {
    Node& node = graph.nodes.emplace_back();
    link(node_proto, graph, node);
    node.hides_products =
        node.hides_products || std::ranges::any_of(proto.functions(), [&](const auto& function) {
          return function.name() == node_proto.op_type() && has_products(function.node());
        });
    infer_outputs(node_proto, graph.opset, node);
    for (int index = 0; index < node_proto.output_size(); ++index) {
      const auto info = declared.find(node_proto.output(index));
      if (info != declared.end() && !node.outputs[index]->shape)
        read_declared(*info->second, dims, *node.outputs[index]);
    }
    fold_constants(node);
  }
  for (const auto& output : proto.graph().output()) graph.values[output.name()].leaves_graph = true;
}

}  // namespace tiletune::onnx_model
