#include "server/sweep/savings.hpp"

#include <nlohmann/json.hpp>

namespace tiletune::sweep {

using nlohmann::json;

void Savings::add(const json& result) {
  if (!result.contains("weight")) return;
  Sums& sums = by_device_[result.at("device").get<std::string>()];
  const json& before = result.at("served_nanoseconds");
  // A problem that the budget left out keeps the config that it had.
  const bool is_unchanged =
      result.at("state") == "postponed" || result.at("perfconfig") == result.at("served_perfconfig");
  const json& after = is_unchanged ? before : result.at("nanoseconds");
  if (before.is_null() || after.is_null()) {
    ++sums.untimed;
    return;
  }
  ++sums.timed;
  sums.before += result.at("weight").get<double>() * before.get<double>();
  sums.after += result.at("weight").get<double>() * after.get<double>();
}

json Savings::to_json() const {
  json all = json::array();
  for (const auto& [device, sums] : by_device_) {
    all.push_back({{"device", device},
                   {"nanoseconds_before", sums.before},
                   {"nanoseconds_after", sums.after},
                   {"saved", sums.before > 0 ? json(1 - sums.after / sums.before) : json()},
                   {"timed", sums.timed},
                   {"untimed", sums.untimed}});
  }
  return all;
}

}  // namespace tiletune::sweep
