#include "server/sweep/runners/device_runner.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cstdlib>
#include <thread>

#include "base/environment.hpp"
#include "base/text.hpp"
#include "kernels/runtime/device.hpp"
#include "server/sweep/runners/process_runner.hpp"

namespace tiletune::sweep {
namespace {

std::string missing_device(const std::string& id, const std::vector<RuntimeReport>& reports) {
  std::vector<std::string> known;
  std::string why;
  for (const RuntimeReport& report : reports) {
    for (const DeviceInfo& device : report.devices) known.push_back(device.id);
    if (id.starts_with(report.runtime) && !report.why_unusable.empty())
      why = " (" + report.why_unusable + ")";
  }
  return fmt::format("--device: there is no device {}{}; use {} or all", excerpt(id), why,
                     fmt::join(known, ", "));
}

std::vector<DeviceInfo> chosen_devices(const std::vector<std::string>& ids) {
  if (ids == std::vector<std::string>{"none"}) return {};
  // Loading the GPU runtimes takes a while.
  if (ids == std::vector<std::string>{"cpu"}) return {{.id = "cpu"}};
  const std::vector<RuntimeReport> reports = discover_devices();
  std::vector<DeviceInfo> all;
  for (const RuntimeReport& report : reports)
    all.insert(all.end(), report.devices.begin(), report.devices.end());
  for (const std::string& id : ids) {
    if (id != "all" && std::ranges::count(all, id, &DeviceInfo::id) == 0)
      throw InputError(missing_device(id, reports));
  }
  const bool has_gpu = std::ranges::any_of(all, [](const DeviceInfo& device) { return device.id != "cpu"; });
  const bool wants_all = ids.empty() || std::ranges::count(ids, "all") > 0;
  std::erase_if(all, [&](const DeviceInfo& device) {
    return std::ranges::count(ids, device.id) == 0 && !(wants_all && (device.id != "cpu" || !has_gpu));
  });
  return all;
}

// The environment variables that make only this device visible. Its number is relative to the devices that
// this process sees, which a scheduler may already have restricted.
std::map<std::string, std::string> seeing_only(const std::string& id) {
  const std::vector<std::string_view> parts = split(id, ':');
  if (parts.size() != 2) return {{"CUDA_VISIBLE_DEVICES", "-1"}, {"HIP_VISIBLE_DEVICES", "-1"}};
  std::string visible(parts[0] == "hip" ? environment_variable("HIP_VISIBLE_DEVICES") : "");
  if (visible.empty()) visible = environment_variable("CUDA_VISIBLE_DEVICES");
  const std::vector<std::string_view> entries = split(visible, ',');
  const auto index = static_cast<size_t>(to_integer(parts[1]).value_or(0));
  const std::string entry(!visible.empty() && index < entries.size() ? trimmed(entries[index]) : parts[1]);
  if (parts[0] == "cuda") return {{"CUDA_VISIBLE_DEVICES", entry}};
  return {{"CUDA_VISIBLE_DEVICES", entry}, {"HIP_VISIBLE_DEVICES", entry}};
}

RunnerSpec worker_spec(const DeviceInfo& device, const std::vector<std::string>& descriptions) {
  RunnerSpec spec{descriptions.empty() ? device.id : "source@" + device.id,
                  device.id,
                  device.uuid,
                  device.partition,
                  {{kOwnProgram, "worker", "--device", device.id}}};
  for (const std::string& file : descriptions) spec.program.arguments.push_back("--kernel=" + file);
  return spec;
}

}  // namespace

std::vector<RunnerSpec> runner_specs(const ServiceOptions& options) {
  const std::vector<std::string>& runners = options.runners;
  const bool has_descriptions = !options.descriptions.empty();
  const bool has_builtin = runners.empty() && (!has_descriptions || options.daemon);
  const bool runners_find_own = options.devices.empty();
  const std::vector<DeviceInfo> chosen = has_builtin || has_descriptions || !runners_find_own
                                             ? chosen_devices(options.devices)
                                             : std::vector<DeviceInfo>();
  std::vector<RunnerSpec> specs;
  for (const DeviceInfo& device : chosen) {
    if (has_builtin) specs.push_back(worker_spec(device, {}));
    if (has_descriptions) specs.push_back(worker_spec(device, options.descriptions));
  }
  for (const DeviceInfo& device : runners_find_own ? std::vector<DeviceInfo>(1) : chosen) {
    for (size_t index = 0; index < runners.size(); ++index) {
      if (trimmed(runners[index]).empty()) throw InputError("--runner: the command is empty");
      RunnerSpec spec{fmt::format("runner:{}", index + 1),
                      device.id,
                      device.uuid,
                      device.partition,
                      {{"/bin/sh", "-c", runners[index]}}};
      if (!device.id.empty()) {
        spec.name += "@" + device.id;
        spec.program.environment = seeing_only(device.id);
      }
      spec.duplicate_index = static_cast<int>(std::ranges::count(specs, spec.program, &RunnerSpec::program));
      specs.push_back(std::move(spec));
    }
  }
  return specs;
}

std::string DeviceRunner::kind() const {
  const DeviceKey& key = info->device;
  return fmt::format("{}\t{}\t{}\t{}\t{}", info->kernels, key.arch, key.cus, key.chiplets, key.name);
}

std::string DeviceRunner::lane() const {
  std::string text = fmt::format("{}\t{}\t{}", kind(), info->method, info->usual.build);
  for (const auto& [op, entry] : info->ops) text += fmt::format("\t{}={}", to_string(op), entry.build);
  return text;
}

std::pair<std::string, DeviceKey> kind_of_lane(std::string_view lane) {
  std::vector<std::string_view> parts = split(lane, '\t');
  parts.resize(5);
  const auto count = [&](size_t index) { return static_cast<int>(to_integer(parts[index]).value_or(0)); };
  return {std::string(parts[0]), {std::string(parts[1]), count(2), count(3), std::string(parts[4])}};
}

std::string DeviceRunner::label() const {
  const DeviceKey& key = info->device;
  std::string text = key.cus > 0 ? fmt::format("{}, {} CUs", key.arch, key.cus) : key.arch;
  if (!key.name.empty()) text = fmt::format("{} ({})", key.name, text);
  if (info->kernels != kBuiltinKernels) text += fmt::format(", {} {}", info->kernels, info->usual.build);
  return std::string(trimmed(text));
}

LockIdentity DeviceRunner::lock_identity() const {
  if (spec.device == "cpu") return {"cpu"};
  // Libraries differ in how they spell one UUID.
  std::string plain = lower_case(uuid());
  if (plain.starts_with("gpu-")) plain.erase(0, 4);
  if (!spec.partition.empty()) {
    // The partitions of one GPU may share its UUID, but run in parallel. A user's runner may give just the
    // UUID, and the first release named a partition by its visible index.
    return {plain + "/" + spec.partition,
            {plain, plain + "/" + seeing_only(spec.device).at("CUDA_VISIBLE_DEVICES")}};
  }
  if (!plain.empty()) return {plain};
  // Without a UUID, identify the device by the runner's command and the GPUs that are visible to it.
  return {fmt::format("{}\n{}\n{}\n{}\n{}\n{}\n{}", spec.device, fmt::join(spec.program.arguments, " "),
                      spec.duplicate_index, environment_variable("CUDA_VISIBLE_DEVICES"),
                      environment_variable("HIP_VISIBLE_DEVICES"),
                      environment_variable("ROCR_VISIBLE_DEVICES"), environment_variable("SLURM_JOB_ID"))};
}

bool DeviceRunner::is_chosen_by(const SweepOptions& options) const {
  const auto is_named = [&](const std::string& id) {
    return id == "all" || id == spec.device || id == spec.name;
  };
  return info && (options.devices.empty() || std::ranges::any_of(options.devices, is_named)) &&
         (options.arch.empty() || options.arch == canonical_arch(info->device.arch)) &&
         (options.kernels.empty() || options.kernels == info->kernels);
}

void start_runners(std::vector<DeviceRunner>& device_runners, Seconds timeout, const std::stop_token& stop) {
  std::vector<std::jthread> threads;
  threads.reserve(device_runners.size());
  for (DeviceRunner& device_runner : device_runners) {
    threads.emplace_back([&] {
      try {
        if (!device_runner.runner)
          device_runner.runner = make_process_runner(device_runner.spec.program, device_runner.spec.name);
        device_runner.info = device_runner.runner->start(timeout, stop);
      } catch (const std::exception& error) {
        device_runner.runner.reset();
        device_runner.info.reset();
        device_runner.fault = fmt::format("{} is unusable: {}", device_runner.spec.name, error.what());
      }
    });
  }
}

}  // namespace tiletune::sweep
