#pragma once

#include <optional>

#include "db/formats/io/line_reader.hpp"
#include "db/formats/result_reader.hpp"

namespace tiletune {

// rocMLIR's winners files and .debug files. One file may hold several headers, of either kind.

std::optional<ResultFormat> recognize_table(LineReader& lines);

void read_result_table(const Input& input, const ResultLabels& labels, const ResultVisitor& visitor);

}  // namespace tiletune
