#pragma once

#include <functional>
#include <mutex>
#include <string>

namespace tiletune {

// The daemon's token. Its file is read for every request that needs it, so the file can be replaced at any
// time.
class TokenFile {
 public:
  // `read` returns the token or throws. Only an exception from this first call is passed on.
  explicit TokenFile(std::function<std::string()> read) : read_(std::move(read)), token_(read_()) {}

  // While the file is gone or holds no token, the last one stays in force.
  std::string token();

 private:
  const std::function<std::string()> read_;
  std::mutex mutex_;
  std::string token_;
  bool is_unreadable_ = false;
};

}  // namespace tiletune
