#include "server/sweep/runners/child_process.hpp"

#include <fmt/format.h>
#include <poll.h>
#include <sys/wait.h>

#include <array>
#include <csignal>
#include <cstring>

#include "server/sweep/runners/guardian.hpp"
#include "server/sweep/waiting.hpp"

namespace tiletune::sweep {
namespace {

using namespace std::chrono_literals;

constexpr size_t kLongestLine = size_t{64} << 20;
constexpr size_t kErrorTail = 2048;
constexpr int kPollMilliseconds = 50;
constexpr auto kLongestDeath = 60s;

void set_nonblocking(const Descriptor& descriptor) { fcntl(descriptor.get(), F_SETFL, O_NONBLOCK); }

}  // namespace

// The guardian gets a process group of its own, so that it survives a kill of ours.
ChildProcess::ChildProcess(const Program& program, std::string name)
    : guardian_(spawn(guardian_of(program), input_.read.get(), output_.write.get(), errors_.write.get(),
                      kNewProcessGroup)),
      chatter_(std::move(name)) {
  output_.write.close();
  errors_.write.close();
  set_nonblocking(input_.write);
  set_nonblocking(output_.read);
  set_nonblocking(errors_.read);
}

ChildProcess::~ChildProcess() {
  try {
    end(0ms);
  } catch (const std::exception&) {
    errors_.read.close();  // The guardian does the rest.
  }
}

ChildProcess::Reply ChildProcess::exchange(std::string_view line, Seconds timeout,
                                           const std::stop_token& stop) {
  const std::string message = std::string(line) + '\n';
  std::string_view unsent = message;
  if (std::exchange(has_been_asked_, true)) drop_unasked_output();
  const auto start = Clock::now();
  for (bool gone = false;;) {
    throw_if_stopped(stop);
    if (!unsent.empty()) {
      const ssize_t sent = write(input_.write.get(), unsent.data(), unsent.size());
      if (sent > 0) unsent.remove_prefix(sent);
    }
    if (auto reply = take_line()) return {Outcome::line, std::move(*reply)};
    if (gone) return {Outcome::exited};
    if (unread_.size() > kLongestLine) return {Outcome::too_long};
    const bool late = Clock::now() - start > timeout;

    std::array<pollfd, 3> watched{{{output_.read.get(), POLLIN},
                                   {errors_.read.get(), POLLIN},
                                   {unsent.empty() ? -1 : input_.write.get(), POLLOUT}}};
    poll(watched.data(), watched.size(), late ? 0 : kPollMilliseconds);
    if (watched[1].revents != 0) pass_on_errors();
    if (watched[0].revents != 0) {
      gone = !read_output();
    } else if (has_exited()) {  // It exited, but gave its output to a process that is not its descendant.
      read_output();
      gone = true;
    }
    if (late && !gone) {
      auto reply = take_line();
      return reply ? Reply{Outcome::line, std::move(*reply)} : Reply{Outcome::timed_out};
    }
  }
}

bool ChildProcess::end(std::chrono::milliseconds grace) {
  if (!input_.write) return true;
  input_.write.close();
  for (Backoff backoff(200us, 5ms); !has_exited() && backoff.waited() < grace;) {
    pass_on_errors();
    backoff.pause();
  }
  pass_on_errors();
  chatter_.flush();
  errors_.read.close();  // This tells the guardian to kill what is left.
  for (Backoff backoff(200us, 20ms); !has_exited(); backoff.pause()) {
    if (backoff.waited() > kLongestDeath) return false;
  }
  return true;
}

std::string ChildProcess::exit_description() const {
  const int status = exit_status_.value_or(0);
  std::string words = WIFSIGNALED(status) ? fmt::format("was ended by signal {} ({})", WTERMSIG(status),
                                                        strsignal(WTERMSIG(status)))
                                          : fmt::format("exited with status {}", WEXITSTATUS(status));
  std::string_view tail = error_tail_;
  tail = tail.substr(0, tail.find_last_not_of(" \t\r\n") + 1);
  if (!tail.empty()) words += fmt::format(": {}", tail.substr(tail.rfind('\n') + 1));
  return words;
}

bool ChildProcess::was_ended_from_outside() const {
  constexpr int kShellOffset = 128;  // How a shell reports its child's signal.
  const int status = exit_status_.value_or(0);
  const int signal = WIFSIGNALED(status) ? WTERMSIG(status) : WEXITSTATUS(status) - kShellOffset;
  return signal == SIGTERM || signal == SIGKILL || signal == SIGHUP || signal == SIGINT;
}

bool ChildProcess::has_exited() {
  int status = 0;
  if (!exit_status_ && waitpid(guardian_, &status, WNOHANG) != 0) exit_status_ = status;
  return exit_status_.has_value();
}

// Returns false at the end of the output.
bool ChildProcess::read_output() {
  std::array<char, 65536> bytes;
  const ssize_t count = read(output_.read.get(), bytes.data(), bytes.size());
  if (count > 0) unread_.append(bytes.data(), count);
  return count != 0;
}

// Passes on any output since the last reply, so that it is not taken for the next reply.
void ChildProcess::drop_unasked_output() {
  read_output();
  if (unread_.find_first_not_of(" \t\r\n") != std::string::npos) {
    chatter_.add(unread_);
    chatter_.flush();
  }
  unread_.clear();
  searched_ = 0;
}

void ChildProcess::pass_on_errors() {
  if (!errors_.read) return;
  std::array<char, 65536> bytes;
  const ssize_t count = read(errors_.read.get(), bytes.data(), bytes.size());
  if (count == 0) errors_.read.close();
  if (count <= 0) return;
  chatter_.add({bytes.data(), static_cast<size_t>(count)});
  error_tail_.append(bytes.data(), count);
  if (error_tail_.size() > kErrorTail) error_tail_.erase(0, error_tail_.size() - kErrorTail);
}

std::optional<std::string> ChildProcess::take_line() {
  if (searched_ == 0) unread_.erase(0, unread_.find_first_not_of(" \t\r\n"));
  const size_t end = unread_.find('\n', searched_);
  searched_ = end == std::string::npos ? unread_.size() : 0;
  if (end == std::string::npos) return std::nullopt;
  std::string line = unread_.substr(0, end);
  unread_.erase(0, end + 1);
  return line;
}

}  // namespace tiletune::sweep
