#include "db/formats/problem_list.hpp"

#include <set>

#include "base/error.hpp"
#include "base/text.hpp"
#include "db/formats/io/line_reader.hpp"
#include "db/formats/onnx/onnx_model.hpp"
#include "db/formats/result_reader.hpp"
#include "db/formats/rocmlir/problem_key.hpp"

namespace tiletune {
namespace {

class DistinctProblems {
 public:
  void add(const Problem& problem) {
    if (seen_.insert(problem).second) problems_.push_back(problem);
  }
  std::vector<Problem> take() { return std::move(problems_); }

 private:
  std::set<Problem> seen_;
  std::vector<Problem> problems_;
};

// A spreadsheet saves a list as one column, in quotes or followed by empty cells.
std::string_view only_cell(std::string_view line) {
  line = trimmed(line.substr(0, line.find_last_not_of(",; \t") + 1));
  if (line.size() >= 2 && line.front() == '"' && line.back() == '"') line = line.substr(1, line.size() - 2);
  return trimmed(line);
}

void read_list(const Input& input, const ProblemFileOptions& options, DistinctProblems& problems) {
  LineReader lines(input);
  while (const auto line = lines.next()) {
    const std::string_view text = only_cell(*line);
    if (text.empty() || text.starts_with('#')) continue;
    try {
      if (const auto key = split_problem_key(text)) {
        problems.add(parse_problem(key->vector));
      } else {
        for (const Problem& problem : expand_problem(text, options.arch)) problems.add(problem);
      }
    } catch (const InputError& error) {
      throw InputError(lines.located(error.what()));
    }
  }
}

void read_any(const Input& input, const ProblemFileOptions& options, DistinctProblems& problems) {
  if (is_onnx_model(input)) {
    for (const Problem& problem : read_onnx_model(input, options)) problems.add(problem);
  } else if (const auto format = recognize_results(input)) {
    read_results(input, *format, {},
                 {.row = [&](const ResultRow& row) { problems.add(row.measurement.problem); },
                  .bad_row = [](const std::string& message) { throw InputError(message); }});
  } else {
    read_list(input, options, problems);
  }
}

}  // namespace

std::vector<Problem> read_problems(const Input& input, const ProblemFileOptions& options) {
  DistinctProblems problems;
  read_any(input, options, problems);
  return problems.take();
}

std::vector<Problem> read_problem_files(const std::vector<std::string>& paths,
                                        const ProblemFileOptions& options) {
  DistinctProblems problems;
  for (const std::string& path : paths) read_any(file_input(path), options, problems);
  return problems.take();
}

}  // namespace tiletune
