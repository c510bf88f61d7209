#include "server/sweep/schedule/device_loop.hpp"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <utility>

#include "db/store/lock_wait.hpp"
#include "schemas/similarity.hpp"
#include "server/service/json.hpp"
#include "server/sweep/runners/gpu_load.hpp"
#include "server/sweep/runners/locks.hpp"
#include "server/sweep/runners/process_runner.hpp"
#include "server/sweep/schedule/planner.hpp"

namespace tiletune::sweep {
namespace {

using namespace std::chrono_literals;

constexpr size_t kProblemsCompiledAhead = 32;
// A search tries about a third of a space. Once this many problems share their compiled kernels, compiling
// the whole space ahead wastes little, and saves the search from waiting for each batch.
constexpr int kSharersForWholeSpace = 3;
constexpr int kMostInconclusive = 2;
constexpr auto kBetweenLoadChecks = 30s;
constexpr auto kOwnLoadFades = 1s;
constexpr const char* kAnotherSweep = "another sweep is using the device";

class DeviceLoop {
 public:
  DeviceLoop(const SweepContext& context, DeviceRunner& device_runner, TaskBoard& board, Budget* budget,
             size_t device)
      : context_(context),
        device_runner_(device_runner),
        runner_(*device_runner.runner),
        board_(board),
        budget_(budget),
        device_(device),
        store_(context.service.store()),
        planner_(*store_, context.service.selector(), context.options, device_runner),
        watched_(runner_, Seconds(context.options.wait), context.stop,
                 [this](const std::string& why) { show_waiting(why); }),
        origin_{OriginKind::sweep, context.sweep.id, host_name(), device_runner.uuid(),
                device_runner.info->target_name},
        first_stamp_(SweepQueue(store_->connection()).first_stamp(context.sweep.id)),
        activity_{.device = device_runner.spec.name} {}

  void run() {
    const std::optional<DeviceLock> lock = wait_for_lock();
    if (!lock) return;
    try {
      wait_for_other_users();
      while (const auto ticket = board_.take(device_, context_.stop)) {
        const auto visit = budget_ != nullptr ? budget_->begin(ticket->index) : Budget::Visit();
        if (visit) work_on(*ticket, *visit);
        wait_for_other_users();
      }
    } catch (...) {
      runner_.end();  // Before releasing the lock, since a kernel may still be running.
      throw;
    }
    runner_.end();
  }

 private:
  void show_waiting(const std::string& reason) {
    activity_.waiting = reason;
    context_.recorder.show(activity_);
  }

  void show_progress(const std::string& problem, double progress) {
    activity_.problem = problem;
    activity_.progress = progress;
    context_.recorder.show(activity_);
  }

  std::optional<DeviceLock> wait_for_lock() {
    const LockIdentity identity = device_runner_.lock_identity();
    for (Backoff backoff(5ms, 250ms); board_.unfinished() > 0; backoff.pause(context_.stop)) {
      std::optional<DeviceLock> lock = try_lock_device(identity);
      board_.set_working(device_, lock.has_value());
      if (activity_.waiting.empty() != lock.has_value()) show_waiting(lock ? "" : kAnotherSweep);
      if (lock) return lock;
    }
    return std::nullopt;
  }

  // Waits for other programs on the GPU, which do not take our lock. The check may cost a second, so it is
  // periodic.
  void wait_for_other_users() {
    const Seconds longest(context_.options.wait);
    if (longest == 0s || Clock::now() < next_look_) return;
    for (Backoff backoff(20ms, 1s); board_.unfinished() > 0; backoff.pause(context_.stop)) {
      const std::optional<std::string> reason = why_in_use(device_runner_.uuid());
      if (!reason) break;
      if (backoff.waited() > longest) throw DeviceFault(*reason + "; --wait 0 measures all the same");
      if (backoff.waited() > kOwnLoadFades) show_waiting(*reason);
    }
    show_waiting("");
    next_look_ = Clock::now() + kBetweenLoadChecks;
  }

