#include "server/http/token_file.hpp"

#include <utility>

#include "base/error.hpp"
#include "server/service/log.hpp"

namespace tiletune {

std::string TokenFile::token() {
  const std::lock_guard lock(mutex_);
  try {
    const std::string now = read_();
    if (std::exchange(token_, now) != now) log(LogLevel::info, "the token was replaced");
    is_unreadable_ = false;
  } catch (const InputError& error) {
    if (!std::exchange(is_unreadable_, true))
      log(LogLevel::warning, "the last token stays in force", {{"cause", error.what()}});
  }
  return token_;
}

}  // namespace tiletune
