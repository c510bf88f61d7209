#include "client/lib/background_compiler.hpp"

#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <condition_variable>
#include <cstdlib>
#include <deque>
#include <map>
#include <thread>

#include "client/lib/fork_gate.hpp"
#include "kernels/runtime/compile_cache.hpp"

namespace tiletune {
namespace {

std::atomic<bool> is_background_enabled = false;

// Its threads end when the queue is empty. They hold a ForkGate whenever they touch it or compile.
class CompileQueue {
 public:
  // Never destroyed, so that a plan can be made while the process exits.
  static CompileQueue& instance() {
    static auto* const queue = new CompileQueue();
    return *queue;
  }

  FutureCode find(const std::string& key) {
    const std::lock_guard lock(mutex_);
    const auto found = results_.find(key);
    return found != results_.end() ? found->second : FutureCode();
  }

  FutureCode add(const Compiler& compiler, const KernelSource& source) {
    const std::string key = cache_key(compiler, source);
    const std::lock_guard lock(mutex_);
    if (const auto found = results_.find(key); found != results_.end()) return found->second;
    // The program needs cores too.
    const unsigned most_threads = std::clamp(std::thread::hardware_concurrency() / 2, 1U, 4U);
    if (threads_ < most_threads && !is_closed_) {
      std::thread([this] {
        while (compile_next()) continue;
      }).detach();
      ++threads_;
      started_at_depth_ = fork_depth();
    }
    waiting_.emplace_back([&compiler, source] { return compile_cached(compiler, source); });
    return results_[key] = waiting_.back().get_future();
  }

  // Waits for the compilations that have begun, which would crash once the compiler's statics are destroyed.
  void close() {
    if (started_at_depth_ != fork_depth()) return;  // The threads stayed with the parent.
    std::unique_lock lock(mutex_);
    is_closed_ = true;
    thread_ended_.wait(lock, [this] { return threads_ == 0; });
  }

 private:
  CompileQueue() {
    std::atexit([] { instance().close(); });
  }

  bool compile_next() {
    const ForkGate gate;
    std::unique_lock lock(mutex_);
    if (waiting_.empty() || is_closed_) {
      --threads_;
      thread_ended_.notify_all();
      return false;
    }
    std::packaged_task<CodeObject()> job = std::move(waiting_.front());
    waiting_.pop_front();
    lock.unlock();
    job();
    return true;
  }

  std::mutex mutex_;
  std::condition_variable thread_ended_;
  std::deque<std::packaged_task<CodeObject()>> waiting_;
  std::map<std::string, FutureCode> results_;  // Kept, as the disk cache may not be writable.
  unsigned threads_ = 0;
  std::atomic<uint64_t> started_at_depth_ = fork_depth();
  bool is_closed_ = false;
};

// A compiler makes some statics as it first runs, and exit destroys those before it calls our earlier
// handler. It destroys the exiting thread's thread_locals before any of them.
void close_first_when_main_exits() {
  struct Closer {
    ~Closer() { CompileQueue::instance().close(); }
  };
  if (gettid() == getpid()) {
    thread_local const Closer closer;
  }
}

}  // namespace

bool has_finished(const FutureCode& code) {
  return code.valid() && code.wait_for(std::chrono::seconds(0)) == std::future_status::ready;
}

void set_background_compile(bool enabled) {
  if (enabled) close_first_when_main_exits();
  is_background_enabled = enabled;
}

bool compiles_in_background() { return is_background_enabled; }

FutureCode compile_in_background(const Compiler& compiler, const KernelSource& source) {
  close_first_when_main_exits();
  return CompileQueue::instance().add(compiler, source);
}

FutureCode background_code(const Compiler& compiler, const KernelSource& source) {
  return CompileQueue::instance().find(cache_key(compiler, source));
}

}  // namespace tiletune
