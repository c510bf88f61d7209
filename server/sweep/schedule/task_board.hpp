#pragma once

#include <condition_variable>
#include <mutex>
#include <optional>
#include <set>
#include <stop_token>
#include <utility>
#include <vector>

#include "db/store/sweep_queue.hpp"

namespace tiletune::sweep {

// One lane's pending tasks, shared by its devices, which are numbered from 0. Of two f16/bf16 twins, the
// second waits for the first. Cross-pass tasks wait for all searches.
class TaskBoard {
 public:
  struct Ticket {
    size_t index;
    bool another_device_can_try;  // Another working device has not tried this task yet.
  };

  // Tasks are taken by their rank, the lowest first, and then in their order.
  using Rank = std::pair<int, double>;

  TaskBoard(std::vector<SweepTask> tasks, size_t devices, bool merge);

  size_t size() const { return slots_.size(); }
  size_t devices() const { return devices_; }
  const SweepTask& task(size_t index) const { return slots_[index].task; }

  // Waits until the device has something to do. None means that nothing is left. Throws Stopped.
  std::optional<Ticket> take(size_t device, const std::stop_token& stop);
  void finish(size_t index, bool has_winner);
  // Lets a task wait, or go on waiting, with this rank.
  void put_back(size_t index, Rank rank);
  // From now on nothing is left to take.
  void close();
  // Leaves the task to another device, if there is one.
  void hand_back(size_t index, size_t device);
  // A device that is not working cannot retry others' tasks, so no task is held back for it.
  void set_working(size_t device, bool is_working);

  // Tasks that will soon be taken, and that this device should compile for.
  std::vector<size_t> upcoming(size_t device, size_t count) const;
  size_t unfinished() const;
  bool has_winner(size_t index) const;

 private:
  struct Slot {
    SweepTask task;
    std::optional<size_t> earlier_twin;
    bool is_finished = false;
    bool has_winner = false;
    std::set<size_t> tried_by;
    Rank rank;
  };

  bool is_ready(const Slot& slot) const;
  bool another_device_can_try(const Slot& slot, size_t device) const;

  mutable std::mutex mutex_;
  std::condition_variable_any changed_;
  std::vector<Slot> slots_;
  std::set<std::pair<Rank, size_t>> waiting_;
  std::set<size_t> working_devices_;
  const size_t devices_;
  size_t unfinished_;
  size_t unfinished_searches_ = 0;
  bool is_closed_ = false;
};

}  // namespace tiletune::sweep
