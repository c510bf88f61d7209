#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace tiletune::onnx_model {

using Shape = std::vector<int64_t>;

// ONNX's numbers for element types. Those from 17 on are newer than some ONNX libraries.
enum Element : int {
  kUnknown = 0,
  kFloat = 1,
  kUint8 = 2,
  kInt8 = 3,
  kInt32 = 6,
  kInt64 = 7,
  kBool = 9,
  kFloat16 = 10,
  kDouble = 11,
  kBfloat16 = 16,
  kE4m3 = 17,
  kE4m3Fnuz = 18,
  kE5m2 = 19,
  kE5m2Fnuz = 20,
};

struct Node;

struct Value {
  int element = kUnknown;
  std::optional<Shape> shape;  // Only if every size is known.
  std::string why_unknown;
  // A constant's elements: all of them if it is small, or just one if they are all equal. Otherwise empty.
  std::vector<double> numbers;
  const Node* producer = nullptr;
  std::vector<const Node*> users;  // Nodes that read its data, not just its shape.
  bool leaves_graph = false;

  bool is_one_number() const { return numbers.size() == 1; }
};

struct Node {
  std::string op;
  std::string name;
  std::vector<Value*> inputs;  // Null where an optional one is omitted.
  std::vector<Value*> outputs;
  std::map<std::string, std::vector<int64_t>, std::less<>> integers;  // Attributes.
  std::string equation;                                               // Einsum's.
  bool hides_products = false;  // It has matrix products inside a subgraph or function.

  Value* input(size_t index) const { return index < inputs.size() ? inputs[index] : nullptr; }
  int64_t integer(std::string_view attribute, int64_t otherwise) const {
    const auto found = integers.find(attribute);
    return found == integers.end() || found->second.empty() ? otherwise : found->second[0];
  }
};

// A model without its weights. Nodes and values point at each other, so it is filled in place.
struct Graph {
  std::vector<Node> nodes;
  std::map<std::string, Value> values;
  int64_t opset = 1;
};

// Constants with more elements than this are not kept, unless all elements are equal.
inline constexpr int64_t kMostNumbers = 256;

// Element counts saturate here, where a double is still exact. No real problem is that large.
inline constexpr int64_t kMostElements = int64_t{1} << 53;
int64_t element_count(const Shape& shape);

// Parses the model and works out every shape. Throws InputError.
void load_graph(std::string_view model, const std::map<std::string, int64_t>& dims, Graph& graph);

// Computes a node's output if its inputs are constants. This resolves sizes that the model computes at run
// time.
void fold_constants(const Node& node);

}  // namespace tiletune::onnx_model
