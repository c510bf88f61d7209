#pragma once

#include <optional>

#include "db/formats/onnx/module/graph.hpp"
#include "schemas/ops/attention.hpp"
#include "schemas/problem.hpp"

// The operator Attention of opset 23, which is newer than some ONNX libraries.
namespace tiletune::onnx_model {

// Returns nullopt for other nodes, unknown sizes and unsupported types.
std::optional<AttentionProblem> attention_of(const Node& node);

// Sets the shapes of its outputs. Returns false for another node.
bool infer_attention(const Node& node);

}  // namespace tiletune::onnx_model
