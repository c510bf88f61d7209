#include "client/cli/sweep/display.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>

#include "client/cli/table.hpp"
#include "schemas/ops/named.hpp"

namespace tiletune::sweep {
namespace {

using nlohmann::json;

constexpr std::chrono::seconds kBetweenLogLines{2};

std::string text_in(const json& object, const char* name) {
  return object.contains(name) && object[name].is_string() ? printable(object[name].get<std::string>()) : "";
}

std::optional<double> number_in(const json& object, const char* name) {
  return object.contains(name) && object[name].is_number() ? std::optional(object[name].get<double>())
                                                           : std::nullopt;
}

std::string format_seconds(double seconds) {
  const int64_t whole = std::llround(seconds);
  if (seconds < 10) return fmt::format("{:.1f}s", seconds);
  if (whole < 60) return fmt::format("{}s", whole);
  if (whole < 3600) return fmt::format("{}m{:02}s", whole / 60, whole % 60);
  return fmt::format("{}h{:02}m", whole / 3600, whole / 60 % 60);
}

std::string note_on(const json& result) {
  if (result.at("state") != "done")
    return fmt::format("{}: {}", text_in(result, "state"), text_in(result, "reason"));
  std::vector<std::string> notes;
  if (result.at("how") != "searched") notes.push_back(text_in(result, "how"));
  for (const char* status : {"wrong", "failed"}) {
    if (const int count = result.value(status, 0)) notes.push_back(fmt::format("{} {}", count, status));
  }
  return fmt::to_string(fmt::join(notes, ", "));
}

// The columns of rates that a sweep's results have.
struct RateColumns {
  bool flops = false;
  bool bytes = false;

  void add(const json& result) {
    flops = flops || number_in(result, "tflops") || !is_named_line(text_in(result, "problem"));
    bytes = bytes || number_in(result, "gigabytes_per_second");
  }
};

std::vector<std::string> headings_of(const RateColumns& rates) {
  std::vector<std::string> row{"problem", "winner", "time"};
  if (rates.flops) row.emplace_back("TFLOP/s");
  if (rates.bytes) row.emplace_back("GB/s");
  row.insert(row.end(), {"gain", "configs", "note"});
  return row;
}

std::vector<std::string> row_of(const json& result, const RateColumns& rates) {
  const auto nanoseconds = number_in(result, "nanoseconds");
  const auto gain = number_in(result, "gain");
  const auto rate = [&](const char* name) {
    const auto value = number_in(result, name);
    return value ? fmt::format("{:.{}f}", *value, *value < 10 ? 3 : 1) : "-";
  };
  std::vector<std::string> row{text_in(result, "problem"), nanoseconds ? text_in(result, "perfconfig") : "-",
                               nanoseconds ? format_duration(*nanoseconds) : "-"};
  if (rates.flops) row.push_back(rate("tflops"));
  if (rates.bytes) row.push_back(rate("gigabytes_per_second"));
  row.insert(row.end(), {gain ? fmt::format("{:.2f}x", *gain) : "-", std::to_string(result.value("tried", 0)),
                         note_on(result)});
  return row;
}

std::string savings_line(const json& savings) {
  const int64_t untimed = savings.value("untimed", 0);
  const int64_t problems = untimed + savings.value("timed", 0);
  const auto saved = number_in(savings, "saved");
  if (!saved) return "what the sweep saved is not known, as no weighted problem was timed before and after";
  std::string line = fmt::format("{} {:.1f}% of the workload's time: {} as served before, {} now",
                                 *saved < 0 ? "lost" : "saved", 100 * std::abs(*saved),
                                 format_duration(savings.at("nanoseconds_before")),
                                 format_duration(savings.at("nanoseconds_after")));
  if (untimed > 0) {
    line += fmt::format(". This leaves out {} of {} problems, which were not timed before and after", untimed,
                        problems);
  }
  return line;
}

}  // namespace

ProgressDisplay::ProgressDisplay() : is_terminal_(isatty(STDERR_FILENO) != 0) {}

ProgressDisplay::~ProgressDisplay() { clear_line(); }

void ProgressDisplay::show(const json& status) {
  for (const json& warning : status.at("warnings")) say("warning: " + printable(warning.get<std::string>()));
  for (const json& device : status.at("activity")) {
    const std::string reason = text_in(device, "waiting");
    if (!reason.empty()) say(fmt::format("{} waits: {}", text_in(device, "device"), reason));
  }
  const std::string line = progress_line(status);
  const auto now = std::chrono::steady_clock::now();
  const bool is_first_estimate = shown_.empty() && number_in(status, "eta_seconds");
  const bool is_due = is_terminal_ || is_first_estimate || now - shown_at_ >= kBetweenLogLines;
  if (has_ended(status) || line == shown_ || !is_due) return;
  clear_line();
  fmt::print(stderr, "{}{}", line, is_terminal_ ? "" : "\n");
  shown_ = line;
  shown_at_ = now;
}

void ProgressDisplay::say(const std::string& text) {
  if (!said_.insert(text).second) return;
  clear_line();
  fmt::print(stderr, "{}\n", text);
  shown_.clear();
}

void ProgressDisplay::clear_line() const {
  if (is_terminal_) std::fputs("\r\x1b[K", stderr);
}

bool has_ended(const json& status) {
  return status.at("state") != "queued" && status.at("state") != "running";
}

json within_budget(json status, std::optional<double> budget) {
  const auto seconds = number_in(status, "seconds");
  const auto eta = number_in(status, "eta_seconds");
  if (budget && seconds && eta) status["eta_seconds"] = std::clamp(*budget - *seconds, 0.0, *eta);
  return status;
}

std::string progress_line(const json& status) {
  std::string line =
      fmt::format("{}, {}/{} problems, {} measurements", text_in(status, "state"), status.value("done", 0),
                  status.value("total", 0), status.value("measurements", int64_t{0}));
  if (const auto eta = number_in(status, "eta_seconds")) line += ", ETA " + format_seconds(*eta);
  if (const auto seconds = number_in(status, "seconds"); seconds && has_ended(status))
    line += ", " + format_seconds(*seconds);
  return line;
}

std::string results_table(const json& status) {
  std::map<std::string, std::vector<std::vector<std::string>>> by_device;
  const json results = status.value("results", json::array());
  RateColumns rates;
  for (const json& result : results) rates.add(result);
  for (const json& result : results) {
    auto& rows = by_device[text_in(result, "device")];
    if (rows.empty()) rows.push_back(headings_of(rates));
    rows.push_back(row_of(result, rates));
  }
  std::string text;
  for (const auto& [device, rows] : by_device) {
    text += fmt::format("{}{}\n{}", text.empty() ? "" : "\n", device, format_table(rows));
    for (const json& savings : status.value("savings", json::array())) {
      if (text_in(savings, "device") == device) text += savings_line(savings) + '\n';
    }
  }
  return text;
}

int report(const json& status, bool as_json) {
  fmt::print("{}", as_json ? status.dump(-1, ' ', false, json::error_handler_t::replace) + "\n"
                           : results_table(status));
  std::fflush(stdout);
  fmt::print(stderr, "sweep {}: {}\n", text_in(status, "id"), progress_line(status));
  if (const std::string error = text_in(status, "error"); !error.empty())
    fmt::print(stderr, "tiletune: {}\n", error);
  return status.at("state") == "done" ? 0 : 1;
}

}  // namespace tiletune::sweep
