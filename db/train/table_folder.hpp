#pragma once

#include <filesystem>
#include <map>
#include <string>
#include <vector>

#include "db/train/efficiency.hpp"

namespace tiletune {

// A folder of tables holds snapshots (NAME.snapshot or NAME.snapshot.gz, one for each kernel set and arch)
// and the tables that are generated from them (NAME-...table).

struct SnapshotFile {
  std::string file_name;
  std::string text;
  std::vector<Dataset> datasets;
};

// By NAME.
using Snapshots = std::map<std::string, SnapshotFile>;

Snapshots read_snapshots(const std::filesystem::path& folder);

// Returns the snapshots that `fresh` updates. Each fresh dataset replaces the one for its device and
// operation.
Snapshots updated_snapshots(const Snapshots& old, const std::vector<Dataset>& fresh);

// File names and their text.
std::map<std::string, std::string> read_tables(const std::filesystem::path& folder);

// What a table is made from. It refers to the snapshot.
struct TableSource {
  EfficiencyMatrix matrix;
  std::string snapshot_hash;
  bool has_model = true;  // False for the f16-only and bf16-only tables that serve --no-merge.
};

// By the table's file name.
std::map<std::string, TableSource> table_sources(const Snapshots& snapshots);

}  // namespace tiletune
