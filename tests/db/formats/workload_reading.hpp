#pragma once

#include <gtest/gtest.h>

#include <string>
#include <vector>

#include "db/formats/problem_list.hpp"
#include "tests/support/files.hpp"

namespace tiletune::testing {

// What reading a file gave. Its problems are in their canonical text, with their weights.
struct ReadWorkload {
  std::vector<std::string> lines;
  std::vector<std::string> warnings;
};

inline std::vector<std::string> lines_of(const Workload& workload) {
  std::vector<std::string> lines;
  for (const auto& [problem, weight] : workload.problems())
    lines.push_back(weighted_line(to_string(problem), weight));
  return lines;
}

inline ReadWorkload read_with_warnings(const Input& input, ProblemFileOptions options = {}) {
  ReadWorkload read;
  options.warn = [&](const std::string& warning) { read.warnings.push_back(warning); };
  read.lines = lines_of(read_workload(input, options));
  return read;
}

// Lines as in a query, in the form of ReadWorkload::lines.
inline std::vector<std::string> canonical_lines(const std::vector<std::string>& lines) {
  Workload workload;
  for (const std::string& line : lines) workload.add(parse_problem(line), weight_of_line(line));
  return lines_of(workload);
}

class ServingSamples : public ::testing::Test {
 protected:
  void SetUp() override {
    if (!std::filesystem::exists(shared_data("serving"))) GTEST_SKIP() << "no shared data";
  }

  static Input sample(const std::string& name) { return file_input(shared_data("serving/" + name)); }
};

}  // namespace tiletune::testing
