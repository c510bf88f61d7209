#include "server/routes/series_filter.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <set>

#include "base/text.hpp"
#include "server/routes/asked_op.hpp"

namespace tiletune {

SeriesFilter read_series_filter(Store* store, const Params& params,
                                const std::vector<std::string_view>& usual_kernels) {
  constexpr int kMostUnits = 1'000'000;
  SeriesFilter filter{
      .device = asked_device(params.text("arch").value_or(""),
                             static_cast<int>(params.integer("cus", 0, kMostUnits).value_or(0)),
                             static_cast<int>(params.integer("chiplets", 0, kMostUnits).value_or(0)),
                             params.text("name").value_or("")),
      .op = read_stored_op(params, store),
      .build = params.text("build").value_or("")};
  if (store == nullptr) throw ServiceError(404, "there are no measurements yet; sweep or import some");
  std::set<std::string> fitting;
  std::set<std::string> present;
  const auto catalog = store->catalog();
  for (const History& history : catalog->histories) {
    filter.kernels = history.kernels;
    if (!find_series(*store, filter).empty()) fitting.insert(history.kernels);
    present.insert(fmt::format("{} on {}", excerpt(history.kernels), excerpt(history.device.arch)));
  }
  const auto wanted =
      params.contains("kernels") ? std::vector<std::string_view>{params.required("kernels")} : usual_kernels;
  for (const std::string_view kernels : wanted) {
    filter.kernels = kernels == kOnlyKernels && fitting.size() == 1 ? *fitting.begin() : kernels;
    if (fitting.contains(filter.kernels)) return filter;
  }
  if (present.empty()) throw ServiceError(404, "there are no measurements yet; sweep or import some");
  throw ServiceError(404, fmt::format("no measurements of kernel set {} fit; the database has {}",
                                      excerpt(wanted.front()), fmt::join(present, ", ")));
}

}  // namespace tiletune
