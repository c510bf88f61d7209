#include "db/formats/export.hpp"

#include <algorithm>
#include <tuple>

#include "db/formats/file_format.hpp"
#include "db/store/source_list.hpp"
#include "schemas/operation.hpp"

namespace tiletune {
namespace {

bool fits(const History& history, const SeriesFilter& filter) {
  DeviceKey wanted = filter.device;
  if (wanted.arch.empty()) wanted.arch = history.device.arch;
  if (filter.without_named_problems && is_named(history.op)) return false;
  return history.kernels == filter.kernels && history.op == filter.op.value_or(history.op) &&
         tiletune::fits(wanted, history.device);
}

std::vector<Series> series_of(const History& history, const std::string& build_name) {
  std::vector<Series> series;
  for (const Source& source : sources_of(history, build_name)) {
    if (build_name.empty() || source.series->setup.build == build_name) series.push_back(*source.series);
  }
  return series;
}

}  // namespace

std::vector<std::vector<Series>> find_series(Store& store, const SeriesFilter& filter) {
  std::vector<std::vector<Series>> found;
  const auto catalog = store.catalog();
  for (const History& history : catalog->histories) {
    if (!fits(history, filter)) continue;
    if (auto series = series_of(history, filter.build); !series.empty()) found.push_back(std::move(series));
  }
  // Two products of one arch may share a file's keys, so the one that was asked for keeps the others out.
  const auto asked = product_named(filter.device.product);
  const auto measured = [](const std::vector<Series>& series) { return product_of(series[0].setup.device); };
  if (asked && std::ranges::count(found, asked, measured) > 0)
    std::erase_if(found, [&](const auto& series) { return measured(series).value_or(*asked) != asked; });
  std::ranges::sort(found, {}, [](const std::vector<Series>& series) {
    return std::tie(series[0].op, series[0].setup.device);
  });
  return found;
}

int64_t count_variants(Store& store, const std::vector<Series>& series) {
  std::set<std::string> variants;
  for (const Series& each : series) {
    for (Winner& winner : store.winners(each)) {
      if (plain_form_of(winner.parsed_problem)) variants.insert(std::move(winner.problem));
    }
  }
  return std::ssize(variants);
}

Omissions export_results(Store& store, const FileFormat& format, const ExportOptions& options,
                         const TextSink& sink) {
  const sql::Snapshot one_state(store.connection());
  ExportOptions own = options;
  own.without_variants = !format.holds_variants(options.filter.kernels);
  own.filter.without_named_problems = !format.holds_named_problems(options.filter.kernels);
  return format.write(store, own, sink);
}

}  // namespace tiletune
