#include "db/formats/import.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <iterator>
#include <map>

#include "base/error.hpp"
#include "base/text.hpp"
#include "db/formats/file_format.hpp"
#include "db/formats/io/content_hash.hpp"
#include "db/store/foreign_entries.hpp"

namespace tiletune {
namespace {

// Hashes the parsed rows, so that a file's ID does not depend on its encoding or formatting. Weights are left
// out, so that a file whose weights were edited does not store its measurements again.
class RowHasher {
 public:
  void add(const ResultRow& row) {
    const Measurement& measurement = row.measurement;
    if (is_first_ || measurement.problem != problem_ || row.setup != setup_) {
      is_first_ = false;
      problem_ = measurement.problem;
      setup_ = row.setup;
      const DeviceKey& device = setup_.device;
      hash.add(fmt::format("{}\t{}\t{}\t{}\t{}\t{}\t{}", to_string(problem_), setup_.kernels, setup_.build,
                           setup_.method, device.cus, device.chiplets, device.name));
    }
    const std::array<double, 3> numbers{measurement.nanoseconds.value_or(0),
                                        static_cast<double>(measurement.status),
                                        static_cast<double>(measurement.role)};
    hash.add(row.target_name)
        .add(measurement.problem_spelling.starts_with(kNoteMark) ? std::string_view()
                                                                 : measurement.problem_spelling)
        .add(measurement.perfconfig)
        .add(measurement.perfconfig_spelling);
    hash.add({reinterpret_cast<const char*>(numbers.data()), sizeof(numbers)});
    if (measurement.nanoseconds_under_load) hash.add(fmt::format("{}", *measurement.nanoseconds_under_load));
  }

  ContentHash hash;

 private:
  bool is_first_ = true;
  Problem problem_;
  Setup setup_;
};

// The first pass: finds all errors and computes the import's ID, before the database is locked.
ImportResult survey(const Input& input, const FileFormat& format, const ImportOptions& options) {
  ImportResult result;
  RowHasher hasher;
  const auto note_bad_row = [&](const std::string& message) {
    if (!options.skip_bad) throw InputError(message);
    if (++result.bad_count <= static_cast<int64_t>(ImportResult::kMostListed))
      result.bad_rows.push_back(message);
  };
  format.read_results(input, options.labels,
                      {.row =
                           [&](const ResultRow& row) {
                             hasher.add(row);
                             result.kernel_sets.insert(row.setup.kernels);
                           },
                       .bad_row = note_bad_row,
                       .empty_row = [&] { ++result.counts.without_time; },
                       .foreign_entry =
                           [&](const std::string& key, const std::string& solution) {
                             hasher.hash.add(key).add(solution);
                             ++result.foreign_entries;
                           },
                       .warning = [&](const std::string& message) { result.warnings.push_back(message); }});
  result.id = hasher.hash.hex();
  return result;
}

// Supersedes other imports' rows if asked to, and notes where they still answer in place of this one.
void weigh_against_others(Store& store, const ProblemsBySetup& problems, bool replace, ImportResult& result) {
  if (replace) result.superseded = supersede(store, result.id, problems);
  result.overrides = find_overrides(store, result.id, problems);
  if (result.foreign_entries > 0)
    std::ranges::move(find_foreign_overrides(store, result.id), std::back_inserter(result.overrides));
  result.override_count = std::ssize(result.overrides);
  result.overrides.resize(std::min(result.overrides.size(), ImportResult::kMostListed));
}

// Like a sweep, a file with any weight other than 1 sets those of all its problems.
void set_weights(MeasurementWriter& writer, const std::string& source, const ProblemsBySetup& problems,
                 std::map<Problem, double> weights) {
  if (weights.empty()) return;
  for (const auto& [setup, own] : problems) {
    for (const Problem& problem : own) weights.try_emplace(problem, 1);
  }
  for (const auto& [problem, weight] : weights)
    writer.set_weight({.kind = OriginKind::import, .source = source}, problem, weight);
}

ImportResult import_rows(Store& store, const Input& input, const FileFormat& format,
                         const ImportOptions& options) {
  ImportResult result = survey(input, format, options);
  sql::Transaction transaction(store.connection());
  MeasurementWriter writer(store);
  ProblemsBySetup problems;
  std::map<Problem, double> weights;  // Those that are not 1.
  ResultRow last;
  Origin origin{.kind = OriginKind::import, .source = result.id};
  format.read_results(
      input, options.labels,
      {.row =
           [&](const ResultRow& row) {
             origin.target_name = row.target_name;
             writer.add(row.setup, origin, row.measurement);
             if (row.measurement.problem == last.measurement.problem && row.setup == last.setup &&
                 row.weight == last.weight)
               return;
             last = row;
             const Problem problem = on_arch(row.measurement.problem, row.setup.device.arch);
             problems[row.setup].insert(problem);
             if (row.weight != 1) weights[problem] = row.weight;
           },
       .bad_row =
           [&](const std::string& message) {
             if (!options.skip_bad) throw InputError(message);
           },
       .foreign_entry =
           [&](const std::string& key, const std::string& solution) {
             add_foreign_entry(store, result.id, key, solution);
           },
       .fields = [&](const Setup& setup, Op op,
                     const std::vector<std::string>& names) { store.note_build(setup, op, names); }});
  set_weights(writer, result.id, problems, std::move(weights));
  writer.describe_source(origin, input.name);
  const int64_t empty_rows = result.counts.without_time;
  result.counts = writer.commit();
  result.counts.without_time += empty_rows;
  weigh_against_others(store, problems, options.replace, result);
  transaction.commit();
  return result;
}

std::string why_unrecognized(std::span<const FileFormat> formats) {
  std::vector<std::string_view> descriptions;
  std::string hints;
  for (const FileFormat& format : formats) {
    if (!format.is_imported()) continue;
    descriptions.push_back(format.description);
    if (!format.hint.empty()) hints += fmt::format(" ({})", format.hint);
  }
  return "is not " + joined_with_or(descriptions) + hints;
}

}  // namespace

ImportResult import_results(Store& store, const Input& input, const ImportOptions& options) {
  return import_results(store, input, options, file_formats());
}

ImportResult import_results(Store& store, const Input& input, const ImportOptions& options,
                            std::span<const FileFormat> formats) {
  const FileFormat* format =
      recognize_format(input, formats, [](const FileFormat& each) { return each.is_imported(); });
  if (format == nullptr) throw InputError(fmt::format("{}: {}", input.name, why_unrecognized(formats)));
  if (options.replace && format->merge != nullptr)
    throw InputError(fmt::format("{}: {} is merged, and replaces nothing", input.name, format->description));
  ImportResult result = format->merge != nullptr ? format->merge(store, input, options)
                                                 : import_rows(store, input, *format, options);
  result.format = format->name;
  return result;
}

}  // namespace tiletune
