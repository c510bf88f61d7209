#pragma once

#include <chrono>
#include <nlohmann/json_fwd.hpp>
#include <optional>
#include <set>
#include <string>

// A `status` here is the body of GET /v1/sweeps/ID.
namespace tiletune::sweep {

// Shows a sweep's progress on standard error: one updating line on a terminal, otherwise periodic log lines.
class ProgressDisplay {
 public:
  ProgressDisplay();
  ProgressDisplay(const ProgressDisplay&) = delete;
  ProgressDisplay& operator=(const ProgressDisplay&) = delete;
  ~ProgressDisplay();

  void show(const nlohmann::json& status);
  // Prints a message, unless it has been printed before.
  void say(const std::string& text);

 private:
  void clear_line() const;

  const bool is_terminal_;
  std::chrono::steady_clock::time_point shown_at_ = std::chrono::steady_clock::now();
  std::string shown_;
  std::set<std::string> said_;
};

bool has_ended(const nlohmann::json& status);

// The status with an ETA that is no later than the budget's end.
nlohmann::json within_budget(nlohmann::json status, std::optional<double> budget);

// "running, 3/31 problems, 412 measurements, ETA 1m05s".
std::string progress_line(const nlohmann::json& status);

// The winners as a table, or nothing if no problem is finished.
std::string results_table(const nlohmann::json& status);

// Prints how a sweep ended, and returns the exit status.
int report(const nlohmann::json& status, bool as_json);

}  // namespace tiletune::sweep
