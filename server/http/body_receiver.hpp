#pragma once

#include <filesystem>
#include <fstream>
#include <optional>
#include <string_view>

#include "base/files.hpp"
#include "server/service/route.hpp"

namespace tiletune {

// Receives a request's body, enforcing the size limits. It goes to memory, or for Body::file to a temporary
// folder that is removed afterwards. Throws ServiceError to refuse a body.
class BodyReceiver {
 public:
  BodyReceiver(Request& request, Body kind, const std::filesystem::path& database);
  BodyReceiver(const BodyReceiver&) = delete;
  BodyReceiver& operator=(const BodyReceiver&) = delete;

  static void check_size(Body kind, int64_t bytes);

  // `wire_bytes` is how much of the request has been read, before decompression.
  void add(std::string_view data, int64_t wire_bytes);
  void finish();

 private:
  void check_file() const;

  Request& request_;
  Body kind_;
  int64_t bytes_ = 0;
  std::optional<TemporaryFolder> folder_;
  std::ofstream file_;
};

}  // namespace tiletune
