#pragma once

#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "db/train/gate.hpp"

namespace tiletune {

struct TableCheck {
  size_t table_count = 0;
  std::vector<std::string> faults;
  std::vector<std::string> stale;  // Tables that were measured with another revision of the kernels.
};

// Checks that the folder's tables match its snapshots, without retraining their models, and that the current
// kernels can build their configs. With `fresh`, also checks that the snapshots match those measurements.
TableCheck check_tables(const std::filesystem::path& folder,
                        const std::optional<std::vector<Dataset>>& fresh);

struct TablePlan {
  std::map<std::string, std::string> writes;  // File names and their bytes.
  std::vector<std::string> removals;
  std::vector<ListChange> changes;
};

// Trains the tables of `fresh`'s arches, or without it, of all the folder's snapshots. Nothing is written
// yet. Throws if a table would hold a config that today's kernels cannot build.
TablePlan plan_tables(const std::filesystem::path& folder, const std::optional<std::vector<Dataset>>& fresh,
                      double tolerance);

void carry_out(const TablePlan& plan, const std::filesystem::path& folder);

}  // namespace tiletune
