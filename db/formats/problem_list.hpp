#pragma once

#include <filesystem>
#include <functional>
#include <string>
#include <vector>

#include "db/formats/io/input.hpp"
#include "db/formats/unknown_names.hpp"
#include "schemas/workload.hpp"

namespace tiletune {

struct ProblemFileOptions {
  std::string arch;               // If given, an omitted type means those that rocMLIR tunes on this arch.
  std::vector<std::string> dims;  // A model's symbolic sizes, each as "batch=8".
  // Called for each part of a model that multiplies matrices but cannot be turned into a problem, and for
  // what is doubtful in a result file.
  std::function<void(const std::string&)> warn;
  UnknownNames unknown_names;
};

// The problems of a list, a model, a log or a result file, which is recognized by its content. Repeats add to
// a problem's weight, and the order is the file's. Throws InputError with the file, the line and the cause.
Workload read_workload(const Input& input, const ProblemFileOptions& options = {});

// The same over several files. "-" is standard input.
Workload read_workload_files(const std::vector<std::string>& paths, const ProblemFileOptions& options = {});

// Both without the weights.
std::vector<Problem> read_problems(const Input& input, const ProblemFileOptions& options = {});
std::vector<Problem> read_problem_files(const std::vector<std::string>& paths,
                                        const ProblemFileOptions& options = {});

}  // namespace tiletune
