#include "client/cli/sweep/sbatch.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <unistd.h>

#include <algorithm>

#include "base/error.hpp"
#include "base/process.hpp"
#include "base/text.hpp"

namespace tiletune::sweep {
namespace {

FinishedProgram run(const Program& program) {
  const FinishedProgram finished = run_to_end(program, "", kNewProcessGroup);
  return {finished.succeeded, std::string(trimmed(finished.output)), std::string(trimmed(finished.errors))};
}

// Users set SQUEUE_STATES, SCANCEL_PARTITION and the like as filters, which would hide our job.
std::vector<std::string> without_filters(const std::vector<std::string>& command) {
  std::vector<std::string> arguments{"env"};
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string_view name = split(*entry, '=').front();
    if (name.starts_with("SQUEUE_") || name.starts_with("SCANCEL_"))
      arguments.insert(arguments.end(), {"-u", std::string(name)});
  }
  arguments.insert(arguments.end(), command.begin(), command.end());
  return arguments;
}

// Builds a command line that ends with `prefix` and the job's number. `job` is "ID" or "ID;CLUSTER".
Program about_job(std::vector<std::string> arguments, const std::string& job, std::string_view prefix) {
  const std::vector<std::string_view> parts = split(job, ';');
  if (parts.size() > 1) arguments.push_back(fmt::format("--clusters={}", parts[1]));
  arguments.push_back(fmt::format("{}{}", prefix, parts[0]));
  return {without_filters(arguments)};
}

void read_array(const std::string& value, SbatchOptions& options) {
  const size_t percent = std::min(value.find('%'), value.size());
  const std::vector<std::string_view> ends = split(std::string_view(value).substr(0, percent), '-');
  const std::optional<int64_t> first = to_integer(ends.front());
  const std::optional<int64_t> last = to_integer(ends.back());
  if (ends.size() > 2 || !first || !last || *last < *first) {
    throw InputError(fmt::format("--array: {} is not one range, such as 0-15 or 0-15%4", excerpt(value)));
  }
  options.tasks = static_cast<size_t>(*last - *first) + 1;
  options.throttle = value.substr(percent);
}

}  // namespace

SbatchOptions read_sbatch_options(const std::vector<std::string>& arguments) {
  SbatchOptions options;
  for (size_t index = 0; index < arguments.size(); ++index) {
    const std::string& argument = arguments[index];
    if (argument == "--array" || argument == "-a") {
      read_array(++index < arguments.size() ? arguments[index] : "", options);
    } else if (argument.starts_with("--array=") || argument.starts_with("-a")) {
      read_array(argument.substr(argument[1] == 'a' ? 2 : argument.find('=') + 1), options);
    } else {
      options.passed.push_back(argument);
    }
  }
  return options;
}

std::string shell_quoted(const std::string& text) {
  return fmt::format("'{}'", fmt::join(split(text, '\''), "'\\''"));
}

std::string submit_array(const std::filesystem::path& script, const std::vector<size_t>& tasks,
                         const SbatchOptions& options) {
  // The script sends its output to the job's folder. The user's options come later, so they override these.
  Program sbatch{{"sbatch", "--parsable", "--job-name=tiletune", "--requeue", "--output=/dev/null"}};
  sbatch.arguments.insert(sbatch.arguments.end(), options.passed.begin(), options.passed.end());
  sbatch.arguments.push_back(fmt::format("--array={}{}", fmt::join(tasks, ","), options.throttle));
  sbatch.arguments.push_back(script);
  const FinishedProgram result = run(sbatch);
  const std::string job(split(result.output, '\n').back());
  if (!result.succeeded || !to_integer(split(job, ';').front())) {
    throw std::runtime_error(fmt::format("sbatch did not take the job: {}",
                                         result.errors.empty() ? result.output : result.errors));
  }
  return job;
}

std::optional<bool> is_in_queue(const std::string& job) {
  const FinishedProgram result =
      run(about_job({"squeue", "--all", "--noheader", "--format=task %i"}, job, "--jobs="));
  if (result.succeeded) return result.output.find("task ") != std::string::npos;
  // Slurm forgets a job some minutes after its end.
  return result.errors.find("Invalid job id") != std::string::npos ? std::optional(false) : std::nullopt;
}

void cancel_job(const std::string& job) { run(about_job({"scancel"}, job, "")); }

}  // namespace tiletune::sweep
