#include "server/routes/asked_op.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <set>

#include "base/text.hpp"
#include "db/store/store.hpp"
#include "schemas/ops/named.hpp"

namespace tiletune {
namespace {

[[noreturn]] void refuse_op(const Op& op, std::string_view alternative) {
  throw InputError(fmt::format("op: {} is not an operation; use one of {}, or {}", excerpt(to_string(op)),
                               operation_names(), alternative));
}

std::set<std::string> stored_types(Store& store, std::string_view kernels, const Op& op) {
  std::set<std::string> types;
  const auto catalog = store.catalog();
  for (const History& history : catalog->histories) {
    if (history.kernels != kernels || history.op != op) continue;
    for (std::string& type : store.answered_types(history)) types.insert(std::move(type));
  }
  return types;
}

}  // namespace

Op read_op(const Params& params, std::string_view kernels) {
  Op op = read_field(params, "op", parse_op);
  if (is_named(op) && has_version_tables(kernels)) refuse_op(op, "give the kernel set that has it");
  return op;
}

std::optional<Op> read_stored_op(const Params& params, Store* store) {
  if (!params.contains("op")) return std::nullopt;
  Op op = read_field(params, "op", parse_op);
  if (is_named(op) &&
      (store == nullptr || std::ranges::count(store->catalog()->histories, op, &History::op) == 0))
    refuse_op(op, "a name that the database has");
  return op;
}

DataType read_input_type(const Params& params, const Op& op, Store* store, const Query& query) {
  if (!is_named(op)) return read_field(params, "dtype", parse_data_type);
  if (const auto given = params.text("dtype")) return named_type(*given);
  const std::set<std::string> types =
      store != nullptr ? stored_types(*store, query.kernels, op) : std::set<std::string>();
  const bool share_list = query.merge && types == std::set<std::string>{"bf16", "f16"};
  if (types.size() > 1 && !share_list)
    throw InputError(
        fmt::format("dtype: {} has a list for each of {}; give one", to_string(op), fmt::join(types, ", ")));
  return types.empty() ? DataType::other : named_type(*types.begin());
}

}  // namespace tiletune
