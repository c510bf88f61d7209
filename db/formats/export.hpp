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

// Which measurements to read. An empty or zero part of the device fits any.
struct SeriesFilter {
  std::string kernels{kBuiltinKernels};
  DeviceKey device;
  std::optional<Op> op;
  std::string build;  // Empty means the pinned one, or else the newest.
};

// For each device and operation, in a fixed order: its series, the one that answers first.
std::vector<std::vector<Series>> find_series(Store& store, const SeriesFilter& filter);

struct ExportOptions {
  SeriesFilter filter;
  std::optional<int> max_version;
  std::string target_name;           // For MIGraphX's keys, where the measurements have only an arch.
  bool with_earlier_builds = false;  // A snapshot also holds the problems that only these have winners for.
};

// What a highest perfconfig version cost.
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
