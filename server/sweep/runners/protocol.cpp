#include "server/sweep/runners/protocol.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>
#include <unordered_set>

namespace tiletune::sweep::protocol {
namespace {

using nlohmann::json;

constexpr size_t kLongestReason = 1000;
constexpr size_t kLongestName = 1000;
constexpr size_t kLongestQuote = 200;
constexpr int kDeepest = 16;
constexpr double kLongestTime = 1e18;

std::string line_of(const json& ask) { return ask.dump(-1, ' ', false, json::error_handler_t::replace); }

// Python's json module writes NaN and Infinity, which JSON lacks.
std::string with_null_for_non_numbers(std::string_view line) {
  std::string text;
  for (bool in_string = false; !line.empty();) {
    size_t skipped = 0;
    for (const std::string_view word : {"NaN", "Infinity", "-Infinity"}) {
      if (!in_string && line.starts_with(word)) skipped = word.size();
    }
    const std::string_view next = line.substr(0, in_string && line[0] == '\\' ? 2 : 1);
    in_string = in_string != (next == "\"");
    text += skipped > 0 ? "null" : next;
    line.remove_prefix(skipped > 0 ? skipped : next.size());
  }
  return text;
}

json parse_object(std::string_view line) {
  const auto shallow = [](int depth, json::parse_event_t, json&) { return depth < kDeepest; };
  json reply = json::parse(line, shallow, false);
  if (reply.is_discarded()) reply = json::parse(with_null_for_non_numbers(line), shallow, false);
  if (!reply.is_object()) {
    throw BadReply(fmt::format("wrote a line that is not a JSON object: {}", line.substr(0, kLongestQuote)));
  }
  return reply;
}

const json& member(const json& object, const char* name) {
  static const json kNull;
  return object.is_object() && object.contains(name) ? object[name] : kNull;
}

bool is_name(const json& value) {
  if (!value.is_string()) return false;
  const auto& text = value.get_ref<const std::string&>();
  return text.size() <= kLongestName && std::ranges::none_of(text, [](unsigned char c) { return c < ' '; });
}

std::string name_in(const json& object, const char* name, const std::string& otherwise = "") {
  const json& value = member(object, name);
  if (value.is_null()) return otherwise;
  if (value.is_number_integer()) return value.dump();
  if (!is_name(value)) throw BadReply(fmt::format("gave a \"{}\" that is not one short line of text", name));
  return value.get<std::string>();
}

std::string required_name_in(const json& object, const char* name) {
  std::string text = name_in(object, name);
  if (text.empty()) throw BadReply(fmt::format("gave no \"{}\"", name));
  return text;
}

int count_in(const json& object, const char* name) {
  const json& value = member(object, name);
  if (value.is_null()) return 0;
  if (!value.is_number_unsigned() || value.get<uint64_t>() > 1'000'000) {
    throw BadReply(fmt::format("gave a \"{}\" that is not a count", name));
  }
  return value.get<int>();
}

double amount_in(const json& object, const char* name) {
  const json& value = member(object, name);
  if (value.is_null()) return 0;
  if (!value.is_number() || value.get<double>() < 0)
    throw BadReply(fmt::format("gave a \"{}\" that is not a number of at least 0", name));
  return value.get<double>();
}

std::vector<std::string> names_in(const json& object, const char* name) {
  const json& value = member(object, name);
  const auto is_filled = [](const json& entry) {
    return is_name(entry) && !entry.get_ref<const std::string&>().empty();
  };
  if (!value.is_array() || !std::all_of(value.begin(), value.end(), is_filled)) {
    throw BadReply(fmt::format("gave no \"{}\" that is a list of short lines of text", name));
  }
  return value.get<std::vector<std::string>>();
}

std::string reason_in(const json& reply) {
  const json& reason = member(reply, "reason");
  if (reason.is_null()) return "";
  std::string text = reason.is_string() ? reason.get<std::string>() : line_of(reason);
  size_t end = std::min(text.size(), kLongestReason);
  while (end < text.size() && (text[end] & 0xC0) == 0x80) --end;  // Don't split a UTF-8 character.
  return text.substr(0, end);
}

OpBuild build_in(const json& object, const OpBuild& otherwise) {
  return {name_in(object, "build", otherwise.build),
          member(object, "fields").is_null() ? otherwise.fields : names_in(object, "fields")};
}

Reply status_of(const json& object) {
  Reply reply{.reading = {.reason = reason_in(object)}, .restart = member(object, "restart") == true};
  const json& status = member(object, "status");
  // Probably a JSON log line. If we went on, the real reply would be taken for the next config's.
  if (status.is_null())
    throw BadReply("wrote a line without a status: " + line_of(object).substr(0, kLongestQuote));
  reply.reading.busy = status == "busy";
  reply.unknown = status == "unknown";
  const auto named = std::ranges::find(kStatusNames, status.is_string() ? status.get<std::string>() : "");
  if (named != kStatusNames.end()) {
    reply.reading.status = parse_status(*named);
  } else if (!reply.reading.busy) {
    reply.reading.status = Status::failed;
    reply.reading.reason = "the runner gave the status " + line_of(status).substr(0, kLongestQuote);
  }
  return reply;
}

}  // namespace

std::string describe_ask() { return line_of({{"ask", "describe"}}); }

std::string space_ask(const std::string& problem) {
  return line_of({{"ask", "space"}, {"problem", problem}});
}

std::string compile_ask(const std::string& problem, const std::vector<std::string>& configs, bool first,
                        std::optional<Seconds> timeout) {
  json ask{{"ask", "compile"}, {"problem", problem}, {"perfconfigs", configs}, {"first", first}};
  if (timeout) ask["timeout"] = timeout->count();
  return line_of(ask);
}

std::string await_ask(const std::string& problem, const std::string& config, Seconds timeout) {
  return line_of(
      {{"ask", "await"}, {"problem", problem}, {"perfconfig", config}, {"timeout", timeout.count()}});
}

std::string prepare_ask(const std::string& problem, std::optional<Seconds> timeout) {
  json ask{{"ask", "prepare"}, {"problem", problem}};
  if (timeout) ask["timeout"] = timeout->count();
  return line_of(ask);
}

std::string measure_ask(const std::string& problem, const std::string& config, const Sampling& sampling) {
  json ask{{"ask", "measure"}, {"problem", problem}, {"perfconfig", config}, {"samples", sampling.samples}};
  if (sampling.cutoff) ask["cutoff"] = *sampling.cutoff;
  if (sampling.sustain) ask["sustain"] = sampling.sustain->count();
  return line_of(ask);
}

RunnerInfo read_description(std::string_view line) {
  const json reply = parse_object(line);
  if (member(reply, "status") == "failed") throw BadReply("failed: " + reason_in(reply));
  const json& device = member(reply, "device");
  RunnerInfo info{.kernels = kernel_set_named(required_name_in(reply, "kernels"))};
  const std::string arch = required_name_in(device, "arch");
  info.uuid = name_in(device, "uuid");
  info.target_name = name_in(device, "target", arch);
  info.method = name_in(reply, "method");
  info.awaits = member(reply, "awaits") == true;
  info.sustains = member(reply, "sustains") == true;
  info.usual = build_in(reply, {});
  try {
    info.device = {bare_arch(arch), count_in(device, "cus"), count_in(device, "chiplets"),
                   name_in(device, "name")};
    for (const auto& [op, entry] : member(reply, "ops").items()) {
      info.ops[parse_op(op)] = build_in(entry, info.usual);
    }
  } catch (const InputError& error) {
    throw BadReply(fmt::format("gave a bad description: {}", error.what()));
  }
  return info;
}

Space read_space(std::string_view line) {
  const json reply = parse_object(line);
  Space space{.reason = reason_in(reply), .failed = member(reply, "status") == "failed"};
  if (space.failed || member(reply, "status") == "inapplicable") return space;
  space.work = {amount_in(reply, "flops"), amount_in(reply, "bytes")};
  std::unordered_set<std::string> seen;
  for (std::string& config : names_in(reply, "perfconfigs")) {
    if (seen.insert(config).second) space.configs.push_back(std::move(config));
  }
  return space;
}

Reply read_status(std::string_view line) { return status_of(parse_object(line)); }

Reply read_measurement(std::string_view line) {
  const json object = parse_object(line);
  Reply reply = status_of(object);
  Reading& reading = reply.reading;
  if (const json& error = member(object, "error"); error.is_number()) reading.error = error.get<double>();
  if (!reading.ok()) return reply;

  const json& times = member(object, "nanoseconds");
  const auto is_time = [](const json& time) {
    return time.is_number() && time.get<double>() > 0 && time.get<double>() < kLongestTime;
  };
  // A single number iterates as a list of one.
  if (times.empty() || times.is_object() || !std::all_of(times.begin(), times.end(), is_time)) {
    reading.status = Status::failed;
    reading.reason =
        "the runner's times are not positive numbers: " + line_of(times).substr(0, kLongestQuote);
    return reply;
  }
  for (const json& time : times) reading.nanoseconds.push_back(time.get<double>());
  return reply;
}

}  // namespace tiletune::sweep::protocol
