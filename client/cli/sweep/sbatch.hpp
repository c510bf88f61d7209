#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

// Wrappers around Slurm's sbatch, squeue and scancel.
namespace tiletune::sweep {

struct SbatchOptions {
  std::vector<std::string> passed;  // The user's sbatch options, except --array.
  std::optional<size_t> tasks;
  std::string throttle;  // Such as "%4".
};

// Throws InputError for an --array that is not one range.
SbatchOptions read_sbatch_options(const std::vector<std::string>& arguments);

std::string shell_quoted(const std::string& text);

// Returns the job's ID, followed by ";" and its cluster where Slurm names one.
std::string submit_array(const std::filesystem::path& script, const std::vector<size_t>& tasks,
                         const SbatchOptions& options);
// Whether any task is pending or running. Returns nullopt if the Slurm controller does not answer.
std::optional<bool> is_in_queue(const std::string& job);
void cancel_job(const std::string& job);

}  // namespace tiletune::sweep
