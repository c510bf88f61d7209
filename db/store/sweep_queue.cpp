#include "db/store/sweep_queue.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>

#include "base/text.hpp"
#include "db/store/rows.hpp"

namespace tiletune {
namespace {

constexpr std::array<std::string_view, 5> kSweepStates{"queued", "running", "done", "failed", "cancelled"};
constexpr std::array<std::string_view, 5> kTaskStates{"pending", "done", "failed", "declined", "postponed"};

constexpr std::string_view kSelectSweeps =
    "SELECT id, state, devices, created, started, ended, total, done, done_at_start, measurements, error, "
    "warnings FROM sweeps ";

constexpr std::string_view kSelectTasks =
    "SELECT id, lane, problem, is_cross_pass, device, quick_list, state, how, perfconfig, nanoseconds, "
    "default_nanoseconds, tried, wrong, failed, seconds, reason, config, flops, bytes FROM sweep_tasks ";

template <class State, size_t kCount>
State state_named(const std::array<std::string_view, kCount>& names, std::string_view name) {
  const auto found = std::ranges::find(names, name);
  return found == names.end() ? State::failed : static_cast<State>(found - names.begin());
}

std::string as_lines(const std::vector<std::string>& lines) { return fmt::to_string(fmt::join(lines, "\n")); }

std::vector<std::string> lines_of(std::string_view text) {
  std::vector<std::string> lines;
  for (const std::string_view line : split(text, '\n')) {
    if (!line.empty()) lines.emplace_back(line);
  }
  return lines;
}

std::vector<SweepRow> sweeps_in(sql::Rows row) {
  const auto time = [&](int column) {
    return row.is_null(column) ? std::nullopt : std::optional(row.integer(column));
  };
  std::vector<SweepRow> sweeps;
  while (row.next()) {
    sweeps.push_back({row.text(0), state_named<SweepState>(kSweepStates, row.view(1)), lines_of(row.view(2)),
                      row.integer(3), time(4), time(5), row.integer(6), row.integer(7), row.integer(8),
                      row.integer(9), row.text(10), lines_of(row.view(11))});
  }
  return sweeps;
}

// A baseline is the first line of the column quick_list, so that the schema stays one that earlier releases
// open. They take the line for a config that is in no space.
constexpr std::string_view kBaselineMark = "#baseline ";

std::string baseline_line(const std::optional<Baseline>& baseline) {
  if (!baseline) return "";
  return fmt::format("{}{} {} {}\n", kBaselineMark, baseline->weight, baseline->nanoseconds.value_or(0),
                     baseline->perfconfig);
}

std::optional<Baseline> take_baseline(std::vector<std::string>& lines) {
  if (lines.empty() || !lines.front().starts_with(kBaselineMark)) return std::nullopt;
  const std::string line = std::move(lines.front());
  lines.erase(lines.begin());
  const std::vector<std::string_view> words = split(line, ' ');
  if (words.size() < 4) return std::nullopt;
  const double nanoseconds = to_real(words[2]).value_or(0);
  return Baseline{to_real(words[1]).value_or(1), line.substr(words[3].data() - line.data()),
                  nanoseconds > 0 ? std::optional(nanoseconds) : std::nullopt};
}

SweepTask task_in(const sql::Rows& row) {
  SweepTask task{row.integer(0),
                 row.text(1),
                 row.text(2),
                 row.integer(3) != 0,
                 row.text(4),
                 lines_of(row.view(5)),
                 TaskOutcome{state_named<TaskState>(kTaskStates, row.view(6)), row.text(7), row.text(8),
                             row.optional_real(9), row.optional_real(10), row.integer(11), row.integer(12),
                             row.integer(13), row.real(14), row.text(15), row.text(16),
                             StatedWork{row.real(17), row.real(18)}}};
  task.outcome.baseline = take_baseline(task.quick_list);
  return task;
}

}  // namespace

ProblemOutcome outcome_of(const TaskOutcome& task) {
  if (task.state == TaskState::pending || task.state == TaskState::postponed) return ProblemOutcome::pending;
  if (task.state == TaskState::declined) return ProblemOutcome::declined;
  if (task.state == TaskState::failed) return ProblemOutcome::failed;
  return task.how == "stored" ? ProblemOutcome::skipped : ProblemOutcome::tuned;
}

std::string_view to_string(SweepState state) { return kSweepStates.at(static_cast<size_t>(state)); }
std::string_view to_string(TaskState state) { return kTaskStates.at(static_cast<size_t>(state)); }

void SweepQueue::add(const SweepRow& sweep, const std::string& request) {
  sql::Transaction transaction(db_);
  db_.run("INSERT INTO sweeps (id, state, devices, created, total) VALUES (?, ?, ?, ?, ?)", sweep.id,
          to_string(sweep.state), as_lines(sweep.devices), sweep.created, sweep.total);
  db_.run("INSERT INTO sweep_requests VALUES (?, ?)", sweep.id, request);
  transaction.commit();
}

std::optional<SweepRow> SweepQueue::find(const std::string& id) {
  const auto sweeps = sweeps_in(db_.query(fmt::format("{}WHERE id = ?", kSelectSweeps), id));
  return sweeps.empty() ? std::nullopt : std::optional(sweeps.front());
}

std::string SweepQueue::request(const std::string& id) {
  sql::Rows row = db_.query("SELECT request FROM sweep_requests WHERE sweep = ?", id);
  return row.next() ? row.text(0) : "";
}

std::vector<SweepRow> SweepQueue::newest(int64_t count) {
  return sweeps_in(db_.query(fmt::format("{}ORDER BY rowid DESC LIMIT ?", kSelectSweeps), count));
}

std::vector<SweepRow> SweepQueue::unfinished() {
  return sweeps_in(
      db_.query(fmt::format("{}WHERE state IN ('queued', 'running') ORDER BY rowid", kSelectSweeps)));
}

std::vector<SweepTask> SweepQueue::start(const std::string& id, const std::vector<std::string>& lanes,
                                         const std::vector<SweepTask>& new_tasks) {
  sql::Transaction transaction(db_);
  for (const SweepTask& task : tasks(id)) {
    if (std::ranges::count(lanes, task.lane) == 0) db_.run("DELETE FROM sweep_tasks WHERE id = ?", task.id);
  }
  for (const SweepTask& task : new_tasks) {
    db_.run(
        "INSERT OR IGNORE INTO sweep_tasks (sweep, lane, problem, is_cross_pass, device, quick_list) "
        "VALUES (?, ?, ?, ?, ?, ?)",
        id, task.lane, task.problem, task.is_cross_pass, task.device,
        baseline_line(task.outcome.baseline) + as_lines(task.quick_list));
  }
  std::vector<SweepTask> pending = tasks(id);
  const size_t total = pending.size();
  const size_t done =
      std::erase_if(pending, [](const SweepTask& task) { return task.outcome.state != TaskState::pending; });
  db_.run(
      "UPDATE sweeps SET state = 'running', started = ?2, total = ?3, done = ?4, done_at_start = ?4, "
      "first_stamp = ifnull(first_stamp, ?5) WHERE id = ?1 AND state IN ('queued', 'running')",
      id, now_microseconds(), total, done, rows::next_stamp(db_));
  db_.run("DELETE FROM sweep_activity WHERE sweep = ?", id);
  transaction.commit();
  return pending;
}

int64_t SweepQueue::first_stamp(const std::string& id) {
  return db_.integer("SELECT first_stamp FROM sweeps WHERE id = ?", id).value_or(0);
}

void SweepQueue::leave(const std::string& id, SweepState state, const std::string& error) {
  sql::Transaction transaction(db_);
  db_.run("UPDATE sweeps SET state = ?, ended = ?, error = ? WHERE id = ? AND state IN ('queued', 'running')",
          to_string(state), has_ended(state) ? std::optional(now_microseconds()) : std::nullopt, error, id);
  db_.run("DELETE FROM sweep_activity WHERE sweep = ?", id);
  transaction.commit();
}

void SweepQueue::warn(const std::string& id, const std::string& warning) {
  std::string line = warning;
  std::ranges::replace(line, '\n', ' ');
  db_.run("UPDATE sweeps SET warnings = warnings || ?2 WHERE id = ?1 AND instr(warnings, ?2) = 0", id,
          line + '\n');
}

void SweepQueue::count_measurements(const std::string& id, int64_t added) {
  db_.run("UPDATE sweeps SET measurements = measurements + ? WHERE id = ?", added, id);
}

void SweepQueue::finish_task(const std::string& id, int64_t task, const TaskOutcome& outcome) {
  if (outcome.state == TaskState::pending) {
    db_.run(
        "UPDATE sweep_tasks SET quick_list = ? || substr(quick_list, instr(quick_list, char(10)) + 1), "
        "seconds = ? WHERE id = ?",
        baseline_line(outcome.baseline), outcome.seconds, task);
    return;
  }
  sql::Transaction transaction(db_);
  db_.run(
      "UPDATE sweeps SET done = done + (SELECT count(*) FROM sweep_tasks WHERE id = ? AND state = 'pending') "
      "WHERE id = ?",
      task, id);
  db_.run(
      "UPDATE sweep_tasks SET quick_list = ?, state = ?, how = ?, perfconfig = ?, nanoseconds = ?, "
      "default_nanoseconds = ?, tried = ?, wrong = ?, failed = ?, seconds = ?, reason = ?, config = ?, "
      "flops = ?, bytes = ? WHERE id = ?",
      baseline_line(outcome.baseline), to_string(outcome.state), outcome.how, outcome.perfconfig,
      outcome.nanoseconds, outcome.default_nanoseconds, outcome.tried, outcome.wrong, outcome.failed,
      outcome.seconds, outcome.reason, outcome.config, outcome.work.flops, outcome.work.bytes, task);
  transaction.commit();
}

void SweepQueue::postpone_pending(const std::string& id) {
  sql::Transaction transaction(db_);
  db_.run(
      "UPDATE sweep_tasks SET state = 'postponed', reason = 'the budget ended first' "
      "WHERE sweep = ? AND state = 'pending'",
      id);
  db_.run("UPDATE sweeps SET done = total WHERE id = ?", id);
  transaction.commit();
}

std::vector<SweepTask> SweepQueue::tasks(const std::string& id) {
  std::vector<SweepTask> found;
  for (auto row = db_.query(fmt::format("{}WHERE sweep = ? ORDER BY id", kSelectTasks), id); row.next();)
    found.push_back(task_in(row));
  return found;
}

std::optional<SweepTask> SweepQueue::task(int64_t task) {
  auto row = db_.query(fmt::format("{}WHERE id = ?", kSelectTasks), task);
  return row.next() ? std::optional(task_in(row)) : std::nullopt;
}

std::vector<SweptProblem> SweepQueue::problems(const std::string& id) {
  std::vector<std::pair<int64_t, SweptProblem>> by_first_task;
  std::string lane;
  std::string problem;
  auto row = db_.query(R"(SELECT id, lane, problem, state, how FROM sweep_tasks WHERE sweep = ?
                          ORDER BY lane, problem, is_cross_pass)",
                       id);
  while (row.next()) {
    const TaskOutcome task{state_named<TaskState>(kTaskStates, row.view(3)), row.text(4)};
    const SweptProblem swept{row.integer(0), outcome_of(task)};
    if (lane != row.view(1) || problem != row.view(2)) {
      by_first_task.emplace_back(swept.task, swept);
      lane = row.view(1);
      problem = row.view(2);
    } else if (swept.outcome != ProblemOutcome::pending && swept.outcome != ProblemOutcome::skipped) {
      by_first_task.back().second = swept;
    }
  }
  std::ranges::sort(by_first_task, {}, [](const auto& each) { return each.first; });
  std::vector<SweptProblem> problems;
  problems.reserve(by_first_task.size());
  for (const auto& [first_task, swept] : by_first_task) problems.push_back(swept);
  return problems;
}

