#include "db/formats/import.hpp"

#include <fmt/format.h>

#include "base/files.hpp"
#include "db/formats/io/content_hash.hpp"
#include "db/store/foreign_entries.hpp"
#include "db/store/merge.hpp"

namespace tiletune {
namespace {

// Hashes what rows say, so that a file has one ID however it was saved.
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
        .add(measurement.problem_spelling)
        .add(measurement.perfconfig)
        .add(measurement.perfconfig_spelling);
    hash.add({reinterpret_cast<const char*>(numbers.data()), sizeof(numbers)});
  }

  ContentHash hash;

 private:
  bool is_first_ = true;
  Problem problem_;
  Setup setup_;
};

ImportResult import_database(Store& store, const Input& input) {
  // SQLite reads only files, and the input may be gzipped.
  const TemporaryFolder folder(std::filesystem::temp_directory_path() / "tiletune-import");
  const std::filesystem::path copy = folder / "copy";
  write_gunzipped(input, copy);
  try {
    sql::Transaction transaction(store.connection());
    const MergeResult merged = merge_database(store, copy);
    Store other(copy, sql::Access::read_only);
    ImportResult result{.id = merged.import_id,
                        .format = ResultFormat::database,
                        .counts = merged.counts,
                        .retracted = merged.retracted};
    result.foreign_entries = copy_foreign_entries(other, store);
    for (const History& history : other.catalog()->histories) result.kernel_sets.insert(history.kernels);
    transaction.commit();
    return result;
  } catch (const InputError& error) {
    std::string_view cause = error.what();
    if (!cause.starts_with(copy.string())) throw;
    throw InputError(input.name + std::string(cause.substr(copy.string().size())));
  }
}

// The first pass finds every fault, and the ID, before the database is locked.
ImportResult survey(const Input& input, ResultFormat format, const ImportOptions& options) {
  ImportResult result{.format = format};
  RowHasher hasher;
  const auto note_bad_row = [&](const std::string& message) {
    if (!options.skip_bad) throw InputError(message);
    if (++result.bad_count <= static_cast<int64_t>(ImportResult::kMostListed))
      result.bad_rows.push_back(message);
  };
  read_results(input, format, options.labels,
               {.row =
                    [&](const ResultRow& row) {
                      hasher.add(row);
                      result.kernel_sets.insert(row.setup.kernels);
                    },
                .bad_row = note_bad_row,
                .empty_row = [&] { ++result.counts.timeless; },
                .foreign_entry =
                    [&](const std::string& key, const std::string& solution) {
                      hasher.hash.add(key).add(solution);
                      ++result.foreign_entries;
                    }});
  result.id = hasher.hash.hex();
  return result;
}

}  // namespace

ImportResult import_results(Store& store, const Input& input, const ImportOptions& options) {
  const auto format = recognize_results(input);
  if (!format) {
    throw InputError(
        input.name +
        ": is not a winners file, a .debug file, a MIGraphX problem cache, a snapshot or a tiletune "
        "database (a table needs a header with PerfConfig)");
  }
  if (format == ResultFormat::database) {
    if (options.labels.kernels || options.labels.build || options.labels.device_name)
      throw InputError(input.name + ": a database keeps its own kernel sets, builds and names");
    return import_database(store, input);
  }

  ImportResult result = survey(input, *format, options);
  MeasurementWriter writer(store);
  Origin origin{.kind = OriginKind::import, .source = result.id};
  read_results(
      input, *format, options.labels,
      {.row =
           [&](const ResultRow& row) {
             origin.target_name = row.target_name;
             writer.add(row.setup, origin, row.measurement);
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
  writer.describe_source(origin, input.name);
  const int64_t empty_rows = result.counts.timeless;
  result.counts = writer.commit();
  result.counts.timeless += empty_rows;
  return result;
}

}  // namespace tiletune
