#pragma once

#include <sys/types.h>

#include <chrono>
#include <optional>
#include <stop_token>
#include <string>
#include <string_view>

#include "base/descriptor.hpp"
#include "base/process.hpp"
#include "server/sweep/runners/chatter.hpp"

namespace tiletune::sweep {

// A child process that exchanges lines of text with us. It and all its descendants are killed when this
// object is destroyed, or even if this process is killed. Its standard error is passed on as Chatter. Only
// the tiletune program can have one, since it is its own guardian.
class ChildProcess {
 public:
  enum class Outcome { line, exited, timed_out, too_long };
  struct Reply {
    Outcome outcome;
    std::string line;
  };

  // `name` is for the log.
  ChildProcess(const Program& program, std::string name);
  ChildProcess(const ChildProcess&) = delete;
  ChildProcess& operator=(const ChildProcess&) = delete;
  ~ChildProcess();

  // Writes a line and reads one that is not blank. Throws Stopped.
  Reply exchange(std::string_view line, std::chrono::duration<double> timeout, const std::stop_token& stop);

  // Closes the program's input, gives it `grace` to exit, then kills it and its descendants. Returns false if
  // a process survives that, as one stuck in a driver does.
  bool end(std::chrono::milliseconds grace);

  // After `end`: its exit status or signal, and the last line of its standard error.
  std::string exit_description() const;
  // After `end`: whether it was killed by a scheduler, a user or the OOM killer, rather than crashing.
  bool was_ended_from_outside() const;

 private:
  bool has_exited();
  bool read_output();
  void drop_unasked_output();
  void pass_on_errors();
  std::optional<std::string> take_line();

  Pipe input_;  // The read end stays open here too, so that writing to a dead program raises no SIGPIPE.
  Pipe output_;
  Pipe errors_;
  pid_t guardian_;
  Chatter chatter_;
  std::optional<int> exit_status_;
  bool has_been_asked_ = false;
  std::string unread_;
  size_t searched_ = 0;  // `unread_` has no line end before this.
  std::string error_tail_;
};

}  // namespace tiletune::sweep
