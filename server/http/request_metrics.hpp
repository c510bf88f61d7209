#pragma once

#include <array>
#include <map>
#include <mutex>

#include "server/service/service.hpp"

namespace tiletune {

class RequestMetrics final : public ServicePart {
 public:
  explicit RequestMetrics(Service& /*service*/) {}

  // `route` is null if no route matched. Labels come from routes only, so their number is bounded.
  void count(const Route* route, int status, double seconds);
  void write_metrics(std::string& text) override;

 private:
  static constexpr std::array kBucketSeconds{0.0001, 0.001, 0.01, 0.1, 1.0, 10.0};

  std::mutex mutex_;
  std::map<std::pair<const Route*, int>, int64_t> requests_;
  std::array<int64_t, kBucketSeconds.size()> buckets_{};
  int64_t total_ = 0;
  double total_seconds_ = 0;
};

}  // namespace tiletune
