#pragma once

#include <cstdint>
#include <functional>
#include <stdexcept>
#include <string>
#include <vector>

#include "db/formats/problem_list.hpp"
#include "schemas/ops/gemm.hpp"

// What the readers of other libraries' calls share.
namespace tiletune {

// A well-formed call that no problem describes. The message names what is in the way: "the type 'tf32'".
struct NotTaken : std::runtime_error {
  using std::runtime_error::runtime_error;
};

// BLAS computes D(m, n) in column-major order. Returns the row-major problem of the same memory.
GemmProblem from_column_major(GemmProblem blas);

// Adds a file's gemms to a workload, and counts the calls that are left out by their cause.
class GemmCollector {
 public:
  GemmCollector(const Input& input, const ProblemFileOptions& options, Workload& workload)
      : name_(input.name), options_(options), workload_(workload) {}

  // Takes all of a call's gemms or none. `read` may throw NotTaken, or InputError, which gains the line.
  void add(int64_t line, int64_t calls, const std::function<std::vector<GemmProblem>()>& read);
  // Warns once for each cause.
  void finish() const;

 private:
  struct LeftOut {
    std::string cause;
    int64_t first_line = 0;
    int64_t calls = 0;
  };

  void leave_out(std::string cause, int64_t line, int64_t calls);

  std::string name_;
  const ProblemFileOptions& options_;
  Workload& workload_;
  std::vector<LeftOut> left_out_;
  int64_t calls_ = 0;
};

}  // namespace tiletune
