#pragma once

#include <functional>

#include "server/service/service.hpp"

// Reads whose cost grows with the database. Anyone may ask for them, so a daemon runs only a few at once, and
// stops each when its client has gone.
namespace tiletune {

// Each kind has its own queue, so that a table in the dashboard does not wait for a report.
enum class Cost {
  listing,      // It reads through every problem, and keeps little of each.
  computation,  // It holds a series' measurements in memory, or takes many seconds.
};

// Waits for a turn, and calls `read`. A streamed reply keeps the turn until it is sent. Throws ServiceError
// (503) if too many are waiting. Do not hold a StoreLease meanwhile.
Response costly_read(Service& service, const Request& request, Cost cost,
                     const std::function<Response()>& read);

// For a route that is always costly: `.handler = costly<Cost::listing, get_winners>`.
template <Cost kCost, Response (*kHandler)(Service&, const Request&)>
Response costly(Service& service, const Request& request) {
  return costly_read(service, request, kCost, [&] { return kHandler(service, request); });
}

}  // namespace tiletune