  void work_on(const TaskBoard::Ticket& ticket, const Budget::Visit& visit) {
    const SweepTask& task = board_.task(ticket.index);
    const auto start = Clock::now();
    show_progress(task.problem, 0);
    try {
      TaskOutcome outcome = outcome_of(ticket, visit);
      outcome.seconds = visit.earlier_seconds + Seconds(Clock::now() - start).count();
      if (visit.was_cut_short && outcome.how == "stored") outcome.how = "searched";
      if (!outcome.baseline) outcome.baseline = task.outcome.baseline;
      if (outcome.baseline) outcome.baseline->weight = task.outcome.baseline->weight;
      runner_.finish(task.problem);
      show_progress("", 0);
      context_.recorder.finish_task(task.id, outcome);
      if (budget_ != nullptr) return budget_->end(ticket.index, outcome);
      board_.finish(ticket.index, outcome.state == TaskState::done);
    } catch (const Inconclusive& doubt) {
      board_.hand_back(ticket.index, device_);
      handed_back_.push_back(ticket.index);
      show_progress("", 0);
      if (std::ranges::count_if(handed_back_, [&](size_t index) { return board_.has_winner(index); }) >=
          kMostInconclusive) {
        throw DeviceFault(std::string("it runs nothing, though like devices do: ") + doubt.what());
      }
    } catch (const DeviceFault&) {
      board_.hand_back(ticket.index, device_);
      show_progress("", 0);
      throw;
    }
  }

  TaskOutcome outcome_of(const TaskBoard::Ticket& ticket, const Budget::Visit& visit) {
    const SweepTask& task = board_.task(ticket.index);
    try {
      compile_ahead(ticket.index, visit.is_survey);
      Job job = job_for(ticket.index, visit.is_survey);
      job.limit = visit.limit;
      const StatedWork work = spaces_.at(ticket.index).work;
      spaces_.erase(ticket.index);
      job.another_device_can_try = ticket.another_device_can_try;
      job.warn = [this](const std::string& warning) { context_.recorder.warn(warning); };
      const Op op = op_of(job.problem);
      const Setup setup = device_runner_.info->setup(op);
      if (noted_ops_.insert(op).second) store_->note_build(setup, op, device_runner_.info->of(op).fields);
      bool has_recorded_space = false;
      const auto record_space = [&] {
        if (!std::exchange(has_recorded_space, true))
          context_.recorder.add_space(setup, origin_, job.problem, job.space, work);
      };
      const auto record = [&](std::vector<Measurement> rows) {
        if (rows.empty()) return;
        // A health check may produce a row for an earlier problem, whose operation can have a different
        // build.
        const Problem measured = rows.front().problem;
        context_.recorder.add(device_runner_.info->setup(op_of(measured)), origin_, std::move(rows));
        if (measured == job.problem) record_space();
      };
      TaskOutcome outcome = tune(watched_, job, context_.options, record,
                                 [&](double share) { show_progress(task.problem, share); });
      if (outcome.state == TaskState::pending) return outcome;
      record_space();
      mention_stored_failures(job);
      outcome.work = work;
      outcome.config = config_json(config_fields(outcome.perfconfig,
                                                 context_of(setup.kernels, setup.device.arch, job.problem),
                                                 device_runner_.info->of(op).fields));
      return outcome;
    } catch (const ProblemFault& fault) {
      if (!fault.declined() && !watched_.passes_health_check() && ticket.another_device_can_try)
        throw Inconclusive(fault.what());
      return {.state = fault.declined() ? TaskState::declined : TaskState::failed, .reason = fault.what()};
    }
  }

  void mention_stored_failures(const Job& job) {
    const auto was_skipped = [&](const ConfigResult& result) {
      return (result.status == Status::wrong || result.status == Status::failed) &&
             result.latest_stamp < job.sweep_began && std::ranges::count(job.space, result.perfconfig) > 0;
    };
    const SweepOptions& options = context_.options;
    if (!options.retry_failed && !options.remeasure && std::ranges::any_of(job.stored.configs, was_skipped))
      context_.recorder.warn(
          "configs that were wrong or failed in earlier sweeps were skipped; --retry-failed tries them "
          "again");
  }

