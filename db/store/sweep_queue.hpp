#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "db/store/sqlite.hpp"
#include "schemas/problem.hpp"

namespace tiletune {

enum class SweepState { queued, running, done, failed, cancelled };
// `postponed` means that the budget ended before the problem was tuned.
enum class TaskState { pending, done, failed, declined, postponed };

std::string_view to_string(SweepState state);
std::string_view to_string(TaskState state);

constexpr bool has_ended(SweepState state) { return state > SweepState::running; }

struct SweepRow {
  std::string id;
  SweepState state = SweepState::queued;
  std::vector<std::string> devices;
  int64_t created = 0;
  std::optional<int64_t> started;
  std::optional<int64_t> ended;
  int64_t total = 0;  // A count of tasks.
  int64_t done = 0;
  int64_t done_at_start = 0;
  int64_t measurements = 0;
  std::string error;
  std::vector<std::string> warnings;
};

// In a weighted sweep, how often a problem runs and what it was served when the sweep began.
struct Baseline {
  double weight = 1;
  std::string perfconfig;  // Empty until the runner names its default, if there was no answer.
  std::optional<double> nanoseconds;
};

// The `how` of a search that the budget ended. It has a winner all the same.
inline constexpr std::string_view kCutShort = "cut short";

struct TaskOutcome {
  TaskState state = TaskState::pending;
  std::string how;  // "searched", "merged", "rechecked", "crossed", "stored" or kCutShort.
  std::string perfconfig;
  std::optional<double> nanoseconds;
  std::optional<double> default_nanoseconds;
  int64_t tried = 0;
  int64_t wrong = 0;
  int64_t failed = 0;
  double seconds = 0;
  std::string reason;
  std::string config;  // The winner's fields as a JSON object, if they are known.
  StatedWork work;
  std::optional<Baseline> baseline;
};

struct SweepTask {
  int64_t id = 0;
  std::string lane;
  std::string problem;
  bool is_cross_pass = false;
  std::string device;  // A readable name for the lane.
  std::vector<std::string> quick_list;
  TaskOutcome outcome;
};

// What became of a problem on one lane. `skipped` means that all that the sweep asked for was already stored.
enum class ProblemOutcome { tuned, skipped, declined, failed, pending };
inline constexpr std::array<std::string_view, 5> kProblemOutcomes{"tuned", "skipped", "declined", "failed",
                                                                  "pending"};

ProblemOutcome outcome_of(const TaskOutcome& task);

struct SweptProblem {
  int64_t task = 0;  // Its cross pass if that has measured anything, and otherwise its search.
  ProblemOutcome outcome = ProblemOutcome::pending;
};

struct DeviceActivity {
  std::string device;
  std::string problem;
  double progress = 0;  // Within the problem, from 0 to 1.
  std::string waiting;
};

// The sweeps' tables. See migrations/001_sweeps.sql.
class SweepQueue {
 public:
  explicit SweepQueue(sql::Connection& connection) : db_(connection) {}

  void add(const SweepRow& sweep, const std::string& request);
  std::optional<SweepRow> find(const std::string& id);
  std::string request(const std::string& id);
  std::vector<SweepRow> newest(int64_t count);
  // Queued and running ones, the oldest first.
  std::vector<SweepRow> unfinished();

  // Marks the sweep as running with these tasks, and returns those that are pending. Tasks from an earlier
  // start are kept if their lane is among `lanes`.
  std::vector<SweepTask> start(const std::string& id, const std::vector<std::string>& lanes,
                               const std::vector<SweepTask>& tasks);
  // Results with a lower stamp were stored before the sweep first started.
  int64_t first_stamp(const std::string& id);
  // Takes a sweep out of the running state; `queued` requeues it. Does nothing to a sweep that has already
  // ended, so a cancellation is never overwritten.
  void leave(const std::string& id, SweepState state, const std::string& error = "");

  void warn(const std::string& id, const std::string& warning);
  void count_measurements(const std::string& id, int64_t added);
  // With a budget, a task may end again with a better winner. One that is still pending only keeps its
  // baseline and its seconds.
  void finish_task(const std::string& id, int64_t task, const TaskOutcome& outcome);
  void postpone_pending(const std::string& id);
  std::vector<SweepTask> tasks(const std::string& id);
  std::optional<SweepTask> task(int64_t task);
  // One entry for each problem and lane, in the order in which they were planned.
  std::vector<SweptProblem> problems(const std::string& id);
  // Problems that a sweep on this lane declined, or found no working config for.
  std::set<std::string> problems_without_winner(const std::string& lane);

  void set_activity(const std::string& id, const DeviceActivity& activity);
  std::vector<DeviceActivity> activity(const std::string& id);

  // Drops the sweeps that ended before this time and have no measurement left. The caller holds a
  // transaction.
  void drop_spent(int64_t ended_before);

 private:
  sql::Connection& db_;
};

}  // namespace tiletune
