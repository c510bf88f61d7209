#include "server/sweep/schedule/budget.hpp"

#include <algorithm>

namespace tiletune::sweep {
namespace {

constexpr int kSurveyRound = 0;
// A list too long to survey would otherwise leave no time to tune anything.
constexpr int kBudgetPerSurvey = 3;
// About what a GPU computes in the time that it reads a byte.
constexpr double kFlopsPerByte = 200;

double rough_work(const std::string& problem) {
  const Work work = work_of(parse_problem(problem));
  return std::max({1.0, work.bytes, work.flops / kFlopsPerByte});
}

}  // namespace

Budget::Budget(TaskBoard& board, Clock::time_point end)
    : board_(board), end_(end), survey_end_(Clock::now() + (end - Clock::now()) / kBudgetPerSurvey) {
  for (size_t index = 0; index < board.size(); ++index) {
    const SweepTask& task = board.task(index);
    const bool has_weight = task.outcome.baseline && !task.is_cross_pass;
    items_.push_back({.weight = has_weight ? task.outcome.baseline->weight : 0,
                      .work = rough_work(task.problem),
                      .seconds = task.outcome.seconds});
    queue(index, task.is_cross_pass ? kSurveyRound + 1 : kSurveyRound);
  }
}

std::optional<Budget::Visit> Budget::begin(size_t index) {
  const std::lock_guard lock(mutex_);
  const Clock::time_point now = Clock::now();
  Item& item = items_[index];
  if (now >= end_) {
    board_.close();
    return std::nullopt;
  }
  if (item.round == kSurveyRound && now >= survey_end_) {
    queue(index, kSurveyRound + 1);
    return std::nullopt;
  }
  const Seconds share = item.round == kSurveyRound ? end_ - now : share_of(item, end_ - now);
  item.is_waiting = false;
  return Visit{item.round == kSurveyRound,
               item.was_cut_short,
               {now + std::chrono::duration_cast<Clock::duration>(share), end_},
               item.seconds};
}

void Budget::end(size_t index, const TaskOutcome& outcome) {
  const std::lock_guard lock(mutex_);
  Item& item = items_[index];
  item.seconds = outcome.seconds;
  item.was_cut_short |= outcome.how == kCutShort;
  if (!item.nanoseconds && outcome.baseline && outcome.baseline->nanoseconds) {
    item.nanoseconds = outcome.baseline->nanoseconds;
    surveyed_nanoseconds_ += *item.nanoseconds;
    surveyed_work_ += item.work;
  }
  if (outcome.state == TaskState::pending || outcome.how == kCutShort) return queue(index, item.round + 1);
  board_.finish(index, outcome.state == TaskState::done);
}

double Budget::cost(const Item& item) const {
  const double nanoseconds_per_work = surveyed_work_ > 0 ? surveyed_nanoseconds_ / surveyed_work_ : 1;
  return item.weight * item.nanoseconds.value_or(item.work * nanoseconds_per_work);
}

void Budget::queue(size_t index, int round) {
  Item& item = items_[index];
  item.round = round;
  item.is_waiting = true;
  board_.put_back(index, {round, -cost(item)});
}

// Its part of the time that is left, among the tasks that have yet to have this round.
Seconds Budget::share_of(const Item& item, Seconds left) const {
  double all = cost(item);
  for (const Item& other : items_) {
    if (&other != &item && other.is_waiting && other.round <= item.round) all += cost(other);
  }
  return all > 0 ? left * std::min(1.0, board_.devices() * cost(item) / all) : left;
}

}  // namespace tiletune::sweep
