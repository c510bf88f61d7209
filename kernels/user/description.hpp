#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "kernels/user/element_type.hpp"
#include "kernels/user/expression.hpp"
#include "kernels/user/source_file.hpp"
#include "schemas/problem.hpp"

// A user's HIP or CUDA kernel, as its JSON file describes it. See docs/kernel-sources.md.
namespace tiletune::user {

// The kernel set of all described kernels.
inline constexpr std::string_view kSourceKernels = "source";

// Embedded text that goes before every source.
inline constexpr std::string_view kPreludeFile = "kernels/user/prelude.h";

// The problem's `-t`, in expressions, arguments and the source.
inline constexpr const char* kTypeName = "T";
// What expressions know of the device.
inline constexpr const char* kWarpSizeName = "warp_size";
inline constexpr const char* kCusName = "cus";

// A number, a boolean or a word.
struct Value {
  std::string text;  // In a config, a problem and the source.
  double number;     // In expressions.
};

// A parameter or a label. Only these values ever reach the source, whatever a problem or a config says.
struct Choice {
  std::string name;
  std::vector<Value> values;

  // Null if the text is none of the values.
  const Value* find(std::string_view text) const;
};

// A value for each parameter, in their order.
using Config = std::vector<const Value*>;

struct Entry {
  std::string field;   // What its fields begin with, for messages.
  std::string kernel;  // As in C++. Its template arguments may be parameters, labels and T.
  std::vector<Expression> grid;
  std::vector<Expression> block;
  std::optional<Expression> shared_bytes;
};

struct Tolerance {
  std::optional<Expression> relative;
  std::optional<Expression> absolute;
};

// A constant has only `low`, and so does a sequence, with a `step`. With none, floats are from -1 to 1.
struct Fill {
  std::optional<Expression> low;
  std::optional<Expression> high;
  std::optional<Expression> step;
};

enum class Role { in, out, inout, scratch, scalar };

struct Argument {
  std::string name;
  Role role = Role::in;
  const ElementType* type = nullptr;  // Null for T.
  std::optional<Expression> value;    // A scalar's.
  std::vector<Expression> shape;
  Fill fill;
  std::optional<Tolerance> tolerance;

  bool is_compared() const { return role == Role::out || role == Role::inout; }
  bool is_restored() const { return role == Role::inout || role == Role::scratch; }
};

struct Description {
  std::string file;
  Op op;
  std::string revision;  // A hash of the description and of all the source.
  SourceFile source;

  std::optional<Choice> types;
  std::vector<std::string> sizes;
  std::vector<Choice> labels;
  std::vector<Choice> parameters;
  std::vector<Expression> constraints;
  std::vector<Argument> arguments;

  Entry tuned;
  std::optional<Entry> reference_kernel;
  std::vector<size_t> reference_values;  // For each parameter, the index of the value that the reference has.
  Tolerance tolerance;                   // For floats. Integers are exact, unless their argument has its own.

  std::optional<Expression> flops;
  std::optional<Expression> bytes;
  bool depends_on_device = false;
};

// Throws InputError, which names the file and the field.
Description read_description(const std::filesystem::path& path);
// Likewise, and if two are for one operation.
std::vector<Description> read_descriptions(const std::vector<std::string>& paths);

}  // namespace tiletune::user
