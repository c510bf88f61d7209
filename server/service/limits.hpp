#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>

// The daemon's limits on requests. docs/http.md lists the same figures.
namespace tiletune::limits {

inline constexpr size_t kHeaderBytes = size_t{32} << 10;
inline constexpr size_t kJsonBodyBytes = size_t{8} << 20;
inline constexpr int64_t kFileBodyBytes = int64_t{1} << 30;
inline constexpr int64_t kCompressionRatio = 200;
inline constexpr int kJsonDepth = 32;
inline constexpr int kJsonValues = 500'000;
inline constexpr size_t kProblemsPerQuery = 10'000;
inline constexpr int kWritesAtOnce = 32;
inline constexpr size_t kLargeBodyBytes = size_t{1} << 20;
inline constexpr int kLargeBodiesAtOnce = 8;  // In memory.
// For the two kinds of costly read: how many may run at once, and how many more may wait.
inline constexpr int kComputationsAtOnce = 2;
inline constexpr int kComputationsWaiting = 8;
inline constexpr int kListingsAtOnce = 4;
inline constexpr int kListingsWaiting = 12;
inline constexpr int64_t kSlowClientBytesPerSecond = 1 << 20;
inline constexpr size_t kConnections = 4096;
inline constexpr std::chrono::seconds kIdleTime{60};
inline constexpr std::chrono::seconds kSilentTime{10};  // The longest pause within a request or a reply.

}  // namespace tiletune::limits
