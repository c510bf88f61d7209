#pragma once

#include <optional>

#include "base/error.hpp"
#include "db/formats/onnx/module/graph.hpp"
#include "schemas/ops/gemm.hpp"
#include "schemas/problem.hpp"

namespace tiletune::onnx_model {

// Thrown when the sizes of a product's operand could not be inferred.
class UnknownSizes : public InputError {
 public:
  using InputError::InputError;
};

// One side of a matrix product, as [batch..., rows, columns].
struct Operand {
  const Value* value = nullptr;
  Shape batch;
  int64_t rows = 1;
  int64_t columns = 1;
  bool transposed = false;  // Stored column-major.
  int element = kUnknown;   // As stored, before it was dequantized.
};

// A MatMul, a Gemm, one of their integer forms, or an Einsum that is a MatMul.
struct Product {
  const Node* node = nullptr;
  Operand a;
  Operand b;
};

// Throws InputError if the node is a product of unknown shapes.
std::optional<Product> product_of(const Node& node);

// Returns nullopt for an unsupported type or an empty matrix.
std::optional<GemmProblem> gemm_of(const Product& product);

std::optional<DataType> data_type_of(int element);
Shape broadcast(Shape left, Shape right);

// Whether the node is a Reshape of the batch axes only. PyTorch puts those around the keys' Transpose.
bool keeps_matrices(const Node& node);

// If the node only converts an input or scales it by a scalar, returns that input. Otherwise null.
const Value* converted_input(const Node& node);

// Sets the shape of an Einsum, which ONNX's own inference leaves unknown. Returns false for other nodes.
bool infer_einsum(const Node& node);

}  // namespace tiletune::onnx_model
