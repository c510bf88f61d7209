#include "client/cli/sweep/here.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <nlohmann/json.hpp>
#include <set>
#include <stop_token>
#include <thread>

#include "base/files.hpp"
#include "client/cli/sweep/display.hpp"
#include "client/cli/sweep/follow.hpp"
#include "client/cli/sweep/parts.hpp"
#include "client/cli/sweep/result_sender.hpp"
#include "db/store/migrate.hpp"
#include "server/service/service.hpp"
#include "server/sweep/runners/device_runner.hpp"
#include "server/sweep/schedule/miss_claims.hpp"

namespace tiletune::sweep {
namespace {

using namespace std::chrono_literals;
using nlohmann::json;
namespace fs = std::filesystem;

// Results are sent when a problem is finished, and this often within one.
constexpr auto kBetweenSends = 2s;
// The pause after a send is at least this many times as long as it took.
constexpr int kPausePerSend = 10;
// How long the daemon has to answer after a signal. Kubernetes and Slurm kill a process 30 s after SIGTERM.
constexpr auto kLastChance = 15s;

// A daemon that hangs would otherwise hold a stopped tuner until it is killed, with its results unsent.
std::jthread give_up_after_signal(std::stop_source give_up) {
  return std::jthread([give_up = std::move(give_up)](const std::stop_token& finished) mutable {
    try {
      for (Backoff backoff(100ms, 100ms); interruption() == 0;) backoff.pause(finished);
      Backoff(kLastChance, kLastChance).pause(finished);
      give_up.request_stop();
    } catch (const Stopped&) {
      return;
    }
  });
}

std::vector<RemoteDevice> describe_devices(const Invocation& invocation, const SweepOptions& options) {
  std::vector<DeviceRunner> device_runners;
  for (RunnerSpec& spec : runner_specs({.devices = invocation.values("--device"),
                                        .runners = invocation.values("--runner"),
                                        .descriptions = invocation.values("--kernel")}))
    device_runners.push_back({std::move(spec)});
  start_runners(device_runners, Seconds(options.timeout), {});
  std::vector<RemoteDevice> devices;
  std::vector<std::string> others;
  for (const DeviceRunner& one : device_runners) {
    if (!one.is_chosen_by(options)) {
      others.push_back(one.info ? fmt::format("{} is {}", one.spec.name, one.label()) : one.fault);
      continue;
    }
    devices.push_back({one.info->kernels, one.info->device, {one.info->usual.build}});
    for (const auto& [op, entry] : one.info->ops) devices.back().builds.insert(entry.build);
  }
  if (device_runners.empty()) throw InputError("--here needs a device to measure on");
  if (devices.empty())
    throw std::runtime_error(fmt::format("no device here can run the sweep: {}", fmt::join(others, "; ")));
  return devices;
}

// Each round is a sweep of its own, on a new database: first the named problems, then each claim of misses.
class SweepHere {
 public:
  SweepHere(Invocation& invocation, const std::string& body)
      : invocation_(invocation), options_(read_options(body)), misses_(std::exchange(options_.misses, 0)) {}

  json run() {
    invocation_.call({.path = "/healthz"});  // Later calls wait for the daemon, but a wrong URL should not.
    devices_ = describe_devices(invocation_, options_);
    catch_interruptions();
    const std::jthread watchdog = give_up_after_signal(give_up_);
    status_["sweeps"] = json::array();
    bool goes_on = true;
    if (!options_.problems.empty() || options_.from_database) goes_on = run_round();
    options_.from_database = false;
    for (size_t left = misses_; misses_ > 0; left -= options_.problems.size()) {
      // The last claim asks for nothing, and only tells the daemon what became of the one before.
      options_.problems = claim(goes_on && has_time_left() ? left : 0);
      if (options_.problems.empty()) break;
      goes_on = run_round();
    }
    if (status_["sweeps"].empty()) display_.say("The daemon has no misses that these devices can tune.");
    status_["eta_seconds"] = nullptr;
    status_["seconds"] = seconds();
    status_["state"] = interruption() != 0 ? "cancelled" : "failed";
    if (goes_on) settle(status_, options_.shard_count > 1);
    display_.show(status_);
    return status_;
  }

 private:
  double seconds() const { return Seconds(Clock::now() - start_).count(); }
  bool has_time_left() const { return !budget_ || seconds() < *budget_; }

  Response post_claims(const json& body) {
    return invocation_.call(
        {.method = "POST", .path = "/v1/claims", .body = body.dump(), .abandoned = give_up_.get_token()});
  }

  std::vector<std::string> claim(size_t limit) {
    const json body{{"devices", devices_json(devices_)},
                    {"limit", limit},
                    {"tried", tried_},
                    {"given_up", given_up_},
                    {"retry_failed", options_.retry_failed || options_.remeasure}};
    json reply;
    when_back([&] { reply = json::parse(post_claims(body).body); });
    return reply.at("problems");
  }

