#pragma once

#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

#include "server/sweep/runners/runner.hpp"

// The lines that runners read and write. See docs/runners.md.
namespace tiletune::sweep::protocol {

// The runner is out of sync with the protocol, and must be restarted.
class BadReply : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

struct Space {
  std::vector<std::string> configs;
  std::string reason;
  bool failed = false;
  StatedWork work;
};

struct Reply {
  Reading reading;
  bool unknown = false;
  bool restart = false;
};

std::string describe_ask();
std::string space_ask(const std::string& problem);
std::string compile_ask(const std::string& problem, const std::vector<std::string>& configs, bool first,
                        std::optional<Seconds> timeout);
std::string await_ask(const std::string& problem, const std::string& config, Seconds timeout);
std::string prepare_ask(const std::string& problem, std::optional<Seconds> timeout);
std::string measure_ask(const std::string& problem, const std::string& config, const Sampling& sampling);

// These throw BadReply.
RunnerInfo read_description(std::string_view line);
Space read_space(std::string_view line);
Reply read_status(std::string_view line);
Reply read_measurement(std::string_view line);

}  // namespace tiletune::sweep::protocol
