#include "server/sweep/schedule/misses.hpp"

#include <algorithm>
#include <map>
#include <set>

#include "db/store/source_list.hpp"
#include "db/store/sweep_queue.hpp"
#include "server/service/misses.hpp"

namespace tiletune::sweep {
namespace {

bool would_answer(const Station& station, const MissKey& miss) {
  return miss.kernels == station.info->kernels && fits(miss.device, station.info->device);
}

}  // namespace

void add_misses(Service& service, const std::vector<Station>& stations, SweepOptions& options) {
  const size_t most = options.problems.size() + options.misses;
  // What a build cannot tune stays a miss, and would keep the others waiting for good.
  std::map<std::string, std::set<std::string>> hopeless;
  for (const Station& station : stations) {
    if (!options.retry_failed && !options.remeasure)
      hopeless[station.lane()] =
          SweepQueue(service.store()->connection()).problems_without_winner(station.lane());
  }
  for (const Miss& miss : service.part<Misses>().wanted(kMostMisses)) {
    const MissKey& key = miss.first;
    const bool is_ours = std::ranges::any_of(stations, [&](const Station& station) {
      return would_answer(station, key) && !hopeless[station.lane()].contains(key.problem);
    });
    if (is_ours && options.problems.size() < most && std::ranges::count(options.problems, key.problem) == 0) {
      options.problems.push_back(key.problem);
    }
  }
}

}  // namespace tiletune::sweep
