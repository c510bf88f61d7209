#include "db/store/speeds.hpp"

#include <algorithm>
#include <iterator>

namespace tiletune {

std::vector<double> speeds_over_winner(std::span<const ConfigTimes> configs) {
  if (configs.empty()) return {};
  const ConfigTimes& winner = configs.front();
  const auto raced_under_load = [&](const ConfigTimes& config) {
    return winner.under_load > 0 && config.under_load > 0;
  };
  std::vector<ConfigTimes> entrants;
  std::ranges::copy_if(configs, std::back_inserter(entrants), raced_under_load);
  std::ranges::stable_sort(entrants, {}, &ConfigTimes::cold);
  const auto speed_of = [&](const ConfigTimes& config) {
    if (raced_under_load(config)) return winner.under_load / config.under_load;
    double speed = config.cold > 0 ? winner.cold / config.cold : 0;
    for (const ConfigTimes& entrant : entrants) {
      const double entrants_speed = winner.under_load / entrant.under_load;
      if (entrant.cold <= config.cold) {
        speed = std::min(speed, entrants_speed);
      } else if (&entrant == &entrants.front() && config.cold > 0) {
        speed = std::min(speed, std::min(1.0, entrants_speed) * entrant.cold / config.cold);
      }
    }
    return speed;
  };
  std::vector<double> speeds(configs.size(), 1);
  std::ranges::transform(configs.subspan(1), speeds.begin() + 1, speed_of);
  return speeds;
}

std::vector<double> speeds_over_winner(const ProblemResults& results) {
  std::vector<ConfigTimes> times(results.configs.size());
  std::ranges::transform(results.configs, times.begin(), [](const ConfigResult& result) {
    return ConfigTimes{result.nanoseconds.value_or(0), result.nanoseconds_under_load.value_or(0)};
  });
  return speeds_over_winner(times);
}

}  // namespace tiletune
