#pragma once

#include <condition_variable>
#include <exception>
#include <functional>
#include <map>
#include <mutex>
#include <thread>
#include <vector>

#include "db/store/store.hpp"
#include "db/store/sweep_queue.hpp"

namespace tiletune::sweep {

// Writes a sweep's results on a background thread, in batched commits, so that no device waits for the disk.
// Progress is committed with the measurements, so it never reports more than is stored. If a write fails,
// every later call throws that error.
class Recorder {
 public:
  // Once the sweep is stopped, it waits only briefly for another writer.
  Recorder(Store& store, std::string sweep, const std::stop_token& sweep_stop);

  void add(const Setup& setup, const Origin& origin, std::vector<Measurement> rows);
  // Stores a problem's space, after the measurements that were added before it.
  void add_space(const Setup& setup, const Origin& origin, const Problem& problem,
                 std::vector<std::string> space, const StatedWork& work);
  void show(const DeviceActivity& activity);
  void warn(const std::string& warning);
  // Returns once this and everything before it is committed.
  void finish_task(int64_t task, const TaskOutcome& outcome);
  void flush();

 private:
  struct Rows {
    Setup setup;
    Origin origin;
    std::vector<Measurement> rows;
  };
  struct ListedSpace {
    Setup setup;
    Origin origin;
    Problem problem;
    std::vector<std::string> perfconfigs;
    StatedWork work;
  };
  struct Batch {
    std::vector<Rows> measurements;
    std::vector<ListedSpace> spaces;
    std::map<std::string, DeviceActivity> activities;
    std::vector<std::string> warnings;
    std::vector<std::pair<int64_t, TaskOutcome>> outcomes;
  };

  void change(const std::function<void()>& edit_batch);
  void run(const std::stop_token& stop);
  void commit(const Batch& batch);

  Store& store_;
  const std::string sweep_;
  std::mutex mutex_;
  std::condition_variable_any changed_;
  Batch batch_;
  // Sequence numbers: the latest change, the one that flush awaits, and the last committed.
  uint64_t changes_ = 0;
  uint64_t awaited_ = 0;
  uint64_t committed_ = 0;
  std::exception_ptr failure_;
  std::jthread writer_;  // Declared last, so that it is joined before the other members are destroyed.
};

}  // namespace tiletune::sweep
