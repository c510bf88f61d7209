#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "db/select/select.hpp"
#include "db/store/source_list.hpp"
#include "db/store/store.hpp"

// Which devices and builds may answer a query, and in what order.
namespace tiletune {

// The devices that match the query, those with the most measurements first.
std::vector<SourceList> own_sources(Store& store, const Catalog& catalog, const Query& query, Op op);

// Devices that do not match but have a related arch: the same arch first, and then the closest CU count.
std::vector<SourceList> fallback_sources(const Catalog& catalog, const Query& query, Op op);

// The known arch to use in place of `arch`. As in rocMLIR, it is the closest by name with the same prefix
// (gfx9, gfx1 or sm_).
std::optional<std::string> fallback_arch(std::string_view arch, std::span<const std::string> known);

// f16 for bf16, and the reverse.
std::optional<DataType> twin_type(DataType type);

}  // namespace tiletune
