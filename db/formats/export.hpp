#pragma once

#include <functional>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "db/formats/result_reader.hpp"
#include "db/store/store.hpp"

namespace tiletune {

// Which measurements to read. An empty or zero field of `device` matches any value.
struct SeriesFilter {
  std::string kernels{kBuiltinKernels};
  DeviceKey device;
  std::optional<Op> op;
  std::string build;  // Empty means the pinned one, or else the newest.
  bool without_named_problems = false;
};

// The matching series, grouped by operation and device in a fixed order. Within a group, they are in the
// order in which queries consult them.
std::vector<std::vector<Series>> find_series(Store& store, const SeriesFilter& filter);

// How many problems with a winner in one such group are variants. See `plain_form_of`.
int64_t count_variants(Store& store, const std::vector<Series>& series);

enum class CacheForm { flat, by_device };

struct ExportOptions {
  SeriesFilter filter;
  std::optional<int> max_version;
  // The full target name for MIGraphX's keys, if the measurements have only an arch.
  std::string target_name;
  // For snapshots: also write the problems that only earlier builds have winners for.
  bool with_earlier_builds = false;
  // For MIGraphX's cache. Without it, an export is by device if any of its entries or devices came so.
  std::optional<CacheForm> cache_form;
  bool without_variants = false;  // export_results sets it from the format.
};

// What an export left out because of `max_version`.
struct Omissions {
  std::set<std::string> perfconfigs;
  int64_t problems_with_other_winner = 0;
  int64_t problems_left_out = 0;
};

using TextSink = std::function<void(std::string_view)>;

struct FileFormat;

// The format must have a `write`. The text depends only on what is stored, not on the order of storing.
Omissions export_results(Store& store, const FileFormat& format, const ExportOptions& options,
                         const TextSink& sink);

}  // namespace tiletune
