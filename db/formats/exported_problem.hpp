#pragma once

#include <functional>
#include <string>
#include <vector>

#include "db/formats/export.hpp"

namespace tiletune {

struct ExportedConfig {
  std::string spelling;  // As imported, and within the highest version.
  ConfigResult result;
  std::vector<Measurement> repeats;
};

struct ExportedProblem {
  const Series& series;
  Problem problem;
  bool has_winner = false;  // If so, it is the first config.
  std::vector<ExportedConfig> configs;
  // Each target name and problem spelling that its measurements came with. The spelling may be empty.
  std::set<std::pair<std::string, std::string>> names;

  std::string fullest_target_name() const;
};

// Visits each problem of one device and operation with the first of the series that has a winner for it, and
// also with the very first if that has only other results. A config that failed in a series which goes before
// is no winner. The last series is visited first, so an import meets the builds in the order of their age.
void for_each_exported_problem(Store& store, const std::vector<Series>& series, const ExportOptions& options,
                               Omissions& omissions,
                               const std::function<void(const ExportedProblem&)>& visit);

// The same for every device and operation that the options choose.
Omissions for_each_exported_problem(Store& store, const ExportOptions& options,
                                    const std::function<void(const ExportedProblem&)>& visit);

}  // namespace tiletune
