#pragma once

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "db/formats/export.hpp"
#include "db/formats/rocmlir/inc_file.hpp"
#include "db/select/select.hpp"
#include "db/train/gate.hpp"
#include "db/train/set_cover.hpp"

namespace tiletune {

struct IncOptions {
  ExportOptions exported;
  size_t size = kDefaultListSize;  // Ignored with `cover`.
  std::optional<double> cover;
  bool merge = true;
  bool no_splitk = false;
  CoverSolver solve_cover = fewest_members;
};

// Writes the quick-tune lists of every measured arch, operation and type into the file.
Omissions update_inc(Store& store, const Selector& selector, const IncOptions& options, IncFile& file);

// The file's kernel set, `rocmlir` or `rocmlir-triton`, detected from its #ifdef blocks.
std::string_view kernels_of(const IncFile& file);

// What would make the compiler skip an entry or fail, and lists longer than `most`. Each is "file:line:
// cause".
std::vector<std::string> inc_faults(const IncFile& file, std::string_view kernels, size_t most);

// One for each list that differs. With `merge`, the curves of f16 and bf16 lists cover both types.
std::vector<ListChange> inc_changes(const IncFile& before, const IncFile& after,
                                    const std::vector<Dataset>& datasets, double tolerance,
                                    bool merge = true);

}  // namespace tiletune
