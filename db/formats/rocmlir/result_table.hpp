#pragma once

#include <optional>

#include "db/formats/result_reader.hpp"
#include "db/formats/rocmlir/table_header.hpp"

namespace tiletune {

// rocMLIR's winners files and .debug files. One file may hold several headers, of either kind.

// Detects the kind of table from its first header or row.
std::optional<TableKind> recognize_table(const Input& input);

void read_result_table(const Input& input, const ResultLabels& labels, const ResultVisitor& visitor);

}  // namespace tiletune
