#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "db/formats/export.hpp"
#include "db/formats/import.hpp"
#include "db/formats/problem_list.hpp"

namespace tiletune {

// How sure a format's `recognize` is. The surer ones are asked first.
enum class Evidence {
  signature,  // How the file starts.
  search,     // Something further in, which another format's data could resemble.
  none,       // It takes any file.
};

// One kind of file. What it cannot do is left null. Faults in a file throw InputError.
struct FileFormat {
  std::string_view name;         // As in `export --format`, and in an import's reply.
  std::string_view description;  // For messages: "a snapshot".

  bool (*recognize)(const Input&) = nullptr;
  Evidence evidence = Evidence::signature;
  std::string_view hint;  // Added to the message for a file that no format recognizes.

  // A format has at most one of these three. Results can be imported, and also serve as a list of problems.
  void (*read_results)(const Input&, const ResultLabels&, const ResultVisitor&) = nullptr;
  // An import of more than rows can say. It stores all or nothing.
  ImportResult (*merge)(Store&, const Input&, const ImportOptions&) = nullptr;
  std::vector<Problem> (*read_problems)(const Input&, const ProblemFileOptions&) = nullptr;

  // Call it through export_results.
  Omissions (*write)(Store&, const ExportOptions&, const TextSink&) = nullptr;
  // It is exported without a `write`, as it needs the selector and training, which are built on this folder.
  bool is_written_by_route = false;
  std::string_view content_type = "text/plain; charset=utf-8";
  // Without `--kernels`, the first of these that has measurements is exported.
  std::vector<std::string_view> usual_kernels{kBuiltinKernels};
  bool takes_max_version = true;
  bool holds_foreign_entries = false;  // If so, there may be something to write without any measurement.

  bool is_imported() const { return read_results != nullptr || merge != nullptr; }
  bool is_exported() const { return write != nullptr || is_written_by_route; }
};

// Every format, in the order in which messages name them.
std::span<const FileFormat> file_formats();

// The format of a file, among those that `is_wanted`. It is null if none recognizes the file.
const FileFormat* recognize_format(const Input& input, std::span<const FileFormat> formats,
                                   bool (*is_wanted)(const FileFormat&));

// Throws InputError, naming the formats that there are.
const FileFormat& exported_format(std::string_view name);

// "tsv, debug or snapshot".
std::string exported_format_names();

}  // namespace tiletune
