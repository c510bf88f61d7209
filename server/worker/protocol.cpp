#include "server/worker/protocol.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <iostream>
#include <nlohmann/json.hpp>

#include "base/error.hpp"
#include "base/process.hpp"
#include "server/worker/worker.hpp"

namespace tiletune {
namespace {

using nlohmann::json;

constexpr int kUsualSamples = 5;
constexpr int kMostSamples = 100'000;

std::string text_field(const json& ask, const char* name) {
  const auto found = ask.find(name);
  if (found == ask.end() || !found->is_string())
    throw InputError(fmt::format("\"{}\" must be a string", name));
  return *found;
}

int samples_field(const json& ask) {
  const json samples = ask.value("samples", json(kUsualSamples));
  if (!samples.is_number_integer() || samples < 1 || samples > kMostSamples) {
    throw InputError(fmt::format("\"samples\" must be a whole number from 1 to {}", kMostSamples));
  }
  return samples;
}

std::optional<double> cutoff_field(const json& ask) {
  const json cutoff = ask.value("cutoff", json());
  if (cutoff.is_null()) return std::nullopt;
  if (!cutoff.is_number()) throw InputError("\"cutoff\" must be a number of nanoseconds");
  return cutoff.get<double>();
}

std::optional<double> sustain_field(const json& ask) {
  constexpr int kLongestSeconds = 60;
  const json sustain = ask.value("sustain", json());
  if (sustain.is_null()) return std::nullopt;
  if (!sustain.is_number() || sustain < 0 || sustain > kLongestSeconds)
    throw InputError(fmt::format("\"sustain\" must be a number of seconds from 0 to {}", kLongestSeconds));
  return sustain.get<double>();
}

void read_timeout(Worker& worker, const json& ask) {
  constexpr double kLongestSeconds = 1e9;
  const json timeout = ask.value("timeout", json());
  if (timeout.is_null()) return;
  if (!timeout.is_number() || timeout <= 0)
    throw InputError("\"timeout\" must be a positive number of seconds");
  worker.set_timeout(std::min(timeout.get<double>(), kLongestSeconds));
}

json describe(const Worker& worker) {
  const DeviceInfo& info = worker.device().info();
  json ops;
  const std::vector<KernelSet::Operation> operations = worker.kernels().operations();
  for (const KernelSet::Operation& operation : operations)
    ops[to_string(operation.op)] = {{"build", worker.build(operation)}, {"fields", operation.fields}};
  const json usual = ops[to_string(operations.front().op)];
  json reply = {{"kernels", worker.kernels().name()},
                {"build", usual["build"]},
                {"fields", usual["fields"]},
                {"method", timing_method(info.target)},
                {"device",
                 {{"arch", info.target.arch},
                  {"cus", info.target.cus},
                  {"chiplets", info.target.chiplets},
                  {"name", info.name},
                  {"uuid", info.uuid},
                  {"target", info.target_name}}},
                {"ops", ops}};
  if (worker.compiles()) reply["awaits"] = true;
  if (worker.kernels().can_sustain()) reply["sustains"] = true;
  return reply;
}

json space(const Worker& worker, const Problem& problem) {
  const KernelSet::Space space = worker.kernels().space(problem);
  json reply = {{"perfconfigs", space.perfconfigs}};
  if (!space.reason.empty()) reply["reason"] = space.reason;
  if (space.flops) reply["flops"] = *space.flops;
  if (space.bytes) reply["bytes"] = *space.bytes;
  return reply;
}

json compile(Worker& worker, const Problem& problem, const json& ask) {
  const json perfconfigs = ask.value("perfconfigs", json());
  if (!perfconfigs.is_array() || !std::ranges::all_of(perfconfigs, &json::is_string)) {
    throw InputError("\"perfconfigs\" must be a list of strings");
  }
  const bool queued = worker.compile_ahead(problem, perfconfigs, ask.value("first", json()) == true);
  return {{"status", queued ? "ok" : "unknown"}};
}

json to_json(const Outcome& outcome) {
  json reply = {{"status", outcome.status}};
  if (!outcome.reason.empty()) reply["reason"] = outcome.reason;
  if (!outcome.nanoseconds.empty()) reply["nanoseconds"] = outcome.nanoseconds;
  if (outcome.error) reply["error"] = *outcome.error;
  if (outcome.restart) reply["restart"] = true;
  return reply;
}

json dispatch(Worker& worker, const std::string& line) {
  const json ask = json::parse(line, nullptr, false);
  if (!ask.is_object()) throw InputError("an ask is one JSON object on one line");
  const std::string name = text_field(ask, "ask");
  const auto problem = [&ask] { return parse_problem(text_field(ask, "problem")); };
  if (name == "describe") return describe(worker);
  if (name == "space") return space(worker, problem());
  if (name == "compile" || name == "prepare" || name == "await") read_timeout(worker, ask);
  if (name == "compile") return compile(worker, problem(), ask);
  if (name == "prepare") return to_json(worker.prepare(problem()));
  if (name == "await") return to_json(worker.await(problem(), text_field(ask, "perfconfig")));
  if (name == "measure") {
    return to_json(worker.measure(problem(), text_field(ask, "perfconfig"), samples_field(ask),
                                  cutoff_field(ask), sustain_field(ask)));
  }
  return {{"status", "unknown"}};
}

std::string reply_text(const json& reply) {
  return reply.dump(-1, ' ', false, json::error_handler_t::replace);
}

}  // namespace

std::string answer(Worker& worker, const std::string& line) {
  json reply;
  try {
    reply = dispatch(worker, line);
  } catch (const std::exception& error) {
    reply = to_json({.status = "failed", .reason = error.what()});
  }
  return reply_text(reply);
}

void run_worker(const std::string& device_id, const std::vector<std::string>& description_files) {
  FILE* replies = take_standard_output();
  const auto send = [replies](const std::string& reply) {
    if (std::fputs((reply + '\n').c_str(), replies) == EOF || std::fflush(replies) == EOF)
      std::_Exit(EXIT_FAILURE);
  };
  const auto give_up = [send](const std::string& reason) {
    send(reply_text(to_json({.status = "failed", .reason = reason, .restart = true})));
    std::_Exit(EXIT_FAILURE);
  };
  const std::unique_ptr<Device> device = open_device(device_id);
  const CurrentDevice current(*device);
  const DeviceInfo& info = device->info();
  Worker worker(*device,
                description_files.empty() ? builtin_kernel_set(*device)
                                          : source_kernel_set(*device, description_files, give_up),
                info.target.vendor == Vendor::cpu
                    ? nullptr
                    : std::make_unique<ChildCompiler>(device->compiler(), info.target_name));
  for (std::string line; std::getline(std::cin, line);) {
    if (line.find_first_not_of(" \t\r") == std::string::npos) continue;
    send(answer(worker, line));
  }
  // Skip destructors, which would wait for the compilers. Those end with this process, and cache entries are
  // written atomically.
  std::_Exit(EXIT_SUCCESS);
}

}  // namespace tiletune
