#include "server/sweep/schedule/miss_claims.hpp"

#include <algorithm>

#include "db/store/source_list.hpp"
#include "server/service/misses.hpp"

namespace tiletune::sweep {

std::vector<std::string> MissClaims::claim(const ClaimRequest& request, Clock::time_point now) {
  std::set<std::string> missed;
  std::vector<std::string> wanted;
  std::set<std::string> seen = request.tried;
  for (const auto& [key, tally] : service_.part<Misses>().wanted(kMostMisses)) {
    missed.insert(key.problem);
    const auto would_answer = [&miss = key](const RemoteDevice& device) {
      return miss.kernels == device.kernels && fits(miss.device, device.key);
    };
    if (std::ranges::any_of(request.devices, would_answer) && seen.insert(key.problem).second)
      wanted.push_back(key.problem);
  }

  const std::lock_guard lock(mutex_);
  auto& own = claims_[{request.devices.begin(), request.devices.end()}];
  for (const std::string& problem : request.tried)
    own[problem] = {.is_given_up = request.given_up.contains(problem)};
  for (const std::string& problem : request.renewed) own[problem] = {now + kClaimTime};
  std::vector<std::string> unclaimed;
  std::vector<std::string> claimed;
  for (const std::string& problem : wanted) {
    const Claim& claim = own[problem];
    if (!claim.is_given_up || request.retry_failed)
      (claim.until > now ? claimed : unclaimed).push_back(problem);
  }
  // Their holders began with the most wanted, so help from the other end.
  std::vector<std::string> given =
      unclaimed.empty() ? std::vector(claimed.rbegin(), claimed.rend()) : unclaimed;
  // Half of them leaves work for a tuner that starts a little later.
  given.resize(
      std::min({given.size(), request.limit, std::max(request.devices.size(), (given.size() + 1) / 2)}));
  for (const std::string& problem : given) own[problem] = {now + kClaimTime};

  for (auto& [devices, claims] : claims_) {
    std::erase_if(claims, [&](const auto& entry) {
      return !missed.contains(entry.first) || (!entry.second.is_given_up && entry.second.until <= now);
    });
  }
  std::erase_if(claims_, [](const auto& entry) { return entry.second.empty(); });
  return given;
}

}  // namespace tiletune::sweep
