#include "server/sweep/schedule/task_board.hpp"

#include <algorithm>
#include <map>

#include "schemas/problem.hpp"
#include "server/sweep/waiting.hpp"

namespace tiletune::sweep {

TaskBoard::TaskBoard(std::vector<SweepTask> tasks, size_t devices, bool merge)
    : devices_(devices), unfinished_(tasks.size()) {
  for (size_t device = 0; device < devices; ++device) working_devices_.insert(device);
  std::map<std::string, size_t> searches;
  for (SweepTask& task : tasks) {
    waiting_.emplace(Rank(), slots_.size());
    Slot& slot = slots_.emplace_back(Slot{std::move(task)});
    if (slot.task.is_cross_pass) continue;
    ++unfinished_searches_;
    const std::optional<Problem> twin = merge ? merge_twin(parse_problem(slot.task.problem)) : std::nullopt;
    if (twin && searches.contains(to_string(*twin))) slot.earlier_twin = searches[to_string(*twin)];
    searches[slot.task.problem] = slots_.size() - 1;
  }
}

std::optional<TaskBoard::Ticket> TaskBoard::take(size_t device, const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  auto next = waiting_.end();
  changed_.wait(lock, stop, [&] {
    next = std::ranges::find_if(waiting_, [&](const auto& entry) {
      const Slot& slot = slots_[entry.second];
      return is_ready(slot) && !(slot.tried_by.contains(device) && another_device_can_try(slot, device));
    });
    return next != waiting_.end() || unfinished_ == 0 || is_closed_;
  });
  throw_if_stopped(stop);
  if (next == waiting_.end() || is_closed_) return std::nullopt;
  const size_t index = next->second;
  waiting_.erase(next);
  return Ticket{index, another_device_can_try(slots_[index], device)};
}

void TaskBoard::finish(size_t index, bool has_winner) {
  const std::lock_guard lock(mutex_);
  slots_[index].is_finished = true;
  slots_[index].has_winner = has_winner;
  --unfinished_;
  if (!slots_[index].task.is_cross_pass) --unfinished_searches_;
  changed_.notify_all();
}

void TaskBoard::put_back(size_t index, Rank rank) {
  const std::lock_guard lock(mutex_);
  waiting_.erase({std::exchange(slots_[index].rank, rank), index});
  waiting_.emplace(rank, index);
  changed_.notify_all();
}

void TaskBoard::close() {
  const std::lock_guard lock(mutex_);
  is_closed_ = true;
  changed_.notify_all();
}

void TaskBoard::hand_back(size_t index, size_t device) {
  const std::lock_guard lock(mutex_);
  slots_[index].tried_by.insert(device);
  waiting_.emplace(slots_[index].rank, index);
  changed_.notify_all();
}

void TaskBoard::set_working(size_t device, bool is_working) {
  const std::lock_guard lock(mutex_);
  working_devices_.erase(device);
  if (is_working) working_devices_.insert(device);
  changed_.notify_all();
}

std::vector<size_t> TaskBoard::upcoming(size_t device, size_t count) const {
  const std::lock_guard lock(mutex_);
  std::vector<size_t> indices;
  for (auto entry = waiting_.begin(); entry != waiting_.end() && indices.size() < count; ++entry) {
    const size_t index = entry->second;
    if (index % devices_ == device && is_ready(slots_[index])) indices.push_back(index);
  }
  return indices;
}

size_t TaskBoard::unfinished() const {
  const std::lock_guard lock(mutex_);
  return is_closed_ ? 0 : unfinished_;
}

bool TaskBoard::has_winner(size_t index) const {
  const std::lock_guard lock(mutex_);
  return slots_[index].has_winner;
}

bool TaskBoard::is_ready(const Slot& slot) const {
  if (slot.task.is_cross_pass) return unfinished_searches_ == 0;
  return !slot.earlier_twin || slots_[*slot.earlier_twin].is_finished;
}

bool TaskBoard::another_device_can_try(const Slot& slot, size_t device) const {
  return std::ranges::any_of(working_devices_,
                             [&](size_t other) { return other != device && !slot.tried_by.contains(other); });
}

}  // namespace tiletune::sweep
