#include "server/service/log.hpp"

#include <fmt/chrono.h>
#include <spdlog/sinks/stdout_sinks.h>
#include <spdlog/spdlog.h>

#include <array>
#include <atomic>
#include <span>

#include "base/error.hpp"
#include "base/text.hpp"
#include "server/service/json.hpp"

namespace tiletune {
namespace {

constexpr std::array<std::string_view, 4> kLevelNames{"debug", "info", "warning", "error"};
constexpr std::array kLevels{spdlog::level::debug, spdlog::level::info, spdlog::level::warn,
                             spdlog::level::err};

// The logger formats on the calling thread, which is how a message's fields reach the formatter.
thread_local std::span<const LogField> current_fields;

std::atomic<bool> logs_json = false;

std::string value_text(const LogField& field) {
  const auto* text = std::get_if<std::string_view>(&field.value);
  return text != nullptr ? json_string(*text) : std::to_string(std::get<int64_t>(field.value));
}

class LineFormatter final : public spdlog::formatter {
 public:
  explicit LineFormatter(bool as_json) : as_json_(as_json) {}

  void format(const spdlog::details::log_msg& entry, spdlog::memory_buf_t& line) override {
    const std::string_view message(entry.payload.data(), entry.payload.size());
    const auto out = std::back_inserter(line);
    if (!as_json_) {
      fmt::format_to(out, "tiletune: {}", message);
      for (const LogField& field : current_fields)
        fmt::format_to(out, " {}={}", field.name, value_text(field));
      fmt::format_to(out, "\n");
      return;
    }
    const auto milliseconds =
        std::chrono::duration_cast<std::chrono::milliseconds>(entry.time.time_since_epoch()).count();
    fmt::format_to(out, R"({{"time":"{:%Y-%m-%dT%H:%M:%S}.{:03}Z","level":"{}","message":{})",
                   fmt::gmtime(static_cast<std::time_t>(milliseconds / 1000)), milliseconds % 1000,
                   spdlog::level::to_string_view(entry.level).data(), json_string(message));
    for (const LogField& field : current_fields)
      fmt::format_to(out, R"(,"{}":{})", field.name, value_text(field));
    fmt::format_to(out, "}}\n");
  }

  std::unique_ptr<spdlog::formatter> clone() const override {
    return std::make_unique<LineFormatter>(as_json_);
  }

 private:
  bool as_json_;
};

}  // namespace

void start_logging(LogLevel least, bool as_json) {
  auto logger =
      std::make_shared<spdlog::logger>("tiletune", std::make_shared<spdlog::sinks::stderr_sink_mt>());
  logger->set_formatter(std::make_unique<LineFormatter>(as_json));
  logger->set_level(kLevels.at(static_cast<size_t>(least)));
  spdlog::set_default_logger(std::move(logger));
  logs_json = as_json;
}

bool is_log_json() { return logs_json; }

LogLevel parse_log_level(std::string_view text) {
  for (size_t index = 0; index < kLevelNames.size(); ++index) {
    if (kLevelNames[index] == text) return static_cast<LogLevel>(index);
  }
  throw InputError(fmt::format("{} is not a log level; use debug, info, warning or error", excerpt(text)));
}

bool is_logged(LogLevel level) { return spdlog::should_log(kLevels.at(static_cast<size_t>(level))); }

void log(LogLevel level, std::string_view message, std::initializer_list<LogField> fields) {
  current_fields = {fields.begin(), fields.size()};
  spdlog::default_logger_raw()->log(kLevels.at(static_cast<size_t>(level)),
                                    spdlog::string_view_t(message.data(), message.size()));
  current_fields = {};
}

}  // namespace tiletune
