#include <fmt/format.h>
#include <sys/stat.h>
#include <unistd.h>

#include <nlohmann/json.hpp>

#include "base/files.hpp"
#include "client/cli/command.hpp"
#include "client/cli/kernel_option.hpp"
#include "client/cli/sweep/display.hpp"
#include "client/cli/sweep/follow.hpp"
#include "client/cli/sweep/job_folder.hpp"
#include "server/service/service.hpp"
#include "server/sweep/options.hpp"
#include "server/sweep/waiting.hpp"

namespace tiletune {
namespace {

using namespace std::chrono_literals;
using nlohmann::json;
namespace fs = std::filesystem;

// A folder on the node's local disk. Its name is fixed, so a rerun removes what a killed task left behind.
class ScratchFolder {
 public:
  explicit ScratchFolder(const std::string& name)
      : path_(fs::temp_directory_path() / fmt::format("{}-{}", name, getuid())) {
    fs::remove_all(path_);
    if (mkdir(path_.c_str(), 0700) != 0)
      throw std::system_error(errno, std::generic_category(), "cannot create " + path_.string());
  }
  ScratchFolder(const ScratchFolder&) = delete;
  ScratchFolder& operator=(const ScratchFolder&) = delete;
  ~ScratchFolder() {
    std::error_code ignored;
    fs::remove_all(path_, ignored);
  }

  const fs::path& path() const { return path_; }

 private:
  fs::path path_;
};

int run_slurm_task(Invocation& invocation) {
  const sweep::JobFolder folder{*invocation.value("FOLDER")};
  json request = json::parse(read_if_there(folder.request()).value_or(""), nullptr, false);
  if (!request.is_object())
    throw InputError(folder.request().string() + " is not there; do all nodes see --work-dir?");
  request["shard"] = *invocation.value("--shard");
  const sweep::SweepOptions options = sweep::read_options(request.dump());
  const size_t shard = options.shard_index;

  const std::string job =
      fmt::format("{}-{:x}", folder.path.filename().string(), fs::hash_value(folder.path));
  const ScratchFolder scratch(fmt::format("{}-{}", job, shard));
  const fs::path database = scratch.path() / "tiletune.db";
  const fs::path start = fs::exists(folder.checkpoint(shard)) ? folder.checkpoint(shard) : folder.seed();
  if (fs::exists(start)) fs::copy_file(start, database);
  Invocation local({{"--db", {database}},
                    {"--device", invocation.values("--device")},
                    {"--runner", invocation.values("--runner")},
                    {"--kernel", invocation.values("--kernel")}});

  // The status is read before the database is copied, so it never reports more than the checkpoint holds.
  sweep::Clock::time_point next_checkpoint;
  json saved;
  const auto checkpoint = [&](const json& status) {
    const auto began = sweep::Clock::now();
    if (status.at("measurements") != saved)
      local.local_service().store()->connection().copy_to(folder.checkpoint(shard));
    saved = status.at("measurements");
    replace_file(folder.status(shard), status.dump());
    next_checkpoint = began + std::max<sweep::Clock::duration>(1s, 50 * (sweep::Clock::now() - began));
  };
  const std::string id = sweep::submit(local, request.dump());
  sweep::catch_interruptions();
  const json status = sweep::follow(local, id, [&](const json& now) {
    if (!sweep::has_ended(now) && sweep::Clock::now() >= next_checkpoint)
      checkpoint(sweep::within_budget(now, options.budget));
  });
  checkpoint(status);
  return sweep::report(status, false);
}

const AddCommand kSlurmTask(
    {.name = "slurm-task",
     .summary = "One task of `sweep --slurm`",
     .options = {{.name = "FOLDER", .value = "FOLDER", .help = "The job's folder", .required = true},
                 {.name = "--shard", .value = "I/N", .help = "This task's part", .required = true},
                 {.name = "--device", .value = "D", .help = "As for sweep", .repeats = true},
                 {.name = "--runner", .value = "CMD", .help = "As for sweep", .repeats = true},
                 kKernelOption},
     .run = run_slurm_task,
     .hidden = true});

}  // namespace
}  // namespace tiletune
