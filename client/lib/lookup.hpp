#pragma once

#include <functional>
#include <string>

#include "db/select/select.hpp"
#include "kernels/runtime/device.hpp"
#include "schemas/problem.hpp"

namespace tiletune {

struct Choice {
  std::string perfconfig;
  std::string match;
  bool stale = false;
  std::string warning;  // Why a daemon or database that was named gave no answer.
};

// The values of TILETUNE_SERVER and TILETUNE_DB, as views into the environment.
struct Places {
  std::string_view server;
  std::string_view database;
};

Places places_from_environment();

// Asks the daemon, then the database, then the embedded tables, skipping any that fails. The perfconfig is
// empty if none has an answer.
Choice first_answer(const Places& places, const Query& query, const Problem& problem);

using ConfigFilter = std::function<bool(const std::string& perfconfig)>;

// The best built-in config that applies to the problem and passes the filter. Throws InputError if there is
// no config at all.
Choice look_up(const DeviceInfo& device, const Problem& problem, const ConfigFilter& filter);

}  // namespace tiletune
