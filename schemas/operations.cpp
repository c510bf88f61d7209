// The list of operations, and finding one by its name.

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <map>
#include <mutex>
#include <stdexcept>
#include <tuple>

#include "base/error.hpp"
#include "base/text.hpp"
#include "schemas/operation.hpp"
#include "schemas/ops/attention.hpp"
#include "schemas/ops/carried.hpp"
#include "schemas/ops/gemm.hpp"
#include "schemas/ops/gemm_gemm.hpp"
#include "schemas/ops/named.hpp"

namespace tiletune {
namespace {

constexpr std::string_view kStoredNamePrefix = "named:";

// Exports are sorted in this order, so a new operation goes last.
std::vector<Op>& operation_list() {
  static std::vector<Op> list{gemm_op(), attention_op(), conv_op(), gemm_gemm_op(), conv_gemm_op()};
  return list;
}

std::optional<Op> find_op(std::string_view name) {
  const auto found = std::ranges::find(operations(), name, [](Op op) { return op->facts.name; });
  return found != operations().end() ? std::optional(*found) : std::nullopt;
}

// Only a name. No line is parsed as it, so none of its problems has details to ask about.
class UnknownOperation final : public OperationOf<Problem> {
 public:
  explicit UnknownOperation(std::string_view name) : OperationOf({.name = name}) {}

 private:
  [[noreturn]] static void refuse() { throw std::logic_error("an unknown operation has no problems"); }

  bool recognizes(const FlagLine&) const override { return false; }
  std::vector<Problem> parse(ProblemLine&) const override { refuse(); }
  std::string text_of(const Problem&) const override { refuse(); }
  DataType input_type_of(const Problem&) const override { refuse(); }
  void replace_types(Problem&, const TypeMap&) const override { refuse(); }
  Work work_of(const Problem&) const override { refuse(); }
  Attributes attributes_of(const Problem&) const override { refuse(); }
};

const Operation& no_operation() {
  static const UnknownOperation none("");
  return none;
}

}  // namespace

std::span<const Op> operations() { return operation_list(); }

void add_operation(Op op) {
  if (find_op(op->facts.name))
    throw std::logic_error(fmt::format("two operations are named {}", op->facts.name));
  operation_list().push_back(op);
}

Op::Op() : Op(no_operation()) {}

bool Op::has_same_name(const Op& other) const {
  return is_named(*this) && is_named(other) && to_string(*this) == to_string(other);
}

std::strong_ordering Op::operator<=>(const Op& other) const {
  const auto key = [](const Op& op) {
    return std::tuple(std::ranges::find(operations(), op) - operations().begin(), op->facts.name,
                      is_named(op));
  };
  return key(*this) <=> key(other);
}

std::string_view to_string(const Op& op) { return op->facts.name; }

bool is_named(const Op& op) { return op->facts.is_named; }

bool is_known(const Op& op) { return is_named(op) || std::ranges::count(operations(), op) > 0; }

std::string operation_names() {
  std::vector<std::string_view> names(operations().size());
  std::ranges::transform(operations(), names.begin(), [](Op op) { return to_string(op); });
  return fmt::format("{}", fmt::join(names, ", "));
}

Op parse_op(std::string_view text) {
  std::string name = lower_case(trimmed(text));
  std::ranges::replace(name, '-', '_');
  if (const auto op = find_op(name)) return *op;
  if (is_identifier(trimmed(text))) return named_op(trimmed(text));
  throw InputError(fmt::format("{} is not an operation; use one of {}", excerpt(text), operation_names()));
}

std::string stored_name(const Op& op) {
  return std::string(is_named(op) ? kStoredNamePrefix : "").append(to_string(op));
}

Op stored_op(std::string_view name) {
  if (const auto op = find_op(name)) return *op;
  if (name.starts_with(kStoredNamePrefix)) {
    const std::string_view bare = name.substr(kStoredNamePrefix.size());
    if (is_identifier(bare) && !find_op(lower_case(bare))) return named_op(bare);
  }
  static std::mutex mutex;
  static std::map<std::string, std::optional<UnknownOperation>> unknown;
  const std::lock_guard lock(mutex);
  auto& [own_name, operation] = *unknown.try_emplace(std::string(name)).first;
  if (!operation) operation.emplace(own_name);
  return Op(*operation);
}

Tile Operation::guess_tile(const FieldByName& field) const {
  Tile tile{.rows = field({"block_m", "mPerBlock", "mPerBlockG0", "block_size_m", "tile_m", "bm"}),
            .columns = field({"block_n", "nPerBlock", "nPerBlockG0", "block_size_n", "tile_n", "bn"}),
            .depth = field({"block_k", "kPerBlock", "block_size_k", "tile_k", "bk"})};
  if (tile.depth == 0) tile.depth = field({"kpackPerBlock"}) * std::max(field({"kpack"}), 1.0);
  return tile;
}

}  // namespace tiletune
