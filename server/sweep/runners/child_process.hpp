#pragma once

#include <sys/types.h>

#include <chrono>
#include <optional>
#include <stop_token>
#include <string>
#include <string_view>

#include "base/descriptor.hpp"
#include "base/process.hpp"

namespace tiletune::sweep {

// A program that is spoken to in lines. It and all that it starts end with this object, and also when this
// process is killed outright. What it writes to standard error is passed on.
class ChildProcess {
 public:
  enum class Outcome { line, exited, timed_out, too_long };
  struct Reply {
    Outcome outcome;
    std::string line;
  };

  explicit ChildProcess(const Program& program);
  ChildProcess(const ChildProcess&) = delete;
  ChildProcess& operator=(const ChildProcess&) = delete;
  ~ChildProcess();

  // Writes a line and reads one that is not blank. Throws Stopped.
  Reply exchange(std::string_view line, std::chrono::duration<double> timeout, const std::stop_token& stop);

  // Closes the program's input, lets it leave by itself for `grace`, then kills its whole group.
  // Returns false if some process outlives that, as one that is stuck in a driver does.
  bool end(std::chrono::milliseconds grace);

  // After `end`: how it left, with the last line of its standard error.
  std::string last_words() const;
  // After `end`: whether a scheduler, a user or the lack of memory ended it, as against a fault of its own.
  bool was_ended_from_outside() const;

 private:
  bool has_exited();
  bool read_output();
  void drop_unasked_output();
  void pass_on_errors();
  std::optional<std::string> take_line();

  Pipe lifeline_;
  Pipe input_;  // The read end stays open here too, so that writing to a dead program raises no SIGPIPE.
  Pipe output_;
  Pipe errors_;
  pid_t guardian_ = 0;
  pid_t program_ = 0;
  std::optional<int> exit_status_;
  bool has_been_asked_ = false;
  std::string unread_;
  size_t searched_ = 0;  // `unread_` has no line end before this.
  std::string error_tail_;
};

}  // namespace tiletune::sweep
