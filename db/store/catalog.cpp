#include "db/store/catalog.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "db/store/build_order.hpp"
#include "db/store/rows.hpp"

namespace tiletune {
namespace {

std::vector<std::string> split_lines(std::string_view text) {
  std::vector<std::string> lines;
  while (!text.empty()) {
    const size_t end = std::min(text.find('\n'), text.size());
    lines.emplace_back(text.substr(0, end));
    text.remove_prefix(std::min(end + 1, text.size()));
  }
  return lines;
}

// If several pinned builds are in one history, the most recent pin wins.
void mark_pins(sql::Connection& db, Catalog& catalog) {
  for (auto pin = db.query("SELECT kernels, build FROM pins ORDER BY pinned_at"); pin.next();) {
    for (History& history : catalog.histories) {
      if (history.kernels != pin.view(0) || history.find(pin.view(1)) == nullptr) continue;
      for (Build& build : history.builds) build.pinned = build.name == pin.view(1);
    }
  }
}

}  // namespace

const Build* History::find(std::string_view name) const {
  const auto found = std::ranges::find(builds, name, &Build::name);
  return found == builds.end() ? nullptr : &*found;
}

std::vector<const History*> Catalog::all_histories() const {
  std::vector<const History*> all;
  for (const auto* list : {&histories, &unknown_histories}) {
    for (const History& history : *list) all.push_back(&history);
  }
  return all;
}

const History* Catalog::find(std::string_view kernels, Op op, const DeviceKey& device) const {
  const auto found = std::ranges::find_if(histories, [&](const History& history) {
    return history.op == op && history.kernels == kernels && history.device == device;
  });
  return found == histories.end() ? nullptr : &*found;
}

const Series* Catalog::find(const Setup& setup, Op op, OriginKind kind) const {
  const History* history = find(setup.kernels, op, setup.device);
  const Build* build = history != nullptr ? history->find(setup.build) : nullptr;
  if (build == nullptr) return nullptr;
  for (const Series& series : build->series) {
    if (series.kind == kind && series.setup.method == setup.method) return &series;
  }
  return nullptr;
}

std::vector<std::string> Catalog::runner_fields(const ConfigContext& context,
                                                std::string_view build_name) const {
  for (const History& history : histories) {
    if (history.kernels != context.kernels || history.op != context.op ||
        canonical_arch(history.device.arch) != canonical_arch(context.arch))
      continue;
    if (const Build* asked = history.find(build_name); asked != nullptr && !build_name.empty())
      return asked->fields;
    for (const Build& build : history.builds) {
      if (!build.fields.empty()) return build.fields;
    }
  }
  return {};
}

void rows::name_fields(sql::Connection& db, int64_t build, const std::vector<std::string>& fields) {
  db.run("UPDATE builds SET fields = ?2 WHERE id = ?1 AND ?2 NOT IN ('', fields)", build,
         fmt::to_string(fmt::join(fields, "\n")));
}

Catalog rows::read_catalog(sql::Connection& db) {
  const sql::Snapshot snapshot(db);
  Catalog catalog{.version = *db.integer("SELECT version FROM catalog_version")};
  // Imported series are sorted by method name, so that the order of importing does not matter.
  auto row = db.query(R"(
      SELECT b.kernels, b.op, d.arch, d.cus, d.chiplets, d.name, b.id, b.name, b.first_seen, b.fields,
             s.id, s.method, s.kind
      FROM builds b JOIN devices d ON d.id = b.device LEFT JOIN series s ON s.build = b.id WHERE b.state = ?
      ORDER BY 1, 2, 3, 4, 5, 6, b.place DESC, b.name, s.kind, iif(s.kind = 0, -s.first_seen, 0), s.method)",
                      BuildState::present);
  while (row.next()) {
    const Op op = stored_op(row.view(1));
    const Setup setup{.kernels = row.text(0),
                      .build = row.text(7),
                      .device = {row.text(2), static_cast<int>(row.integer(3)),
                                 static_cast<int>(row.integer(4)), row.text(5)},
                      .method = row.text(11)};
    const History* last = catalog.histories.empty() ? nullptr : &catalog.histories.back();
    if (last == nullptr || last->kernels != setup.kernels || last->op != op || last->device != setup.device) {
      catalog.histories.push_back({.kernels = setup.kernels, .op = op, .device = setup.device});
    }
    std::vector<Build>& builds = catalog.histories.back().builds;
    if (builds.empty() || builds.back().id != row.integer(6)) {
      builds.push_back({.id = row.integer(6),
                        .name = setup.build,
                        .first_seen = row.integer(8),
                        .fields = split_lines(row.view(9))});
    }
    if (!row.is_null(10)) {
      builds.back().series.push_back({row.integer(10), setup, op, static_cast<OriginKind>(row.integer(12))});
    }
  }
  mark_pins(db, catalog);
  const auto unknown =
      std::ranges::stable_partition(catalog.histories, [](const History& each) { return is_known(each.op); });
  catalog.unknown_histories.assign(unknown.begin(), unknown.end());
  catalog.histories.erase(unknown.begin(), unknown.end());
  return catalog;
}

}  // namespace tiletune
