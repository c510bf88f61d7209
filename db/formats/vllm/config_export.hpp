#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "db/formats/vllm/ladder.hpp"

namespace tiletune {

struct ConfigExportOptions {
  std::string_view consumer;  // kVllm or kSglang.
  SeriesFilter filter;
  std::optional<std::string> device_name;  // For the files' names, in place of the stored one.
  NamedFlags layer_sizes;                  // Layers that have another value for one of these are left out.
};

struct ExportedConfigFile {
  std::string name;
  std::string text;
  std::vector<Rung> rungs;
};

struct ConfigExport {
  std::vector<ExportedConfigFile> files;  // Sorted by name.
  std::vector<std::string> refusals;      // Each names a file or layer that is left out, and says why.
  std::vector<std::string> warnings;
};

// vLLM's or SGLang's config files for all results of the operations that they have files for.
ConfigExport export_config_files(Store& store, const Selector& selector, const ConfigExportOptions& options);

}  // namespace tiletune
