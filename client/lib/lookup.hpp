#pragma once

#include <functional>
#include <string>

#include "client/lib/choice.hpp"
#include "db/select/select.hpp"
#include "kernels/attention/launch.hpp"
#include "kernels/gemm/launch.hpp"
#include "kernels/runtime/device.hpp"
#include "schemas/problem.hpp"

namespace tiletune {

// The values of TILETUNE_SERVER and TILETUNE_DB, as views into the environment.
struct Places {
  std::string_view server;
  std::string_view database;
};

Places places_from_environment();

// Asks the daemon and then the database, or the embedded tables if neither works. The perfconfig is empty if
// there is no answer.
Choice first_answer(const Places& places, const Query& query, const Problem& problem);

using ConfigFilter = std::function<bool(const std::string& perfconfig)>;

// The best built-in config that applies to the problem and passes the filter. Throws InputError if there is
// no config at all.
Choice look_up_among(const DeviceInfo& device, const Problem& problem, const ConfigFilter& filter);

// Every gemm config takes every layout.
inline bool takes_layout(const GemmProblem&, std::string_view, const GemmLayout&) { return true; }
inline bool takes_layout(const AttentionProblem& problem, std::string_view perfconfig,
                         const AttentionLayout& layout) {
  return !why_layout_refused(problem, perfconfig, layout);
}

template <class ProblemType, class Layout>
Choice look_up(const DeviceInfo& device, const ProblemType& problem, const Layout& layout) {
  return look_up_among(device, problem,
                       [&](const std::string& each) { return takes_layout(problem, each, layout); });
}

// Whether this very problem, or its twin, was measured on the device.
bool is_tuned(const DeviceInfo& device, const Problem& problem);

}  // namespace tiletune
