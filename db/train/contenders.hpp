#pragma once

#include <functional>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "db/train/efficiency.hpp"

// Where the configs come from that compete for a place in a static list.
namespace tiletune {

using ConfigTexts = std::vector<std::string>;
using ConfigTest = std::function<bool(const std::string& perfconfig)>;

// Configs that are nearly the best on some problem, those that serve the most problems first.
ConfigTexts specialists(const EfficiencyMatrix& matrix, const std::set<std::string>& wrong, size_t most);

// Configs that are good on many problems, which need not be nearly the best on any. Some of them pass
// `runs_any`.
ConfigTexts all_rounders(const EfficiencyMatrix& matrix, const ConfigTest& runs_any);

// The configs that have worked on one of the rows, and that were timed on every row to which they apply.
// Their automatic forms are judged too if `with_automatic`.
ConfigTexts timed_everywhere(const EfficiencyMatrix& matrix, std::span<const EfficiencyRow* const> rows,
                             bool with_automatic);

// Built-in configs that differ from an entry in one field, by a near value that one of `known` has there,
// or by twice the greatest. A space holds only what suits one problem, and a list needs compromises.
ConfigTexts neighbours_of(std::span<const std::string> entries, std::span<const std::string> known, Op op);

}  // namespace tiletune