std::set<std::string> SweepQueue::problems_without_winner(const std::string& lane) {
  std::set<std::string> problems;
  auto row =
      db_.query("SELECT problem FROM sweep_tasks WHERE lane = ? AND state IN ('failed', 'declined')", lane);
  while (row.next()) problems.insert(row.text(0));
  return problems;
}

void SweepQueue::set_activity(const std::string& id, const DeviceActivity& activity) {
  db_.run("INSERT OR REPLACE INTO sweep_activity VALUES (?, ?, ?, ?, ?)", id, activity.device,
          activity.problem, activity.progress, activity.waiting);
}

std::vector<DeviceActivity> SweepQueue::activity(const std::string& id) {
  std::vector<DeviceActivity> found;
  for (auto row =
           db_.query("SELECT device, problem, progress, waiting FROM sweep_activity WHERE sweep = ?", id);
       row.next();) {
    found.push_back({row.text(0), row.text(1), row.real(2), row.text(3)});
  }
  return found;
}

void SweepQueue::drop_spent(int64_t ended_before) {
  db_.run("DELETE FROM sweeps WHERE ended < ? AND id NOT IN (SELECT source FROM origins)", ended_before);
  db_.run_script(R"(
      DELETE FROM sweep_requests WHERE sweep NOT IN (SELECT id FROM sweeps);
      DELETE FROM sweep_tasks WHERE sweep NOT IN (SELECT id FROM sweeps))");
}

}  // namespace tiletune
