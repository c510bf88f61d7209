#pragma once

#include <map>
#include <string>
#include <string_view>

#include "db/formats/result_reader.hpp"

namespace tiletune {

// MIGraphX's problem cache. A row's problem_spelling is the whole key, which MIGraphX matches as exact text.
void read_migraphx_cache(const Input& input, const ResultLabels& labels, const ResultVisitor& visitor);

// `solutions` maps the compiler's keys to perfconfigs. `foreign` holds other libraries' entries, as JSON
// texts.
std::string migraphx_cache_text(const std::map<std::string, std::string>& solutions,
                                const std::map<std::string, std::string>& foreign);

}  // namespace tiletune
