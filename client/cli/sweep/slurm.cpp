#include "client/cli/sweep/slurm.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <csignal>
#include <nlohmann/json.hpp>
#include <set>

#include "base/files.hpp"
#include "base/text.hpp"
#include "client/cli/sweep/display.hpp"
#include "client/cli/sweep/follow.hpp"
#include "client/cli/sweep/job_folder.hpp"
#include "client/cli/sweep/parts.hpp"
#include "client/cli/sweep/sbatch.hpp"
#include "db/store/migrate.hpp"
#include "server/service/service.hpp"
#include "server/sweep/options.hpp"
#include "server/sweep/schedule/seed.hpp"
#include "server/sweep/waiting.hpp"

namespace tiletune::sweep {
namespace {

using namespace std::chrono_literals;
using nlohmann::json;
namespace fs = std::filesystem;

constexpr size_t kUsualTasks = 8;
constexpr int kMostFruitlessSubmissions = 3;

class SlurmSweep {
 public:
  SlurmSweep(Invocation& invocation, const std::string& body)
      : invocation_(invocation),
        options_(read_options(body)),
        sbatch_(read_sbatch_options(invocation.values("--"))) {
    const size_t problems = options_.from_database ? SIZE_MAX : options_.problems.size();
    shards_ = std::min(sbatch_.tasks.value_or(kUsualTasks), problems);
    const std::string target = invocation.server()
                                   ? *invocation.server()
                                   : fs::absolute(invocation.local_service().options().database).string();
    const auto folder_for = [&](const std::string& request) {
      const std::string identity = fmt::format("{}\n{}\n{}\n{}", request, shards_, target,
                                               fmt::join(device_arguments(invocation), "\n"));
      return fs::absolute(invocation.value("--work-dir").value_or(".")).lexically_normal() /
             fmt::format("tiletune-slurm-{:016x}", std::hash<std::string>{}(identity));
    };
    folder_.path = folder_for(to_stored_without_weights(options_));
    if (!fs::exists(folder_.path)) folder_.path = folder_for(to_stored(options_));
  }

  int run() {
    if (!fs::exists(folder_.script())) prepare_folder();
    job_ = read_if_there(folder_.job_id()).value_or("");
    catch_interruptions();
    if (invocation_.has("--detach")) {
      if (job_.empty() || (is_in_queue(job_) == false && !unfinished().empty())) submit_unfinished();
      fmt::print("{}\n", invocation_.has("--json") ? json{{"id", "slurm-" + job_}}.dump() : "slurm-" + job_);
      display_.say("Run the same command without --detach to gather the results.");
      return 0;
    }
    follow_job();
    if (interruption() == SIGINT) cancel_and_wait();
    if (interruption() != 0 && interruption() != SIGINT) {
      throw std::runtime_error(
          fmt::format("job {} goes on; run the same command again to gather its results", job_));
    }
    gather();
    const json status = final_status();
    display_.show(status);
    if (unfinished().empty()) fs::remove_all(folder_.path);
    return report(status, invocation_.has("--json"));
  }

 private:
  void prepare_folder() {
    fs::create_directories(folder_.path);
    replace_file(folder_.request(), to_stored(options_));
    try {
      prepare_seed();
    } catch (const std::exception&) {
      fs::remove_all(folder_.path);
      throw;
    }
    std::string command =
        fmt::format("{} slurm-task {} --shard \"$SLURM_ARRAY_TASK_ID/{}\"",
                    shell_quoted(fs::read_symlink("/proc/self/exe")), shell_quoted(folder_.path), shards_);
    for (const std::string& argument : device_arguments(invocation_)) command += " " + shell_quoted(argument);
    replace_file(folder_.script(),
                 fmt::format("#!/bin/sh\nexec {} >>{}/\"shard-$SLURM_ARRAY_TASK_ID.log\" 2>&1\n", command,
                             shell_quoted(folder_.path)));
  }

  void prepare_seed() {
    if (!invocation_.server())
      return write_seed(*invocation_.local_service().store(), options_, {}, newest_schema(), folder_.seed());
    try {
      fetch_seed(invocation_, options_, json::array(), folder_.seed());
    } catch (const ServiceError& error) {
      // Named problems can be tuned without it. A daemon of an earlier release has no such route.
      if (options_.from_database || (!is_away(error) && error.status() != 404)) throw;
      display_.say(fmt::format("warning: {}; the tasks start without the daemon's results", error.what()));
    }
  }

  std::optional<json> status_of_shard(size_t shard) const {
    json status = json::parse(read_if_there(folder_.status(shard)).value_or(""), nullptr, false);
    return status.is_object() ? std::optional(std::move(status)) : std::nullopt;
  }

