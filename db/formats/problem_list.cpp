#include "db/formats/problem_list.hpp"

#include <fmt/format.h>

#include "base/error.hpp"
#include "db/formats/file_format.hpp"

namespace tiletune {
namespace {

void read_any(const Input& input, const ProblemFileOptions& options, Workload& workload) {
  // Never null, since the plain list format accepts any file.
  const FileFormat& format = *recognize_format(input, file_formats(), [](const FileFormat&) { return true; });
  if (format.read_problems != nullptr) {
    format.read_problems(input, options, workload);
  } else if (format.read_results != nullptr) {
    // A problem has a row for each config, which says nothing of how often it runs.
    const auto add_once = [&](const ResultRow& row) {
      if (!workload.contains(row.measurement.problem)) workload.add(row.measurement.problem, row.weight);
    };
    format.read_results(input, {.unknown_names = options.unknown_names},
                        {.row = add_once,
                         .bad_row = [](const std::string& message) { throw InputError(message); },
                         .warning =
                             [&](const std::string& message) {
                               if (options.warn) options.warn(message);
                             }});
  } else {
    throw InputError(fmt::format("{}: is a {}; only import reads those", input.name, format.name));
  }
}

std::vector<Problem> problems_in(const Workload& workload) {
  std::vector<Problem> problems;
  problems.reserve(workload.problems().size());
  for (const WeightedProblem& each : workload.problems()) problems.push_back(each.problem);
  return problems;
}

}  // namespace

Workload read_workload(const Input& input, const ProblemFileOptions& options) {
  Workload workload;
  read_any(input, options, workload);
  return workload;
}

Workload read_workload_files(const std::vector<std::string>& paths, const ProblemFileOptions& options) {
  Workload workload;
  for (const std::string& path : paths) read_any(file_input(path), options, workload);
  return workload;
}

std::vector<Problem> read_problems(const Input& input, const ProblemFileOptions& options) {
  return problems_in(read_workload(input, options));
}

std::vector<Problem> read_problem_files(const std::vector<std::string>& paths,
                                        const ProblemFileOptions& options) {
  return problems_in(read_workload_files(paths, options));
}

}  // namespace tiletune
