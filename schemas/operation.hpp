#pragma once

#include <functional>
#include <initializer_list>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "schemas/problem.hpp"

// What an operation provides. Each is a file in schemas/ops/, and a line in schemas/operations.cpp.
namespace tiletune {

class FlagLine;
class ProblemLine;

// A config's tile, in the terms of `Work`. 0 is the whole extent.
struct Tile {
  double rows = 0;
  double columns = 0;
  double depth = 0;
  bool packs_batches = false;  // Batches that share operands are rows of one tile.
};

// Gives the first positive value among a config's fields of these names, or else 0.
using FieldByName = std::function<double(std::initializer_list<std::string_view> names)>;

// How rocMLIR knows an operation.
struct RocmlirKernel {
  std::string_view table_key;  // In its quick-tune tables.
  bool is_fused_pair = false;  // Two products in one kernel. Such perfconfigs start with "attn:".
};

struct OperationFacts {
  std::string_view name;
  // The sizes of `typical_problems` and of `extreme_problems`, as lines without a type.
  std::vector<std::string_view> typical_sizes;
  std::vector<std::string_view> extreme_sizes;
  std::optional<RocmlirKernel> rocmlir;
  bool is_named = false;
};

// Pure functions of one operation's problems. Derive from OperationOf.
class Operation {
 public:
  explicit Operation(OperationFacts own_facts) : facts(std::move(own_facts)) {}
  Operation(const Operation&) = delete;
  Operation& operator=(const Operation&) = delete;
  virtual ~Operation() = default;

  const OperationFacts facts;

  // Whether the line's flags mark it as this operation's.
  virtual bool recognizes(const FlagLine& line) const = 0;
  // At least one problem. The caller refuses the flags that were not read.
  virtual std::vector<Problem> parse(ProblemLine& line) const = 0;

  virtual std::strong_ordering compare(const Problem& left, const Problem& right) const = 0;
  virtual std::string text(const Problem& problem) const = 0;
  virtual DataType input_type(const Problem& problem) const = 0;
  virtual Problem with_types(const Problem& problem, const TypeMap& replace) const = 0;
  virtual Work work(const Problem& problem) const = 0;
  virtual Attributes attributes(const Problem& problem) const = 0;
  virtual Fusion fusion(const Problem& problem) const = 0;
  virtual std::vector<Problem> synonyms(const Problem& /*problem*/) const { return {}; }
  // See `plain_form_of`.
  virtual std::optional<Problem> plain_form(const Problem& /*problem*/) const { return std::nullopt; }

  // The tile of another compiler's or a user's config, guessed from the names that tuners usually give a
  // gemm's.
  virtual Tile guess_tile(const FieldByName& field) const;
};

// An operation whose problems are values of `Details`: a struct with `<=>` and a member `Op op() const`.
template <class Details>
class OperationOf : public Operation {
 public:
  using Operation::Operation;

 protected:
  // A flag that is added later prints only when it is set, so that stored texts stay as they are.
  virtual std::string text_of(const Details& problem) const = 0;
  virtual DataType input_type_of(const Details& problem) const = 0;
  virtual void replace_types(Details& problem, const TypeMap& replace) const = 0;
  virtual Work work_of(const Details& problem) const = 0;
  virtual Attributes attributes_of(const Details& problem) const = 0;
  virtual Fusion fusion_of(const Details& /*problem*/) const { return {}; }

 private:
  std::string text(const Problem& problem) const final { return text_of(problem.as<Details>()); }
  DataType input_type(const Problem& problem) const final { return input_type_of(problem.as<Details>()); }
  Work work(const Problem& problem) const final { return work_of(problem.as<Details>()); }
  Attributes attributes(const Problem& problem) const final { return attributes_of(problem.as<Details>()); }
  Fusion fusion(const Problem& problem) const final { return fusion_of(problem.as<Details>()); }

  std::strong_ordering compare(const Problem& left, const Problem& right) const final {
    return left.as<Details>() <=> right.as<Details>();
  }

  Problem with_types(const Problem& problem, const TypeMap& replace) const final {
    Details changed = problem.as<Details>();
    replace_types(changed, replace);
    return changed == problem.as<Details>() ? problem : Problem(changed);
  }
};

// For a variant that only tiletune can describe, such as a gemm with a bias, the most similar problem that is
// no such variant. A variant borrows its results, and is left out of rocMLIR's and MIGraphX's files.
std::optional<Problem> plain_form_of(const Problem& problem);

// All but the named operations. A line without `-op` belongs to the last one that recognizes it.
std::span<const Op> operations();

// For a program that links tiletune with an operation of its own. Call it before any thread starts.
void add_operation(Op op);

}  // namespace tiletune
