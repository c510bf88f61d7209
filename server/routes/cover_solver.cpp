#include "server/routes/cover_solver.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <iostream>
#include <nlohmann/json.hpp>

#include "base/error.hpp"
#include "base/interruption.hpp"
#include "server/service/json.hpp"
#include "server/sweep/runners/child_process.hpp"
#include "server/sweep/waiting.hpp"

namespace tiletune {
namespace {

std::vector<uint32_t> solve_in_child(const std::vector<std::vector<uint32_t>>& sets,
                                     const std::stop_token& stop) {
  using namespace std::chrono_literals;
  constexpr auto kLongestSolve = 120s;  // CBC's own limit is a minute, but it looks at the clock rarely.
  if (sets.empty()) return {};
  sweep::ChildProcess child({{kOwnProgram, "solve-cover"}}, "cover solver");
  sweep::ChildProcess::Reply reply;
  try {
    reply = child.exchange(fmt::format("[{}]", fmt::join(sets, ",")), kLongestSolve, stop);
  } catch (const sweep::Stopped&) {
    throw Interrupted();
  }
  child.end(0ms);
  if (reply.outcome == sweep::ChildProcess::Outcome::exited)
    throw std::runtime_error("the cover's solver " + child.exit_description());
  if (reply.outcome != sweep::ChildProcess::Outcome::line)
    throw std::runtime_error("no smallest cover was proved in time; try a lower threshold");
  const auto result = nlohmann::json::parse(reply.line);
  if (result.is_string()) throw std::runtime_error(result.get<std::string>());
  return result.get<std::vector<uint32_t>>();
}

}  // namespace

CoverSolver cover_solver_for(const Request& request) {
  if (!request.abandoned.stop_possible()) return fewest_members;
  return [stop = request.abandoned](const std::vector<std::vector<uint32_t>>& sets) {
    return solve_in_child(sets, stop);
  };
}

void run_cover_solver() {
  FILE* const output = take_standard_output();
  std::string line;
  if (!std::getline(std::cin, line)) throw InputError("`tiletune solve-cover` is only started by a daemon");
  nlohmann::json result;
  try {
    result = fewest_members(nlohmann::json::parse(line).get<std::vector<std::vector<uint32_t>>>());
  } catch (const std::exception& error) {
    result = error.what();
  }
  fmt::print(output, "{}", json_response(result).body);
  std::fclose(output);
}

}  // namespace tiletune
