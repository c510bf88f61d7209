#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "base/descriptor.hpp"
#include "base/process.hpp"
#include "base/text.hpp"
#include "client/cli/command.hpp"
#include "client/cli/kernel_option.hpp"
#include "client/cli/sweep/display.hpp"
#include "client/cli/sweep/follow.hpp"
#include "client/cli/sweep/here.hpp"
#include "client/cli/sweep/slurm.hpp"
#include "client/cli/table.hpp"
#include "client/cli/workload_arguments.hpp"
#include "server/sweep/schedule/scheduler.hpp"

namespace tiletune {
namespace {

using nlohmann::json;

void refuse_together(const Invocation& invocation, std::string_view option,
                     std::initializer_list<std::string_view> others) {
  for (const std::string_view other : others) {
    if (invocation.has(option) && invocation.has(other))
      throw InputError(fmt::format("{} does not go with {}", option, other));
  }
}

void check_usage(const Invocation& invocation) {
  refuse_together(invocation, "--resume",
                  {"FILE", "--problem", "--slurm", "--detach", "--stale", "--cross", "--misses"});
  for (const auto& [name, value] : invocation.has("--resume") ? invocation.params() : Params()) {
    if (sweep::is_scalar_option(name))
      throw InputError("--resume keeps the options that the sweep began with");
  }
  refuse_together(invocation, "--slurm", {"--shard", "--misses"});
  refuse_together(invocation, "--here", {"--slurm", "--detach", "--resume"});
  if (invocation.has("--slurm")) return;
  if (!invocation.values("--").empty() || invocation.has("--work-dir")) {
    throw InputError("--work-dir and options after -- are for --slurm");
  }
  if (invocation.has("--here")) {
    if (!invocation.server()) throw InputError("--here tunes for a daemon; name it with --server");
    if (invocation.has("--misses") && invocation.has("--shard"))
      throw InputError(
          "--misses with --here takes no --shard; the daemon shares the misses among its tuners");
  } else if (invocation.server() && (invocation.has("--runner") || invocation.has("--kernel"))) {
    throw InputError(fmt::format(
        "{} does not go with a daemon, which has its own; give it to `tiletune serve`, or add --here",
        invocation.has("--runner") ? "--runner" : "--kernel"));
  }
}

Workload workload_of(const Invocation& invocation) {
  const std::optional<std::string> arch = invocation.value("--arch");
  Workload workload = read_workload_arguments(invocation, arch ? canonical_arch(*arch) : "");
  if (workload.problems().empty() && invocation.has("FILE")) {
    throw InputError(fmt::format("{} holds no problem", invocation.values("FILE").front()));
  }
  for (const std::string& line : invocation.values("--problem")) {
    try {
      workload.add_line(line);
    } catch (const InputError& error) {
      throw InputError(fmt::format("--problem: {}", error.what()));
    }
  }
  if (workload.problems().empty() && !invocation.has("--stale") && !invocation.has("--cross") &&
      !invocation.has("--misses")) {
    throw InputError("name what to tune: a FILE, --problem LINE, --stale, --cross or --misses N");
  }
  if (const auto note = workload.note_on_expansions()) warn(*note);
  return workload;
}

// The body of POST /v1/sweeps.
std::string request_body(const Invocation& invocation) {
  std::vector<std::string> problems;
  const Workload workload = workload_of(invocation);
  for (const auto& [problem, weight] : workload.problems())
    problems.push_back(sweep::request_line(to_string(problem), weight));
  check_kernel_option(invocation, problems);
  json body{{"problems", problems}};
  for (const auto& [name, value] : invocation.params()) {
    if (sweep::is_scalar_option(name)) body[name] = value;
  }
  if (invocation.server() && !invocation.has("--slurm") && !invocation.has("--here"))
    body["device"] = invocation.values("--device");
  return body.dump(-1, ' ', false, json::error_handler_t::replace);
}

// The new process has a group of its own, so the terminal's signals do not reach it.
void resume_in_background(Invocation& invocation, const std::string& id) {
  Service& service = invocation.local_service();
  Program program{{std::filesystem::read_symlink("/proc/self/exe"), "sweep", "--resume=" + id,
                   "--db=" + service.options().database.string()}};
  for (const std::string& argument : sweep::device_arguments(invocation))
    program.arguments.push_back(argument);
  service.part<sweep::Scheduler>().stop();
  const Descriptor nowhere(open("/dev/null", O_RDWR | O_CLOEXEC));
  spawn(program, nowhere.get(), nowhere.get(), nowhere.get(), kNewProcessGroup);
}

int detach(Invocation& invocation, const std::string& body) {
  std::string id;
  if (invocation.server()) {
    id = sweep::submit(invocation, body);
  } else {
    id = invocation.local_service().part<sweep::Scheduler>().submit(sweep::read_options(body), false);
    resume_in_background(invocation, id);
  }
  fmt::print("{}\n", invocation.has("--json") ? json{{"id", id}}.dump() : id);
  return 0;
}

// Retrains the ranking model on the new measurements. Queries work without a model, so a failure here does
// not fail the sweep.
void refresh_model(Invocation& invocation) {
  // A cross pass is for the list, which only a training brings up to date.
  const char* const least_growth = invocation.has("--cross") ? "0" : "10";
  try {
    invocation.call({.method = "POST", .path = "/v1/train", .params = {{"if_grown", least_growth}}});
  } catch (const ServiceError&) {
    return;
  }
}

int finish_sweep(Invocation& invocation, const json& status) {
  const int exit_status = sweep::report(status, invocation.has("--json"));
  // A sweep with savings has weights, which it may have changed without measuring.
  if (sweep::interruption() == 0 && (status.at("measurements") > 0 || status.contains("savings")))
    refresh_model(invocation);
  return exit_status;
}

int run_sweep(Invocation& invocation) {
  check_usage(invocation);
  std::string id = invocation.value("--resume").value_or("");
  const bool resumes_here = invocation.has("--resume") && !invocation.server();
  if (resumes_here) check_kernel_option(invocation);
  if (resumes_here) invocation.local_service().part<sweep::Scheduler>().resume(id);
  if (!invocation.has("--resume")) {
    const std::string body = request_body(invocation);
    if (invocation.has("--slurm")) return sweep::sweep_through_slurm(invocation, body);
    if (invocation.has("--here")) return finish_sweep(invocation, sweep::sweep_here(invocation, body));
    if (invocation.has("--detach")) return detach(invocation, body);
    id = sweep::submit(invocation, body);
  }
  sweep::catch_interruptions();
  json status;
  {
    sweep::ProgressDisplay display;
    status = sweep::follow(invocation, id, [&](const json& now) {
      display.show(sweep::within_budget(now, to_real(invocation.value("--budget").value_or(""))));
      // The process that was running the sweep may have died; if so, take over.
      if (resumes_here && now.at("state") == "queued")
        invocation.local_service().part<sweep::Scheduler>().resume(id);
    });
  }
  return finish_sweep(invocation, status);
}

const AddCommand kSweep(
    {.name = "sweep",
     .summary = "Find the fastest correct config for each problem",
     .examples = {"tiletune sweep problems.txt",
                  "tiletune sweep --problem '-t f16 -transA false -transB true -g 1 -m 512 -n 4096 -k 4096'",
                  "tiletune sweep config.json --tp 8 --budget 600",
                  "tiletune sweep problems.txt --kernel rmsnorm.json", "tiletune sweep --stale",
                  "tiletune sweep --server http://tune:7433 --here --misses 50",
                  "tiletune sweep problems.txt --slurm -- --gpus=1 --array=0-15"},
     .groups = kServiceOptions | kJsonOption | kKernelsOption | kMergeOption,
     .options = with_workload_options(
         {{.name = "FILE",
           .value = "FILE",
           .help = "Problem lists, models or logs; - is standard input",
           .repeats = true},
          {.name = "--problem", .value = "LINE", .help = "A problem to tune", .repeats = true},
          {.name = "--device",
           .value = "D",
           .help = "cpu, hip:N, cuda:N or all (default: every GPU, or else the CPU)",
           .repeats = true},
          {.name = "--runner",
           .value = "CMD",
           .help = "A runner of your own; each is one device",
           .repeats = true},
          kKernelOption,
          {"--arch", "A", "Use only devices of this arch, and refuse if there is none"},
          {"--space", "S", "quick, smart (the default) or full"},
          {"--evals", "N", "Try at most this many distinct configs per problem"},
          {"--ranked", "N", "Also try the N configs that are ranked best for each problem"},
          {"--budget", "SECONDS", "End in about this time, and spend it where weight x time is greatest"},
          {"--seed", "N", "Seed of the smart search (default 0)"},
          {"--timeout", "SECONDS", "Fail a config whose measurement takes longer (default 60)"},
          {"--wait", "SECONDS", "Wait this long for a busy device or absent daemon (default 3600)"},
          {"--retry-failed", "", "Try the configs again that are stored as failed"},
          {"--remeasure", "", "Measure again whatever is stored"},
          {"--no-sustain", "", "Do not race the leaders of long GPU kernels again under load"},
          {"--stale", "", "Recheck the leaders of an earlier build, and search only where they fall short"},
          {"--cross", "", "Also time the list's entries and each problem's leaders on all problems"},
          {"--misses", "N", "Tune the N problems most often asked for without an exact answer"},
          {"--here", "", "Measure on this machine, for the daemon that --server names"},
          {"--detach", "", "Print the sweep's ID, and leave it running"},
          {"--resume", "ID", "Go on with an interrupted sweep, or follow a running one"},
          {"--shard", "I/N", "Tune only the I-th of N parts of the problems"},
          {"--slurm", "", "Run as a Slurm job array; options after -- go to sbatch"},
          {"--work-dir", "DIR", "For --slurm, a folder that all nodes see (default: the current one)"}}),
     .run = run_sweep,
     .takes_trailing = true});

}  // namespace
}  // namespace tiletune
