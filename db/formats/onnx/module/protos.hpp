#pragma once

#include "db/formats/onnx/module/graph.hpp"

namespace ONNX_NAMESPACE {
class NodeProto;
class TensorProto;
}  // namespace ONNX_NAMESPACE

namespace tiletune::onnx_model {

// A constant's type and shape, and its numbers unless they are in another file.
void read_tensor(const onnx::TensorProto& tensor, Value& value);

// Sets the type and the shape of the node's outputs, or says why they are unknown.
void infer_outputs(const onnx::NodeProto& proto, int64_t opset, const Node& node);

}  // namespace tiletune::onnx_model
