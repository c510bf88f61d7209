#include "base/parallel.hpp"

#include <algorithm>
#include <atomic>
#include <chrono>
#include <future>
#include <mutex>
#include <thread>
#include <vector>

#include "base/interruption.hpp"

namespace tiletune {

void in_parallel(size_t count, const std::function<void(size_t)>& work) {
  constexpr std::chrono::milliseconds kBetweenLooks{10};
  std::atomic<size_t> next = 0;
  std::stop_source stop;
  std::mutex mutex;
  std::exception_ptr failure;
  const auto stop_on_failure = [&](const auto& step) {
    try {
      step();
    } catch (...) {
      const std::lock_guard lock(mutex);
      if (!failure) failure = std::current_exception();
      stop.request_stop();
    }
  };
  const auto take_turns = [&] {
    const Interruptible until_stopped(stop.get_token());
    for (size_t index = next++; index < count && !stop.stop_requested(); index = next++)
      stop_on_failure([&] { work(index); });
  };
  std::vector<std::future<void>> threads;
  while (threads.size() < std::min<size_t>(count, std::max(1U, std::thread::hardware_concurrency())))
    threads.push_back(std::async(std::launch::async, take_turns));
  for (const std::future<void>& thread : threads) {
    while (thread.wait_for(kBetweenLooks) != std::future_status::ready) stop_on_failure(throw_if_interrupted);
  }
  if (failure) std::rethrow_exception(failure);
}

}  // namespace tiletune
