#pragma once

#include <cstdint>
#include <initializer_list>
#include <string>
#include <string_view>
#include <variant>

namespace tiletune {

enum class LogLevel { debug, info, warning, error };

// Sends logs, spdlog's own calls included, to standard error: as JSON lines for the daemon, else as plain
// text.
void start_logging(LogLevel least, bool as_json);
LogLevel parse_log_level(std::string_view text);
bool is_logged(LogLevel level);
bool is_log_json();

struct LogField {
  std::string_view name;
  std::variant<std::string_view, int64_t> value;
};

void log(LogLevel level, std::string_view message, std::initializer_list<LogField> fields = {});

}  // namespace tiletune
