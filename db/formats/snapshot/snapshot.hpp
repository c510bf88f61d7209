#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "db/formats/dataset.hpp"
#include "db/formats/io/input.hpp"

namespace tiletune {

// A snapshot is datasets as tab-separated text:
//   series       KERNELS BUILD ARCH CUS CHIPLETS NAME METHOD OP
//   fields       NAME...
//   config       PERFCONFIG [wrong]        numbered from 0 within the series; `wrong` if it was in another
//   problem      PROBLEM RESULT RESULT...  `unsettled` in place of `problem` while it has no winner
//   #weight      WEIGHT                    of the problem above, unless it is 1
//   #under_load  CONFIG=NANOSECONDS...     of the problem above, if its leaders raced under load
// A result is CONFIG=NANOSECONDS or CONFIG=STATUS, and the winner comes first. Earlier releases take the last
// two lines for comments.
inline constexpr std::string_view kSnapshotTitle = "# tiletune snapshot ";

std::string snapshot_header();
std::string snapshot_text(const Dataset& dataset);

// Throws InputError with the file, the line and the cause.
std::vector<Dataset> read_snapshot(const Input& input);

}  // namespace tiletune
