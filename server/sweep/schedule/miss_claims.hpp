#pragma once

#include <map>
#include <mutex>
#include <set>
#include <string>
#include <vector>

#include "server/service/service.hpp"
#include "server/sweep/schedule/remote_devices.hpp"
#include "server/sweep/waiting.hpp"

namespace tiletune::sweep {

// A claim lapses unless its tuner renews it.
inline constexpr std::chrono::seconds kClaimTime{120};

struct ClaimRequest {
  std::vector<RemoteDevice> devices;
  size_t limit = 0;
  std::set<std::string> tried;     // What this tuner has had. It no longer holds these, and gets none again.
  std::set<std::string> given_up;  // Those of them that it declined, or found no working config for.
  std::set<std::string> renewed;   // What it is still working on.
  bool retry_failed = false;
};

// Shares the misses among tuners on other machines.
//
// A claim only puts a problem behind the unclaimed ones. Once none of those is left, claimed problems are
// handed out again, so a tuner that dies holds up nothing. For the same reason claims are kept only in
// memory.
class MissClaims final : public ServicePart {
 public:
  explicit MissClaims(Service& service) : service_(service) {}

  // The next problems to tune. There are none only if nothing is left for this tuner, or its limit is 0.
  std::vector<std::string> claim(const ClaimRequest& request, Clock::time_point now = Clock::now());

 private:
  struct Claim {
    Clock::time_point until;
    bool is_given_up = false;
  };

  Service& service_;
  std::mutex mutex_;
  // Tuners share problems if they have the same kinds of device and the same builds.
  std::map<std::set<RemoteDevice>, std::map<std::string, Claim>> claims_;
};

}  // namespace tiletune::sweep
