#pragma once

#include <optional>

#include "db/select/select.hpp"
#include "server/service/message.hpp"

// The parameters `op` and `dtype`. Any name may be a named operation's, so these tell it from a typing error.
namespace tiletune {

// Parses a required parameter, and names it in any error.
template <class Parse>
auto read_field(const Params& params, std::string_view name, Parse parse) {
  const std::string& text = params.required(name);
  try {
    return parse(text);
  } catch (const InputError& error) {
    throw InputError(std::string(name) + ": " + error.what());
  }
}

// For a query. Only a user's kernel set has named operations.
Op read_op(const Params& params, std::string_view kernels);

// For choosing among stored results. A named operation must be in the database, which may be null.
std::optional<Op> read_stored_op(const Params& params, Store* store);

// A named operation's type may be any word, or be left out if the kernel set has results for only one.
DataType read_input_type(const Params& params, const Op& op, Store* store, const Query& query);

}  // namespace tiletune
