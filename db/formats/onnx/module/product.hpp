#pragma once

#include <optional>

#include "base/error.hpp"
#include "db/formats/onnx/module/graph.hpp"
#include "schemas/ops/gemm.hpp"
#include "schemas/problem.hpp"

namespace tiletune::onnx_model {

// One side of a matrix product, as [batch..., rows, columns].
// The sizes of a product's operand could not be inferred.
class UnknownSizes : public InputError {
 public:
  using InputError::InputError;
};

struct Operand {
  const Value* value = nullptr;
  Shape batch;
  int64_t rows = 1;
  int64_t columns = 1;
  bool transposed = false;  // In memory, the rows are the contiguous axis.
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

// There is none for a type that no problem can have, or an empty matrix.
std::optional<GemmProblem> gemm_of(const Product& product);

std::optional<DataType> data_type_of(int element);
Shape broadcast(Shape left, Shape right);

// A Reshape that only regroups the batch, as PyTorch puts around the keys' Transpose.
bool keeps_matrices(const Node& node);

// The input that a node only converts or scales by one number, if that is all it does.
const Value* converted_input(const Node& node);

// Sets the shape of an Einsum, which ONNX's own inference leaves unknown. Returns false for other nodes.
bool infer_einsum(const Node& node);

}  // namespace tiletune::onnx_model
