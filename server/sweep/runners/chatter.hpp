#pragma once

#include <string>
#include <string_view>

namespace tiletune::sweep {

// Passes on what a child process prints beside its replies: as it is, or line by line into a log of JSON. All
// children share one allowance, since a runner that crashes is started again. What exceeds it is dropped.
class Chatter {
 public:
  explicit Chatter(std::string speaker) : speaker_(std::move(speaker)) {}

  void add(std::string_view text);
  // Passes on an unfinished line too.
  void flush();

 private:
  std::string speaker_;
  std::string line_;
};

}  // namespace tiletune::sweep