  void renew_claim_if_due() {
    if (misses_ == 0 || Clock::now() < renewed_at_ + kClaimTime / 4) return;
    renewed_at_ = Clock::now();
    const json body{{"devices", devices_json(devices_)}, {"limit", 0}, {"renewed", options_.problems}};
    try {
      post_claims(body);
    } catch (const std::exception&) {
      return;  // At worst, another tuner measures the same problems.
    }
  }

  // Returns whether the devices can take more.
  bool run_round() {
    const TemporaryFolder folder(fs::temp_directory_path() / "tiletune-here");
    when_back([&] {
      fetch_seed(invocation_, options_, devices_json(devices_), folder / "tiletune.db", give_up_.get_token());
    });
    const int64_t schema = schema_of(folder / "tiletune.db");  // Before the sweep migrates it.
    Invocation local({{"--db", {folder / "tiletune.db"}},
                      {"--device", invocation_.values("--device")},
                      {"--runner", invocation_.values("--runner")},
                      {"--kernel", invocation_.values("--kernel")}});
    if (budget_) options_.budget = std::max(*budget_ - seconds(), kLeastBudget);
    const std::string id = submit(local, to_stored(options_));
    status_["id"] = id;
    status_["sweeps"].push_back(id);
    ResultSender sender(id, schema);
    sent_ = {{"done", 0}, {"measurements", 0}};
    const json end = follow(local, id, [&](const json& now) {
      if (has_ended(now)) return;
      send_if_due(*local.local_service().store(), sender, now);
      renew_claim_if_due();
      json all = status_;
      add_part(all, within_budget(now, options_.budget));
      all["activity"] = now.at("activity");
      display_.show(all);
    });
    send_rest(*local.local_service().store(), sender, end);
    add_part(status_, end);
    note_outcomes(end);
    // A sweep that fails with no result, such as for a full disk, may have counted no problem yet.
    const bool has_broken_down = end.at("state") == "failed" && end.at("results").empty();
    return interruption() == 0 && end.at("done") == end.at("total") && !has_broken_down;
  }

  void send_if_due(Store& store, ResultSender& sender, const json& now) {
    const auto start = Clock::now();
    const bool is_due = now.at("done") != sent_.at("done") || start >= sent_at_ + kBetweenSends;
    const bool is_new =
        now.at("done") != sent_.at("done") || now.at("measurements") != sent_.at("measurements");
    if (!is_due || !is_new || start < next_send_) return;
    try {
      sender.send(store,
                  [&](const fs::path& file) { upload_results(invocation_, file, give_up_.get_token()); });
      sent_ = now;
    } catch (const std::exception& error) {  // Such as a token file that is being replaced.
      display_.say(fmt::format("{}; the sweep goes on, and its results will be sent later", error.what()));
    }
    sent_at_ = Clock::now();
    next_send_ = sent_at_ + kPausePerSend * (sent_at_ - start);
  }

  void send_rest(Store& store, ResultSender& sender, const json& end) {
    std::set<Problem> finished;
    for (const json& result : end.value("results", json::array())) {
      const Problem problem = parse_problem(result.at("problem").get<std::string>());
      for (const RemoteDevice& device : devices_) finished.insert(on_arch(problem, device.key.arch));
    }
    const auto upload = [&](const fs::path& file) {
      try {
        when_back([&] { upload_results(invocation_, file, give_up_.get_token()); });
      } catch (const std::exception& error) {
        const fs::path kept = fs::temp_directory_path() / fmt::format("tiletune-{}.db", end.value("id", ""));
        fs::copy_file(file, kept);
        throw std::runtime_error(
            fmt::format("{}; the unsent results are in {}, which `tiletune import --server {}` takes",
                        error.what(), kept.string(), invocation_.server().value_or("")));
      }
    };
    sender.send(store, upload, finished);
  }

  void note_outcomes(const json& end) {
    tried_.insert(options_.problems.begin(), options_.problems.end());
    for (const json& result : end.value("results", json::array())) {
      if (result.at("state") != "done" && result.at("state") != "postponed")
        given_up_.insert(result.at("problem").get<std::string>());
    }
  }

  void when_back(const std::function<void()>& call) {
    wait_for_daemon(Seconds(options_.wait), display_, call);
  }

  Invocation& invocation_;
  SweepOptions options_;  // Of the current round.
  const size_t misses_;
  const std::optional<double> budget_ = options_.budget;  // Of all rounds together.
  const Clock::time_point start_ = Clock::now();
  std::vector<RemoteDevice> devices_;
  std::set<std::string> tried_;
  std::set<std::string> given_up_;
  json status_ = status_of_no_parts("none");  // Of the finished rounds.
  json sent_;                                 // The round's status at its last send.
  Clock::time_point sent_at_ = Clock::now();
  Clock::time_point next_send_;
  Clock::time_point renewed_at_ = Clock::now();
  std::stop_source give_up_;  // Ends the calls to the daemon.
  ProgressDisplay display_;
};

}  // namespace

json sweep_here(Invocation& invocation, const std::string& body) { return SweepHere(invocation, body).run(); }

}  // namespace tiletune::sweep
