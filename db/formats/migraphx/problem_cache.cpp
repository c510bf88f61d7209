// MIGraphX's problem cache as JSON: `[entry, ...]`, or `[[device, [entry, ...]], ...]`.

#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "base/text.hpp"
#include "db/formats/file_format.hpp"
#include "db/formats/io/json_text.hpp"
#include "db/formats/io/line_reader.hpp"
#include "db/formats/migraphx/cache_entries.hpp"
#include "db/formats/migraphx/exported_cache.hpp"
#include "schemas/perfconfig.hpp"

namespace tiletune {
namespace {

using nlohmann::json;

bool is_migraphx_cache(const Input& input) {
  const LineReader lines(input);
  const std::string_view head = json_head(lines.head());
  if (!head.starts_with('[')) return false;
  const std::string_view inside = trimmed(head.substr(1));
  return inside.empty() || inside.starts_with('[') || inside.starts_with(']');
}

bool is_device_group(const json& element) {
  return element.is_array() && element.size() == 2 && element[0].is_object() &&
         !element[0].contains("problem") && element[1].is_array();
}

void read_migraphx_cache(const Input& input, const ResultLabels& labels, const ResultVisitor& visitor) {
  const JsonText cache(LineReader(input).whole(), input.name);
  if (!cache.value.is_array()) throw InputError(input.name + ": a MIGraphX cache must be an array");
  CacheEntries entries(labels, visitor);
  int64_t count = 0;
  const auto add = [&](const json& device, const json& entry, int64_t line) {
    ++count;
    try {
      entries.add(device, entry);
    } catch (const InputError& error) {
      visitor.bad_row(fmt::format("{}:{}: entry {}: {}", input.name, line, count, error.what()));
    }
  };
  for (size_t index = 0; index < cache.value.size(); ++index) {
    const json& element = cache.value[index];
    const ElementLines& lines = cache.lines.at(index);
    if (!is_device_group(element)) {
      add(json(), element, lines.line);
      continue;
    }
    for (size_t inner = 0; inner < element[1].size(); ++inner)
      add(element[0], element[1][inner], lines.inner.at(inner));
  }
  entries.pass_on();
}

Omissions write_migraphx_cache(Store& store, const ExportOptions& options, const TextSink& sink) {
  ExportedCache exported(store, options);
  json cache = json::array();
  for (auto& [device, entries] : exported.entries) {
    if (exported.is_by_device) {
      cache.push_back(json::array({json::parse(device), std::move(entries)}));
    } else {
      cache = std::move(entries);
    }
  }
  sink(cache.dump(4, ' ', false, json::error_handler_t::replace) + '\n');
  return exported.omissions;
}

}  // namespace

FileFormat migraphx_format() {
  return {.name = "migraphx",
          .description = "a MIGraphX problem cache",
          .recognize = is_migraphx_cache,
          .read_results = read_migraphx_cache,
          .write = write_migraphx_cache,
          .content_type = "application/json",
          .usual_kernels = {kRocmlirKernels, kRocmlirTritonKernels, kBuiltinKernels},
          .holds_foreign_entries = true};
}

}  // namespace tiletune
