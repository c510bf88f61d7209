#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "db/formats/export.hpp"
#include "db/formats/import.hpp"
#include "db/formats/problem_list.hpp"

namespace tiletune {

// How reliable a format's `recognize` is. The more reliable formats are tried first.
enum class Evidence {
  signature,  // It checks the start of the file.
  search,     // It searches the contents, which another format's data could match by chance.
  none,       // It accepts any file.
};

// One file format. Functions that it does not support are null. A malformed file throws InputError.
struct FileFormat {
  std::string_view name;         // As in `export --format`, and in an import's reply.
  std::string_view description;  // For messages: "a snapshot".

  bool (*recognize)(const Input&) = nullptr;
  Evidence evidence = Evidence::signature;
  std::string_view hint;  // Added to the message for a file that no format recognizes.

  // A format has at most one of these three. Results can be imported, and also serve as a list of problems.
  void (*read_results)(const Input&, const ResultLabels&, const ResultVisitor&) = nullptr;
  // For files that hold more than result rows, such as a database. The import is atomic.
  ImportResult (*merge)(Store&, const Input&, const ImportOptions&) = nullptr;
  void (*read_problems)(const Input&, const ProblemFileOptions&, Workload&) = nullptr;

  // Call it through export_results.
  Omissions (*write)(Store&, const ExportOptions&, const TextSink&) = nullptr;
  // Exported by the HTTP route rather than by `write`, because it needs db/select and db/train, which depend
  // on this folder.
  bool is_written_by_route = false;
  std::string_view content_type = "text/plain; charset=utf-8";
  // Without `--kernels`, the first of these that has measurements is exported.
  std::vector<std::string_view> usual_kernels{kBuiltinKernels};
  bool takes_max_version = true;
  // Whether it can describe this kernel set's variants (see `plain_form_of`). If not, they are left out.
  bool (*holds_variants)(std::string_view kernels) = [](std::string_view) { return false; };
  // The same for named problems. An export of nothing else is then refused.
  bool (*holds_named_problems)(std::string_view kernels) = [](std::string_view) { return false; };
  // Also holds other libraries' entries, so an export may have content without any measurement.
  bool holds_foreign_entries = false;

  bool is_imported() const { return read_results != nullptr || merge != nullptr; }
  bool is_exported() const { return write != nullptr || is_written_by_route; }
};

// Every format, in the order in which messages name them.
std::span<const FileFormat> file_formats();

// The file's format, among those that pass `is_wanted`. Null if none recognizes it.
const FileFormat* recognize_format(const Input& input, std::span<const FileFormat> formats,
                                   bool (*is_wanted)(const FileFormat&));

// Finds an exportable format by name. Throws InputError, listing the valid names.
const FileFormat& exported_format(std::string_view name);

// "tsv, debug or snapshot".
std::string exported_format_names();

}  // namespace tiletune
