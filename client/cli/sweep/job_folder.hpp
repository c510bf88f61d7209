#pragma once

#include <filesystem>
#include <string>

namespace tiletune::sweep {

// The folder shared by a job array's tasks and the command that follows them. Every file has one writer and
// is replaced atomically. No database here is opened for writing, so it can be on a network file system.
struct JobFolder {
  std::filesystem::path path;

  std::filesystem::path request() const { return path / "request.json"; }
  std::filesystem::path script() const { return path / "task.sh"; }
  std::filesystem::path job_id() const { return path / "job"; }
  // The database that tasks start from: the earlier measurements of the sweep's problems.
  std::filesystem::path seed() const { return path / "seed.db"; }
  // The latest copy of a task's database, and the status of its sweep in that copy.
  std::filesystem::path checkpoint(size_t shard) const { return path / (name_of(shard) + ".db"); }
  std::filesystem::path status(size_t shard) const { return path / (name_of(shard) + ".json"); }
  std::filesystem::path log(size_t shard) const { return path / (name_of(shard) + ".log"); }

  static std::string name_of(size_t shard) { return "shard-" + std::to_string(shard); }
};

}  // namespace tiletune::sweep
