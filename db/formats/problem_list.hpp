#pragma once

#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "db/formats/io/input.hpp"
#include "db/formats/unknown_names.hpp"
#include "schemas/workload.hpp"

namespace tiletune {

inline constexpr int64_t kLargestServingCount = 1 << 24;

// How the model of a Hugging Face config is served. Each count is at most kLargestServingCount.
struct ServingOptions {
  int64_t tensor_parallel = 1;
  std::vector<int64_t> tokens{1, 8, 32, 128, 512, 2048, 8192};  // In a step.
  int64_t context = 4096;
  std::optional<int64_t> page_size;  // 0 is attention on plain tensors.
  std::optional<DataType> type;      // In place of the config's.
};

struct ProblemFileOptions {
  std::string arch;               // If given, an omitted type means those that rocMLIR tunes on this arch.
  std::vector<std::string> dims;  // A model's symbolic sizes, each as "batch=8".
  // Called for the parts of a model and the calls in a log that cannot be turned into problems, and for
  // what is doubtful in a result file.
  std::function<void(const std::string&)> warn;
  UnknownNames unknown_names;
  ServingOptions serving;
  std::string aiter_table;  // Such as a8w8_blockscale. If empty, the file's name says it.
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