  Job job_for(size_t index, bool is_survey) {
    const SweepTask& task = board_.task(index);
    if (!spaces_.contains(index)) spaces_[index] = runner_.space(task.problem);
    Job job = planner_.job(task, spaces_[index].configs);
    job.sweep_began = first_stamp_;
    job.is_survey = is_survey;
    return job;
  }

  // Keeps the runner's compiler busy with the next problems while this one is timed.
  void compile_ahead(size_t current, bool is_survey) {
    if (!runner_.compile(board_.task(current).problem, {}, false)) return;
    std::vector<size_t> indices = board_.upcoming(device_, kProblemsCompiledAhead);
    indices.insert(indices.begin(), current);
    std::erase_if(spaces_, [&](const auto& entry) { return std::ranges::count(indices, entry.first) == 0; });

    const auto kernels_of = [&](size_t index) {
      const Problem problem = parse_problem(board_.task(index).problem);
      return std::pair(op_of(problem), compilation_key(problem));
    };
    std::map<std::pair<Op, std::vector<double>>, int> sharers;
    for (const size_t index : indices) ++sharers[kernels_of(index)];
    for (const size_t index : indices) {
      if (!precompiled_.emplace(index, is_survey).second) continue;
      try {
        // A budget may end long before a whole space is compiled.
        const bool whole_space = budget_ == nullptr && sharers[kernels_of(index)] >= kSharersForWholeSpace;
        runner_.compile(
            board_.task(index).problem,
            configs_to_precompile(watched_, job_for(index, is_survey), context_.options, whole_space), false);
      } catch (const ProblemFault&) {
        continue;  // It is reported when its turn comes.
      }
    }
  }

  const SweepContext& context_;
  DeviceRunner& device_runner_;
  Runner& runner_;
  TaskBoard& board_;
  Budget* const budget_;
  const size_t device_;
  StoreLease store_;
  Planner planner_;
  WatchedRunner watched_;
  const Origin origin_;
  const int64_t first_stamp_;
  DeviceActivity activity_;
  Clock::time_point next_look_;
  std::map<size_t, ProblemSpace> spaces_;
  std::set<std::pair<size_t, bool>> precompiled_;  // Tasks, and whether for their survey.
  std::set<Op> noted_ops_;
  std::vector<size_t> handed_back_;
};

// Starts the runner only when its turn has come, since even an idle one takes some of the GPU's memory.
// Returns false if other devices have done all the work by then.
bool start_in_turn(const SweepContext& context, DeviceRunner& device_runner, TaskBoard& board,
                   size_t device) {
  if (device_runner.runner) return true;
  const std::string& name = device_runner.spec.name;
  board.set_working(device, false);
  context.recorder.show({.device = name, .waiting = kAnotherSweep});
  for (Backoff backoff(5ms, 100ms);
       board.unfinished() > 0 && context.turns.must_wait(context.sweep.id, name);)
    backoff.pause(context.stop);
  context.recorder.show({.device = name});
  if (board.unfinished() == 0) return false;
  device_runner.runner = make_process_runner(device_runner.spec.program, name);
  if (device_runner.runner->start(Seconds(context.options.timeout), context.stop) != *device_runner.info)
    throw RunnerChanged();
  return true;
}

}  // namespace

std::string host_name() {
  std::array<char, 256> name{};
  gethostname(name.data(), name.size() - 1);
  return name.data();
}

void run_device_loop(const SweepContext& context, DeviceRunner& device_runner, TaskBoard& board,
                     Budget* budget, size_t device) {
  const sql::PatientUntil patience(context.stop);
  if (start_in_turn(context, device_runner, board, device))
    DeviceLoop(context, device_runner, board, budget, device).run();
}

}  // namespace tiletune::sweep
