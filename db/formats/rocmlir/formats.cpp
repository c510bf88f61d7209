// rocMLIR's three kinds of file.

#include "db/formats/file_format.hpp"
#include "db/formats/rocmlir/inc_file.hpp"
#include "db/formats/rocmlir/result_table.hpp"
#include "db/formats/rocmlir/table_writer.hpp"
#include "db/store/spellings.hpp"
#include "schemas/operation.hpp"
#include "schemas/perfconfig.hpp"

namespace tiletune {
namespace {

Omissions write_winners_table(Store& store, const ExportOptions& options, const TextSink& sink) {
  TableWriter writer(sink);
  return for_each_exported_problem(store, options,
                                   [&](const ExportedProblem& exported) { writer.write_winner(exported); });
}

Omissions write_debug_table(Store& store, const ExportOptions& options, const TextSink& sink) {
  TableWriter writer(sink);
  for (const auto& series : find_series(store, options.filter)) {
    for (const Winner& winner : store.winners(series.front())) {
      if (!plain_form_of(winner.parsed_problem)) writer.expect(winner.parsed_problem);
    }
    for (const Series& each : series) {
      for (const auto& [problem, spelling] : problem_spellings(store, each))
        writer.expect_spelling(each.op, spelling);
    }
  }
  return for_each_exported_problem(
      store, options, [&](const ExportedProblem& exported) { writer.write_measurements(exported); });
}

bool is_not_rocmlirs(std::string_view kernels) {
  return kernels != kRocmlirKernels && kernels != kRocmlirTritonKernels;
}

}  // namespace

FileFormat rocmlir_winners_format() {
  return {.name = "tsv",
          .description = "a winners file",
          .recognize = [](const Input& input) { return recognize_table(input) == TableKind::winners; },
          .evidence = Evidence::search,
          .hint = "a table needs a header with PerfConfig",
          .read_results = read_result_table,
          .write = write_winners_table,
          // Its test vector can hold any problem, but rocMLIR reads the files of its own sets.
          .holds_variants = is_not_rocmlirs,
          .holds_named_problems = is_not_rocmlirs};
}

FileFormat rocmlir_debug_format() {
  return {.name = "debug",
          .description = "a .debug file",
          .recognize = [](const Input& input) { return recognize_table(input) == TableKind::debug; },
          .evidence = Evidence::search,
          .read_results = read_result_table,
          .write = write_debug_table};
}

// It holds lists and no results, so nothing is imported from it. db/train/inc_lists.hpp makes the lists.
FileFormat rocmlir_inc_format() {
  return {.name = kIncFormatName,
          .description = "a file of quick-tune lists",
          .is_written_by_route = true,
          .usual_kernels = {kRocmlirKernels, kRocmlirTritonKernels, kBuiltinKernels}};
}

}  // namespace tiletune
