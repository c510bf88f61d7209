#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "base/descriptor.hpp"
#include "base/process.hpp"
#include "client/cli/command.hpp"
#include "client/cli/kernel_option.hpp"
#include "client/cli/sweep/display.hpp"
#include "client/cli/sweep/follow.hpp"
#include "client/cli/sweep/here.hpp"
#include "client/cli/sweep/slurm.hpp"
#include "db/formats/problem_list.hpp"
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

std::vector<std::string> problem_lines(const Invocation& invocation) {
  const std::optional<std::string> arch = invocation.value("--arch");
  const ProblemFileOptions options{
      .arch = arch ? canonical_arch(*arch) : "",
      .dims = invocation.values("--dim"),
      .warn = [](const std::string& warning) { fmt::print(stderr, "warning: {}\n", warning); },
      .unknown_names = {invocation.value("--skip").value_or(""), invocation.value("--carry").value_or("")}};
  std::vector<std::string> lines;
  for (const Problem& problem : read_problem_files(invocation.values("FILE"), options))
    lines.push_back(to_string(problem));
  if (lines.empty() && invocation.has("FILE")) {
    throw InputError(fmt::format("{} holds no problem", invocation.values("FILE").front()));
  }
  for (const std::string& line : invocation.values("--problem")) {
    try {
      for (const Problem& problem : expand_problem(line)) lines.push_back(to_string(problem));
    } catch (const InputError& error) {
      throw InputError(fmt::format("--problem: {}", error.what()));
    }
  }
  if (lines.empty() && !invocation.has("--stale") && !invocation.has("--cross") &&
      !invocation.has("--misses")) {
    throw InputError("name what to tune: a FILE, --problem LINE, --stale, --cross or --misses N");
  }
  return lines;
}

// The body of POST /v1/sweeps.
std::string request_body(const Invocation& invocation) {
  const std::vector<std::string> problems = problem_lines(invocation);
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
  try {
    invocation.call({.method = "POST", .path = "/v1/train", .params = {{"if_grown", "10"}}});
  } catch (const ServiceError&) {
    return;
  }
}

int finish_sweep(Invocation& invocation, const json& status) {
  const int exit_status = sweep::report(status, invocation.has("--json"));
  if (sweep::interruption() == 0 && status.at("measurements") > 0) refresh_model(invocation);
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
      display.show(now);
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
                  "tiletune sweep problems.txt --kernel rmsnorm.json", "tiletune sweep --stale",
                  "tiletune sweep --server http://tune:7433 --here --misses 50",
                  "tiletune sweep problems.txt --slurm -- --gpus=1 --array=0-15"},
     .groups = kServiceOptions | kJsonOption | kKernelsOption | kMergeOption,
     .options = {{.name = "FILE",
                  .value = "FILE",
                  .help = "Problem lists or ONNX models; - is standard input",
                  .repeats = true},
                 {.name = "--problem", .value = "LINE", .help = "A problem to tune", .repeats = true},
                 {.name = "--dim", .value = "NAME=N", .help = "A model's symbolic size", .repeats = true},
                 {.name = "--device",
                  .value = "D",
                  .help = "cpu, hip:N, cuda:N or all (default: every GPU, or else the CPU)",
                  .repeats = true},
                 {.name = "--runner",
                  .value = "CMD",
                  .help = "A runner of your own; each is one device",
                  .repeats = true},
                 kKernelOption,
                 {"--skip", "NAME,...", "A file's unknown flags or columns that are no part of a problem"},
                 {"--carry", "NAME,...", "A file's unknown flags or columns that tell problems apart"},
                 {"--arch", "A", "Use only devices of this arch, and refuse if there is none"},
                 {"--space", "S", "quick, smart (the default) or full"},
                 {"--evals", "N", "Try at most this many distinct configs per problem"},
                 {"--seed", "N", "Seed of the smart search (default 0)"},
                 {"--timeout", "SECONDS", "Fail a config whose measurement takes longer (default 60)"},
                 {"--wait", "SECONDS", "Wait this long for a busy device or absent daemon (default 3600)"},
                 {"--retry-failed", "", "Try the configs again that are stored as failed"},
                 {"--remeasure", "", "Measure again whatever is stored"},
                 {"--no-sustain", "", "Do not race the leaders of long GPU kernels again under load"},
                 {"--stale", "",
                  "Recheck the leaders of an earlier build, and search only where they fall short"},
                 {"--cross", "", "Also time each problem's leaders on the other problems"},
                 {"--misses", "N", "Tune the N problems most often asked for without an exact answer"},
                 {"--here", "", "Measure on this machine, for the daemon that --server names"},
                 {"--detach", "", "Print the sweep's ID, and leave it running"},
                 {"--resume", "ID", "Go on with an interrupted sweep, or follow a running one"},
                 {"--shard", "I/N", "Tune only the I-th of N parts of the problems"},
                 {"--slurm", "", "Run as a Slurm job array; options after -- go to sbatch"},
                 {"--work-dir", "DIR",
                  "For --slurm, a folder that all nodes see (default: the current one)"}},
     .run = run_sweep,
     .takes_trailing = true});

}  // namespace
}  // namespace tiletune
