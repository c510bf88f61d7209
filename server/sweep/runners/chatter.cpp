#include "server/sweep/runners/chatter.hpp"

#include <algorithm>
#include <cstdio>
#include <mutex>
#include <utility>

#include "base/text.hpp"
#include "server/service/json.hpp"
#include "server/service/log.hpp"
#include "server/sweep/waiting.hpp"

namespace tiletune::sweep {
namespace {

// A token bucket. Once it is empty it stays shut for a while, so that the notices do not flood the log
// either.
class Allowance {
 public:
  bool is_open() {
    constexpr double kBytesPerSecond = 1 << 10;
    constexpr double kBytesToReopen = 64 << 10;
    const std::lock_guard lock(mutex_);
    const Clock::time_point now = Clock::now();
    bytes_ =
        std::min(most_, bytes_ + kBytesPerSecond * Seconds(now - std::exchange(filled_at_, now)).count());
    is_open_ = is_open_ || bytes_ >= kBytesToReopen;
    return is_open_;
  }

  void spend(size_t bytes) {
    const std::lock_guard lock(mutex_);
    bytes_ -= static_cast<double>(bytes);
    if (bytes_ < 0 && std::exchange(is_open_, false))
      log(LogLevel::warning, "runners print too much, so their output is dropped for a minute");
  }

 private:
  // A command's user may be debugging a runner.
  const double most_ = is_log_json() ? 256 << 10 : 4 << 20;
  std::mutex mutex_;
  double bytes_ = most_;
  Clock::time_point filled_at_ = Clock::now();
  bool is_open_ = true;
};

Allowance& allowance() {
  static Allowance shared;
  return shared;
}

}  // namespace

void Chatter::add(std::string_view text) {
  constexpr size_t kLongestLoggedLine = 2000;
  constexpr size_t kLargestWrite = 64 << 10;
  while (!text.empty() && allowance().is_open()) {
    if (!is_log_json()) {
      const size_t size = std::min(text.size(), kLargestWrite);
      std::fwrite(text.data(), 1, size, stderr);
      allowance().spend(size);
      text.remove_prefix(size);
      continue;
    }
    const size_t end = std::min(text.find('\n'), text.size());
    line_ += text.substr(0, std::min(end, kLongestLoggedLine - line_.size()));
    if (end == text.size()) return;
    flush();
    text.remove_prefix(end + 1);
  }
}

void Chatter::flush() {
  constexpr size_t kBytesAroundLine = 100;
  const std::string line = std::exchange(line_, {});
  if (trimmed(line).empty() || !allowance().is_open()) return;
  log(LogLevel::info, "output", {{"from", speaker_}, {"line", line}});
  allowance().spend(kBytesAroundLine + json_string(line).size());
}

}  // namespace tiletune::sweep
