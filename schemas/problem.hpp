#pragma once

#include <any>
#include <compare>
#include <concepts>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "schemas/arch.hpp"
#include "schemas/attribute.hpp"
#include "schemas/data_type.hpp"

// Problems of any operation. This is all that the store, the selector, training and the sweep know of them.
namespace tiletune {

class Operation;

// Refers to an operation. They sort in the order of `operations()`, and then by name.
class Op {
 public:
  Op();  // No operation.
  explicit Op(const Operation& operation) : operation_(std::shared_ptr<void>(), &operation) {}
  // A named operation lives only as long as something refers to it, since clients can make up any number.
  explicit Op(std::shared_ptr<const Operation> operation) : operation_(std::move(operation)) {}

  const Operation* operator->() const { return operation_.get(); }

  bool operator==(const Op& other) const { return operation_ == other.operation_ || has_same_name(other); }
  std::strong_ordering operator<=>(const Op& other) const;

 private:
  bool has_same_name(const Op& other) const;

  std::shared_ptr<const Operation> operation_;
};

std::string_view to_string(const Op& op);
// One of `operations()`, or else the named operation.
Op parse_op(std::string_view text);
// "gemm, attention, ...", for messages and help.
std::string operation_names();

// Whether it is a user's. See schemas/ops/named.hpp.
bool is_named(const Op& op);

// An operation's name in a database. A named one's has a prefix, which no later release's operation will
// have.
std::string stored_name(const Op& op);
// For a name in a database, which a later release may have written. An unknown one keeps only its name.
Op stored_op(std::string_view name);
bool is_known(const Op& op);

// A problem of any operation. It never changes, and copies share one value.
class Problem {
 public:
  Problem();  // No problem.

  // From an operation's own type, such as GemmProblem.
  template <class Details>
    requires requires(const Details& details) {
      { details.op() } -> std::same_as<Op>;
    }
  Problem(const Details& details) : Problem(details.op(), std::any(details)) {}

  // A stored problem that this release cannot read. It has a text and an operation, and nothing else.
  static Problem unknown(Op op, std::string text);

  // Throws std::bad_any_cast for a problem of another operation.
  template <class Details>
  const Details& as() const {
    return std::any_cast<const Details&>(value_->details);
  }

  // By operation, and then by the operation's own struct. The IDs of imports depend on this order.
  std::strong_ordering operator<=>(const Problem& other) const;
  bool operator==(const Problem& other) const { return value_ == other.value_ || (*this <=> other) == 0; }

  friend const std::string& to_string(const Problem& problem);
  friend Op op_of(const Problem& problem);
  friend bool is_known(const Problem& problem);

 private:
  struct Value {
    Op op;
    std::any details;
    std::string text;
  };

  Problem(Op op, std::any details);
  explicit Problem(Value value) : value_(std::make_shared<const Value>(std::move(value))) {}

  std::shared_ptr<const Value> value_;
};

// One problem, as in a query: an omitted transpose is false (-transK: true).
Problem parse_problem(std::string_view line);

// A line of a list or a sweep: an omitted type or transpose means every value.
// Given an arch, the omitted types are those that rocMLIR tunes on it.
std::vector<Problem> expand_problem(std::string_view line, std::string_view arch = {});

// For a text in a database. There is none if it has an operation or a flag that this release lacks.
std::optional<Problem> stored_problem(std::string_view text);
// Likewise, and none if the text now reads as a problem of another operation.
std::optional<Problem> stored_problem(std::string_view text, Op op);

// The most that any size may be.
inline constexpr int64_t kLargestSize = 2147483647;

// The canonical text. Equal problems have equal text, and changing any field changes it.
const std::string& to_string(const Problem& problem);
Op op_of(const Problem& problem);
bool is_known(const Problem& problem);

// What a problem asks of a kernel, described as a batch of tiled products. For attention the rows are the
// queries, the columns the output's, and the depth the keys.
struct Work {
  double flops = 0;
  double bytes = 0;  // Of the inputs and outputs.
  double batches = 1;
  double rows = 1;
  double columns = 1;
  double depth = 1;
  // The depth of a first product that makes the left operand on the fly, as Q K does. 0 is none.
  double inner_depth = 0;
  double batches_sharing_operands = 1;  // Query heads for each key head.
};

// What a runner says of a named problem's work, for showing rates. 0 is unknown.
struct StatedWork {
  double flops = 0;
  double bytes = 0;

  bool operator==(const StatedWork&) const = default;
};

Work work_of(const Problem& problem);
double flops(const Problem& problem);
Attributes attributes_of(const Problem& problem);
DataType input_type(const Problem& problem);

// What newer rocMLIR keys say of the operations around a kernel. The built-in kernels decline any of it.
struct Fusion {
  std::string inputs;  // Names of operations, parted by commas.
  std::string outputs;
  bool allows_split_k = true;          // Attention has no split-K to forbid.
  bool shares_scale_and_bias = false;  // This and the next are attention's.
  int64_t dequantization_inputs = 0;
  std::map<std::string, std::string> carried_flags;  // What later keys may say. See kCarriedFlagPrefix.

  auto operator<=>(const Fusion&) const = default;
};

Fusion fusion_of(const Problem& problem);

using TypeMap = std::function<DataType(DataType)>;

// The problem with each of its input and output types replaced.
Problem with_types(const Problem& problem, const TypeMap& replace);

// The problem with `fp8` and `bf8` replaced by the arch's own encodings.
Problem on_arch(const Problem& problem, std::string_view arch);

// The same problem with f16 and bf16 exchanged, if it uses either.
std::optional<Problem> merge_twin(const Problem& problem);

// rocMLIR's compiler and its lists name a convolution's layouts differently, and each way has a canonical
// text. These are the problem in both ways, the compiler's first. Problems with only one text have none.
std::vector<Problem> synonyms_of(const Problem& problem);
Problem as_compiler_spells(const Problem& problem);

// Large, middling and skinny problems. Their default configs make the list where nothing was measured.
std::vector<Problem> typical_problems(Op op, DataType type);
// Tiny, odd and huge sizes in every layout. A config that applies to them all applies to any problem.
std::vector<Problem> extreme_problems(Op op, DataType type);

}  // namespace tiletune
