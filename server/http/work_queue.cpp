#include "server/http/work_queue.hpp"

#include <algorithm>
#include <system_error>
#include <utility>

#include "server/service/limits.hpp"

namespace tiletune {
namespace {

constexpr size_t kMostThreads = 64;
static_assert(limits::kWritesAtOnce + limits::kComputationsAtOnce + limits::kComputationsWaiting +
                      limits::kListingsAtOnce + limits::kListingsWaiting <
                  kMostThreads,
              "requests that wait for their turn must leave threads for queries");

}  // namespace

WorkQueue::WorkQueue(size_t cores, Work work) : cores_(cores), work_(std::move(work)), most_running_(cores) {
  while (threads_.size() < cores_) threads_.emplace_back([this] { run(); });
}

WorkQueue::~WorkQueue() {
  {
    const std::lock_guard lock(mutex_);
    is_stopping_ = true;
  }
  changed_.notify_all();
  for (std::thread& thread : threads_) thread.join();
}

void WorkQueue::add(std::shared_ptr<Connection> connection) {
  const std::lock_guard lock(mutex_);
  waiting_.push_back(std::move(connection));
  if (running_.size() < most_running_) changed_.notify_one();
}

bool WorkQueue::is_idle() const {
  const std::lock_guard lock(mutex_);
  return waiting_.empty() && running_.empty();
}

bool WorkQueue::tend() {
  using namespace std::chrono_literals;
  constexpr auto kLongJob = 40ms;
  // Some clients close their side once they have sent a request, and still read a prompt reply.
  constexpr auto kGraceForHangup = 250ms;
  const auto now = Connection::Clock::now();
  std::unique_lock lock(mutex_);
  size_t long_jobs = 0;
  for (const Job& job : running_) {
    long_jobs += now - job.start > kLongJob ? 1 : 0;
    if (now - job.start > kGraceForHangup) job.connection->notice_hangup();
  }
  const bool is_held_up = !std::exchange(has_finished_any_, false) && long_jobs == running_.size();
  most_running_ = cores_ + (is_held_up ? 2 * long_jobs : long_jobs);
  if (waiting_.empty()) return false;
  if (running_.size() < most_running_) changed_.notify_all();
  const size_t wanted = std::min(most_running_, running_.size() + waiting_.size());
  lock.unlock();
  try {
    while (threads_.size() < std::min(wanted, kMostThreads)) threads_.emplace_back([this] { run(); });
  } catch (const std::system_error&) {
    return true;
  }
  return wanted > kMostThreads;
}

void WorkQueue::run() {
  std::unique_lock lock(mutex_);
  while (true) {
    changed_.wait(lock,
                  [&] { return is_stopping_ || (!waiting_.empty() && running_.size() < most_running_); });
    if (waiting_.empty()) return;
    const auto job = running_.insert(running_.end(), {std::move(waiting_.front()), Connection::Clock::now()});
    waiting_.pop_front();
    lock.unlock();
    work_(job->connection);
    lock.lock();
    running_.erase(job);
    has_finished_any_ = true;
  }
}

}  // namespace tiletune
