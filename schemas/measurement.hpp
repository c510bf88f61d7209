#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "base/error.hpp"
#include "schemas/device_key.hpp"
#include "schemas/perfconfig.hpp"
#include "schemas/problem.hpp"

namespace tiletune {

// Databases hold the numbers of these enums, so they never change.
enum class Status { ok = 0, wrong = 1, inapplicable = 2, failed = 3 };

// A sweep's times change a problem's answer only once it stores a `winner`. Imported rows count at once, and
// there a `winner` is a row of a file that lists winners only, and a `finalist` is a snapshot's winner.
enum class Role { candidate = 0, finalist = 1, winner = 2 };

// A sweep's winner takes at most this many times as long as any other config, however noisy the device.
inline constexpr double kWidestTie = 1.025;

enum class OriginKind { sweep = 0, import = 1 };

inline constexpr std::array<std::string_view, 4> kStatusNames{"ok", "wrong", "inapplicable", "failed"};
inline constexpr std::array<std::string_view, 3> kRoleNames{"candidate", "finalist", "winner"};

constexpr std::string_view to_string(Status status) { return kStatusNames.at(static_cast<size_t>(status)); }
constexpr std::string_view to_string(Role role) { return kRoleNames.at(static_cast<size_t>(role)); }
constexpr std::string_view to_string(OriginKind kind) {
  return kind == OriginKind::sweep ? "sweep" : "import";
}

inline Status parse_status(std::string_view text) {
  for (size_t index = 0; index < kStatusNames.size(); ++index) {
    if (kStatusNames[index] == text) return static_cast<Status>(index);
  }
  throw InputError("'" + std::string(text) + "' is not a status; use ok, wrong, inapplicable or failed");
}

// Where measurements come from. Equal origins are one origin, in every database.
struct Origin {
  OriginKind kind = OriginKind::sweep;
  std::string
      source;  // The ID that `forget` takes. A sweep's is random; an import's is a hash of its content.
  std::string host;
  std::string gpu_uuid;
  std::string target_name;  // With feature suffixes, as the device or the file spelled it.

  auto operator<=>(const Origin&) const = default;
};

// Times are compared only where all of this, the operation and the kind of origin are equal.
struct Setup {
  std::string kernels{kBuiltinKernels};
  std::string build;  // Empty for an import that names none; such rows are never stale.
  DeviceKey device;
  std::string method;

  auto operator<=>(const Setup&) const = default;
};

struct Measurement {
  Problem problem;         // The store resolves `fp8` and `bf8` for the device.
  std::string perfconfig;  // In its canonical spelling.
  Status status = Status::ok;
  Role role = Role::candidate;
  std::optional<double> nanoseconds;  // The median. An `ok` row needs a positive one, unless it is a winner.
  std::optional<double> spread;       // The samples' relative deviation.
  std::optional<double> error;        // Against the reference.
  int samples = 0;
  std::string reason;

  // Tells repeats within one origin apart, so that storing a row again changes nothing. A sweep leaves
  // it 0, and the store gives one above all that it holds. An import's is any number, such as the row's.
  int64_t stamp = 0;

  // As an imported file had them, where that differs from the canonical text.
  std::string problem_spelling;
  std::string perfconfig_spelling;

  std::optional<double> nanoseconds_under_load;  // If it raced under load. `nanoseconds` is always cold.
  // The store sets this on a sweep's winner if medians with earlier times would put it behind a rival. Each
  // config that the sweep has just timed then counts from its newest time on.
  bool replaces_earlier_times = false;
};

}  // namespace tiletune
