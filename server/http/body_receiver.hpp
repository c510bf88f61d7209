#pragma once

#include <filesystem>
#include <fstream>
#include <optional>
#include <string_view>

#include "base/files.hpp"
#include "server/service/route.hpp"

namespace tiletune {

// Collects a request's body within the limits: in memory, or for Body::file in a folder that it removes
// afterwards. Refusals throw ServiceError.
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