  std::vector<size_t> unfinished() const {
    std::vector<size_t> shards;
    for (size_t shard = 0; shard < shards_; ++shard) {
      const std::optional<json> status = status_of_shard(shard);
      // A shard that failed with problems left had no working device, and may get one on another node.
      if (!status || !has_ended(*status) || status->at("done") != status->at("total"))
        shards.push_back(shard);
    }
    return shards;
  }

  void submit_unfinished() {
    const std::vector<size_t> shards = unfinished();
    try {
      job_ = submit_array(folder_.script(), shards, sbatch_);
    } catch (const std::exception&) {
      if (job_.empty()) fs::remove_all(folder_.path);
      throw;
    }
    replace_file(folder_.job_id(), job_);
    display_.say(fmt::format("submitted job {} for {} of {} shards, in {}", job_, shards.size(), shards_,
                             folder_.path.string()));
  }

  // Slurm requeues a preempted task itself. One that was killed or ran out of time is submitted again.
  void follow_job() {
    int fruitless = 0;
    json measured;
    auto next_query = Clock::now();
    for (Backoff backoff(100ms, 250ms); interruption() == 0 && !unfinished().empty(); backoff.pause()) {
      const json status = combined_status();
      display_.show(status);
      if (Clock::now() < next_query) continue;
      // The Slurm controller is shared, so poll it less often the longer the job runs.
      next_query = Clock::now() + std::chrono::duration_cast<Clock::duration>(
                                      std::clamp<Seconds>(backoff.waited() / 20, 500ms, 30s));
      const std::optional<bool> is_queued = job_.empty() ? false : is_in_queue(job_);
      if (!is_queued) display_.say("squeue does not answer; waiting for it");
      if (is_queued != false || unfinished().empty()) continue;
      fruitless =
          std::exchange(measured, status.at("measurements")) == status.at("measurements") ? fruitless + 1 : 0;
      if (fruitless == kMostFruitlessSubmissions) return;
      submit_unfinished();
    }
  }

  // The tasks save what they have when Slurm signals them.
  void cancel_and_wait() const {
    if (job_.empty()) return;
    cancel_job(job_);
    for (Backoff backoff(200ms, 2s); is_in_queue(job_) == true && backoff.waited() < 60s;) backoff.pause();
  }

  // A daemon of an earlier release takes results only in the schema of its seed.
  void upload_checkpoint(const fs::path& checkpoint) {
    const bool is_seeded_by_daemon = invocation_.server() && fs::exists(folder_.seed());
    const int64_t schema = is_seeded_by_daemon ? schema_of(folder_.seed()) : newest_schema();
    if (schema == newest_schema()) return upload_results(invocation_, checkpoint);
    const TemporaryFolder scratch(fs::temp_directory_path() / "tiletune-results");
    fs::copy_file(checkpoint, scratch / "shard.db");
    downgrade(Store(scratch / "shard.db").connection(), schema);
    upload_results(invocation_, scratch / "shard.db");
  }

  void gather() {
    for (size_t shard = 0; shard < shards_; ++shard) {
      if (!fs::exists(folder_.checkpoint(shard))) continue;
      try {
        wait_for_daemon(Seconds(options_.wait), display_,
                        [&] { upload_checkpoint(folder_.checkpoint(shard)); });
      } catch (const ServiceError& error) {
        throw std::runtime_error(
            fmt::format("{}; the results stay in {}, and the same command again gathers them", error.what(),
                        folder_.path.string()));
      }
    }
  }

  // In the form of GET /v1/sweeps/ID.
  json combined_status() const {
    json all = status_of_no_parts("slurm-" + job_);
    for (size_t shard = 0; shard < shards_; ++shard) {
      if (const std::optional<json> status = status_of_shard(shard)) add_part(all, *status);
    }
    all["total"] = std::max(all["total"].get<size_t>(), options_.problems.size());
    return all;
  }

  json final_status() const {
    json status = combined_status();
    status["eta_seconds"] = nullptr;
    const std::vector<size_t> shards = unfinished();
    if (interruption() != 0) {
      status["state"] = "cancelled";
    } else if (!shards.empty()) {
      const fs::path log = folder_.log(shards.front());
      const std::string text = read_if_there(log).value_or("it is not there; do all nodes see --work-dir?");
      status["state"] = "failed";
      status["error"] = fmt::format("{} of {} shards get no further; see {}: {}", shards.size(), shards_,
                                    log.string(), split(trimmed(text), '\n').back());
    } else {
      settle(status);
    }
    return status;
  }

  Invocation& invocation_;
  const SweepOptions options_;
  const SbatchOptions sbatch_;
  size_t shards_ = 1;
  JobFolder folder_;
  std::string job_;
  ProgressDisplay display_;
};

}  // namespace

int sweep_through_slurm(Invocation& invocation, const std::string& body) {
  return SlurmSweep(invocation, body).run();
}

}  // namespace tiletune::sweep
