#include "server/http/body_receiver.hpp"

#include <fmt/format.h>

#include "server/service/limits.hpp"

namespace tiletune {

namespace fs = std::filesystem;

BodyReceiver::BodyReceiver(Request& request, Body kind, const fs::path& database)
    : request_(request), kind_(kind) {
  if (kind != Body::file) return;
  // Beside the database, as /tmp is often held in memory.
  try {
    request_.body_file = folder_.emplace(database.string() + ".upload") / "body";
  } catch (const std::system_error& error) {
    throw ServiceError(500, fmt::format("{}; make its folder writable", error.what()));
  }
  file_.open(request_.body_file, std::ios::binary);
}

void BodyReceiver::check_size(Body kind, int64_t bytes) {
  const int64_t most = kind == Body::file ? limits::kFileBodyBytes : int64_t{limits::kJsonBodyBytes};
  if (bytes > most)
    throw ServiceError(413, fmt::format("the body is larger than this route's limit of {} MiB", most >> 20));
}

void BodyReceiver::add(std::string_view data, int64_t wire_bytes) {
  bytes_ += std::ssize(data);
  check_size(kind_, bytes_);
  if (bytes_ > int64_t{limits::kJsonBodyBytes} && bytes_ > wire_bytes * limits::kCompressionRatio) {
    throw ServiceError(413, fmt::format("the body expands more than {} times; send it uncompressed",
                                        limits::kCompressionRatio));
  }
  if (kind_ == Body::text) {
    request_.body += data;
    return;
  }
  file_ << data;
  check_file();
}

void BodyReceiver::finish() {
  if (kind_ == Body::text) return;
  file_.close();
  check_file();
}

void BodyReceiver::check_file() const {
  if (!file_)
    throw ServiceError(
        500, fmt::format("cannot write {}; free some space on its disk", request_.body_file.string()));
}

}  // namespace tiletune
