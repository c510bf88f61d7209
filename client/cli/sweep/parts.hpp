#pragma once

#include <filesystem>
#include <functional>
#include <nlohmann/json_fwd.hpp>
#include <stop_token>
#include <string>

#include "client/cli/command.hpp"
#include "client/cli/sweep/display.hpp"
#include "server/sweep/options.hpp"
#include "server/sweep/waiting.hpp"

// What --slurm and --here share. Both run a sweep in parts, each on a database of its own.
namespace tiletune::sweep {

// The status of the whole, in the form of GET /v1/sweeps/ID.
nlohmann::json status_of_no_parts(const std::string& id);
void add_part(nlohmann::json& whole, const nlohmann::json& part);
// Sets the state of a whole whose parts have all finished. A shard may have only declined problems.
void settle(nlohmann::json& whole, bool is_shard = false);

// Writes the database that a part starts from. `devices` is as for POST /v1/seed. It has the newest schema
// that both sides read, so the results must go back in that one.
void fetch_seed(Invocation& invocation, SweepOptions options, const nlohmann::json& devices,
                const std::filesystem::path& path, const std::stop_token& give_up = {});
void upload_results(Invocation& invocation, const std::filesystem::path& database,
                    const std::stop_token& give_up = {});

// Repeats the call while the daemon is away or busy, until the time is up or a signal is caught.
void wait_for_daemon(Seconds longest, ProgressDisplay& display, const std::function<void()>& call);

}  // namespace tiletune::sweep
