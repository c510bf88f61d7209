#pragma once

#include <condition_variable>
#include <functional>
#include <map>
#include <mutex>
#include <string>
#include <thread>
#include <vector>

#include "db/store/sweep_queue.hpp"
#include "server/service/service.hpp"
#include "server/sweep/runners/device_runner.hpp"
#include "server/sweep/runners/locks.hpp"
#include "server/sweep/schedule/device_turns.hpp"

namespace tiletune::sweep {

// Throws ServiceError (404).
SweepRow find_sweep(Service& service, const std::string& id);

// Runs a service's sweeps. Each device works on one at a time, in the order of the queue. A daemon also takes
// over any sweep in its database that no process is running, if it has suitable devices.
class Scheduler : public ServicePart {
 public:
  explicit Scheduler(Service& service);
  ~Scheduler() override;

  // Has the runners describe themselves, and looks for sweeps to take over.
  void start_daemon();

  // Returns the sweep's ID. Outside a daemon, an interrupted sweep with the same options is resumed instead.
  // If `run` is false, the sweep is only queued. Throws InputError and ServiceError.
  std::string submit(SweepOptions options, bool run = true);
  // Resumes a queued or interrupted sweep.
  void resume(const std::string& id);
  // If this process runs the sweep, it returns once the devices are free.
  void cancel(const std::string& id);

  // The error that ended one of this process's sweeps, if it could not be written to the database.
  std::optional<std::string> unstored_failure(const std::string& id);
  // Why a daemon starts no sweep for now: its disk is full.
  std::optional<std::string> why_paused();

  void stop() override;
  void write_metrics(std::string& text) override;

 private:
  enum class AskAgain { if_none_works, those_that_failed };
  struct Running {
    std::stop_source stop;
    std::jthread thread;
    bool has_ended = false;
  };

  std::vector<DeviceRunner> described_runners(Seconds timeout, AskAgain ask_again);
  void announce(const std::vector<DeviceRunner>& device_runners);
  void remember(const std::vector<DeviceRunner>& device_runners);
  static bool can_run(const std::vector<DeviceRunner>& device_runners, const SweepRow& sweep);
  std::vector<DeviceRunner> chosen_runners(const SweepOptions& options);
  std::optional<std::string> take_over_equal(const std::string& request, const SweepRow& sweep);
  bool claim(const std::string& id);
  void wake();
  void run(const std::stop_token& shutdown);
  void read_ahead();
  void join_ended();
  void store_failures();
  bool is_paused();
  void pause(const sql::DiskFull& cause);
  void hand_out_devices();
  DeviceTurns::Devices devices_for(SweepQueue& queue, const SweepRow& sweep);
  void start(const SweepRow& sweep, const DeviceTurns::Devices& devices);
  void retry_runners_if_needed();
  void run_sweep(const SweepRow& sweep, std::stop_source& stop);
  std::vector<DeviceRunner> start_runners_for(const SweepRow& sweep, const SweepOptions& options,
                                              const std::stop_token& stop);
  void fail(const std::string& id, const std::string& error);

  Service& service_;
  std::mutex probe_mutex_;
  std::stop_source probe_stop_;
  const std::stop_callback<std::function<void()>> on_service_stopping_;
  DeviceTurns turns_;

  // Only `thread_` uses these.
  Clock::time_point next_retry_;
  std::map<std::string, SweepOptions> wishes_;  // Of the waiting sweeps, without their problems.

  std::mutex mutex_;  // Guards all members below.
  std::condition_variable_any changed_;
  std::vector<DeviceRunner> device_runners_;
  std::map<std::string, SweepClaim> claims_;
  std::map<std::string, std::string> unstored_failures_;
  std::map<std::string, Running> running_;
  std::optional<std::string> pause_cause_;
  Clock::time_point paused_until_;
  Seconds last_pause_{};
  bool has_described_ = false;
  bool has_read_ahead_ = false;
  bool has_news_ = false;
  std::jthread thread_;
};

}  // namespace tiletune::sweep
