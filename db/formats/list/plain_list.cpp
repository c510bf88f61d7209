// The plain list format: one problem per line.

#include "base/error.hpp"
#include "base/text.hpp"
#include "db/formats/file_format.hpp"
#include "db/formats/io/line_reader.hpp"
#include "db/formats/rocmlir/problem_key.hpp"
#include "schemas/ops/named.hpp"

namespace tiletune {
namespace {

// A spreadsheet saves a list as one column, in quotes or followed by empty cells. A named problem's last
// value may itself end in a comma.
std::string_view only_cell(std::string_view line) {
  if (trimmed(line).starts_with('-') && is_named_line(line)) return trimmed(line);
  line = trimmed(line.substr(0, line.find_last_not_of(",; \t") + 1));
  if (line.size() >= 2 && line.front() == '"' && line.back() == '"') line = line.substr(1, line.size() - 2);
  return trimmed(line);
}

void read_list(const Input& input, const ProblemFileOptions& options, Workload& workload) {
  LineReader lines(input);
  while (const auto line = lines.next()) {
    const std::string_view text = only_cell(*line);
    if (text.empty() || text.starts_with('#')) continue;
    try {
      if (const auto key = split_problem_key(text)) {
        const std::string vector = options.unknown_names.applied_to(key->vector);
        const Problem problem = parse_problem(vector);
        workload.add(problem, weight_of_line(vector));
      } else {
        workload.add_line(options.unknown_names.applied_to(text), options.arch);
      }
    } catch (const InputError& error) {
      throw InputError(lines.located(error.what()));
    }
  }
}

}  // namespace

FileFormat plain_list_format() {
  return {.name = "list",
          .description = "a list of problems",
          .recognize = [](const Input&) { return true; },
          .evidence = Evidence::none,
          .read_problems = read_list};
}

}  // namespace tiletune
