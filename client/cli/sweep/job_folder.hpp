#pragma once

#include <filesystem>
#include <string>

namespace tiletune::sweep {

// What a job array's tasks and the command that follows them share. Every file has one writer and is replaced
// whole. Nobody opens a database here for writing, so a network file system will do.
struct JobFolder {
  std::filesystem::path path;

  std::filesystem::path request() const { return path / "request.json"; }
  std::filesystem::path script() const { return path / "task.sh"; }
  std::filesystem::path job_id() const { return path / "job"; }
  // What was known of the problems before.
  std::filesystem::path seed() const { return path / "seed.db"; }
  // The latest copy of a task's database, and the status of its sweep in that copy.
  std::filesystem::path checkpoint(size_t shard) const { return path / (name_of(shard) + ".db"); }
  std::filesystem::path status(size_t shard) const { return path / (name_of(shard) + ".json"); }
  std::filesystem::path log(size_t shard) const { return path / (name_of(shard) + ".log"); }

  static std::string name_of(size_t shard) { return "shard-" + std::to_string(shard); }
};

}  // namespace tiletune::sweep
