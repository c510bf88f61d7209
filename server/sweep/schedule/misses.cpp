#include "server/sweep/schedule/misses.hpp"

#include <algorithm>
#include <map>
#include <set>

#include "db/store/source_list.hpp"
#include "db/store/sweep_queue.hpp"
#include "server/service/misses.hpp"

namespace tiletune::sweep {
namespace {

bool would_answer(const DeviceRunner& device_runner, const MissKey& miss) {
  return miss.kernels == device_runner.info->kernels && fits(miss.device, device_runner.info->device) &&
         device_runner.info->may_have(op_of(parse_problem(miss.problem)));
}

}  // namespace

void add_misses(Service& service, const std::vector<DeviceRunner>& device_runners, SweepOptions& options) {
  const size_t most = options.problems.size() + options.misses;
  // Skip problems that this build already failed to tune. They stay misses, and would crowd out the rest
  // forever.
  std::map<std::string, std::set<std::string>> hopeless;
  for (const DeviceRunner& device_runner : device_runners) {
    if (!options.retry_failed && !options.remeasure)
      hopeless[device_runner.lane()] =
          SweepQueue(service.store()->connection()).problems_without_winner(device_runner.lane());
  }
  for (const Miss& miss : service.part<Misses>().wanted(kMostMisses)) {
    const MissKey& key = miss.first;
    const bool is_ours = std::ranges::any_of(device_runners, [&](const DeviceRunner& device_runner) {
      return would_answer(device_runner, key) && !hopeless[device_runner.lane()].contains(key.problem);
    });
    if (is_ours && options.problems.size() < most && std::ranges::count(options.problems, key.problem) == 0) {
      options.problems.push_back(key.problem);
    }
  }
}

}  // namespace tiletune::sweep
