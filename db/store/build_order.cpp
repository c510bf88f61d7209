#include "db/store/build_order.hpp"

#include <algorithm>
#include <map>
#include <set>
#include <tuple>

#include "base/text.hpp"

namespace tiletune::rows {
namespace {

using BuildIds = std::set<int64_t>;

// "2.3+nvrtc-13.0" has the pattern "#+nvrtc-#", and the versions {2, 3} and {13, 0}.
struct VersionedName {
  explicit VersionedName(std::string_view name) {
    while (!name.empty()) {
      const size_t length =
          is_digit(name[0]) ? std::min(name.find_first_not_of("0123456789."), name.size()) : 0;
      pattern += length > 0 ? '#' : name[0];
      if (length > 0) {
        std::vector<int64_t>& version = versions.emplace_back();
        for (const std::string_view part : split(name.substr(0, length), '.'))
          version.push_back(to_integer(part).value_or(0));
      }
      name.remove_prefix(std::max<size_t>(length, 1));
    }
  }

  bool precedes(const VersionedName& other) const {
    return pattern == other.pattern && versions < other.versions;
  }

  std::string pattern;
  std::vector<std::vector<int64_t>> versions;
};

struct BuildNode {
  std::string name;
  VersionedName versioned;
  int64_t first_seen = 0;
  bool is_misdated = false;
  BuildState state = BuildState::present;
  int64_t place = 0;
  BuildIds earlier;
  BuildIds later;
};

using BuildGraph = std::map<int64_t, BuildNode>;

// The named builds of the same kernel set, operation and device as `member`.
BuildGraph read_build_graph(sql::Connection& db, int64_t member) {
  BuildGraph graph;
  auto row = db.query(R"(
      SELECT b.id, b.name, b.first_seen, b.is_misdated, b.state, b.place
      FROM builds one JOIN builds b USING (kernels, op, device) WHERE one.id = ? AND b.name != '')",
                      member);
  while (row.next()) {
    graph.emplace(row.integer(0),
                  BuildNode{row.text(1), VersionedName(row.view(1)), row.integer(2), row.integer(3) != 0,
                            static_cast<BuildState>(row.integer(4)), row.integer(5)});
  }
  for (auto& [id, node] : graph) {
    for (auto link = db.query("SELECT earlier FROM build_successions WHERE later = ?", id); link.next();) {
      const auto earlier = graph.find(link.integer(0));
      if (earlier == graph.end()) continue;
      node.earlier.insert(earlier->first);
      earlier->second.later.insert(id);
    }
  }
  return graph;
}

// `start`, and all that its links lead to.
BuildIds reached_from(const BuildGraph& graph, int64_t start, BuildIds BuildNode::* links) {
  BuildIds reached{start};
  for (std::vector<int64_t> pending{start}; !pending.empty();) {
    const BuildNode& node = graph.at(pending.back());
    pending.pop_back();
    for (const int64_t next : node.*links) {
      if (reached.insert(next).second) pending.push_back(next);
    }
  }
  return reached;
}

// The builds that follow no other. If there are none, databases saw some builds in opposite orders, and the
// result is a group of those that follows no build outside it.
BuildIds maybe_oldest(const BuildGraph& graph) {
  BuildIds first;
  for (const auto& [id, node] : graph) {
    if (node.earlier.empty()) first.insert(id);
  }
  if (!first.empty()) return first;
  const auto name_of = [&](int64_t id) -> const std::string& { return graph.at(id).name; };
  for (const auto& [id, node] : graph) first.insert(id);
  for (BuildIds outside = first; !outside.empty();) {
    const int64_t start = std::ranges::min(outside, {}, name_of);
    outside = first = reached_from(graph, start, &BuildNode::earlier);
    for (const int64_t id : reached_from(graph, start, &BuildNode::later)) outside.erase(id);
  }
  return first;
}

// Among builds that no database put in order, version numbers decide, and only then dates.
int64_t oldest_build(const BuildGraph& graph) {
  const BuildIds builds = maybe_oldest(graph);
  return std::ranges::min(builds, {}, [&](int64_t id) {
    const BuildNode& node = graph.at(id);
    const bool has_lower = std::ranges::any_of(
        builds, [&](int64_t other) { return graph.at(other).versioned.precedes(node.versioned); });
    return std::tuple(has_lower, !node.is_misdated, node.first_seen, std::string_view(node.name));
  });
}

// The places depend on the names, dates and successions alone, so the order of merges does not matter.
void place_builds(sql::Connection& db, int64_t member) {
  BuildGraph graph = read_build_graph(db, member);
  for (int64_t place = 1; !graph.empty(); ++place) {
    const int64_t id = oldest_build(graph);
    db.run("UPDATE builds SET place = ?2 WHERE id = ?1 AND place != ?2", id, place);
    const auto placed = graph.extract(id);
    for (const int64_t later : placed.mapped().later) graph.at(later).earlier.erase(id);
    for (const int64_t earlier : placed.mapped().earlier) graph.at(earlier).later.erase(id);
  }
}

void add_succession(sql::Connection& db, int64_t earlier, int64_t later) {
  if (earlier != later) db.run("INSERT OR IGNORE INTO build_successions VALUES (?, ?)", later, earlier);
}

// A forgotten build may have been mislabelled, so it loses its old place. The others keep their order.
void unlink_build(sql::Connection& db, int64_t build) {
  db.run(R"(INSERT OR IGNORE INTO build_successions SELECT after.later, before.earlier
            FROM build_successions after, build_successions before
            WHERE after.earlier = ?1 AND before.later = ?1 AND after.later != before.earlier)",
         build);
  db.run("DELETE FROM build_successions WHERE ?1 IN (earlier, later)", build);
}

void make_newest(sql::Connection& db, int64_t build) {
  unlink_build(db, build);
  db.run("UPDATE builds SET first_seen = ?, is_misdated = 0 WHERE id = ?", now_microseconds(), build);
  const BuildGraph graph = read_build_graph(db, build);
  if (!graph.contains(build)) return;
  std::multimap<int64_t, int64_t, std::greater<>> newest_first;
  for (const auto& [id, node] : graph) {
    if (id != build && node.state != BuildState::forgotten) newest_first.emplace(node.place, id);
  }
  BuildIds followed;
  for (const auto& [place, id] : newest_first) {
    if (followed.contains(id)) continue;
    add_succession(db, id, build);
    followed.merge(reached_from(graph, id, &BuildNode::earlier));
  }
  place_builds(db, build);
}

struct StoredBuild {
  int64_t id = 0;
  BuildState state = BuildState::present;
};

StoredBuild find_or_add_build(sql::Connection& db, const Setup& setup, std::string_view op,
                              BuildState if_new) {
  const DeviceKey& key = setup.device;
  db.run("INSERT OR IGNORE INTO devices (arch, cus, chiplets, name) VALUES (?, ?, ?, ?)", key.arch, key.cus,
         key.chiplets, key.name);
  const int64_t device =
      *db.integer("SELECT id FROM devices WHERE (arch, cus, chiplets, name) = (?, ?, ?, ?)", key.arch,
                  key.cus, key.chiplets, key.name);
  // Without a date yet, so that any is earlier.
  db.run(
      "INSERT OR IGNORE INTO builds (kernels, op, device, name, first_seen, state) VALUES (?, ?, ?, ?, ?, ?)",
      setup.kernels, op, device, setup.build, INT64_MAX, if_new);
  auto row = db.query("SELECT id, state FROM builds WHERE (kernels, op, device, name) = (?, ?, ?, ?)",
                      setup.kernels, op, device, setup.build);
  row.next();
  return {row.integer(0), static_cast<BuildState>(row.integer(1))};
}

int64_t make_present(sql::Connection& db, const StoredBuild& build) {
  if (build.state != BuildState::present)
    db.run("UPDATE builds SET state = ? WHERE id = ?", BuildState::present, build.id);
  return build.id;
}

}  // namespace

int64_t intern_build(sql::Connection& db, const Setup& setup, Op op) {
  const StoredBuild build = find_or_add_build(db, setup, stored_name(op), BuildState::forgotten);
  if (build.state == BuildState::forgotten) make_newest(db, build.id);
  return make_present(db, build);
}

int64_t restore_build(sql::Connection& db, const Setup& setup, Op op) {
  return make_present(db, find_or_add_build(db, setup, stored_name(op), BuildState::pruned));
}

void merge_build_order(sql::Connection& into, sql::Connection& from) {
  constexpr int64_t kUsualSkewMicroseconds = 60'000'000;
  const int64_t future = now_microseconds() + kUsualSkewMicroseconds;
  std::map<int64_t, int64_t> own_ids;
  std::map<std::tuple<std::string, std::string, DeviceKey>, int64_t> members;
  auto row = from.query(R"(
      SELECT b.id, kernels, op, b.name, arch, cus, chiplets, d.name, first_seen, is_misdated, state
      FROM builds b JOIN devices d ON d.id = b.device)");
  while (row.next()) {
    const Setup setup{.kernels = row.text(1),
                      .build = row.text(3),
                      .device = {row.text(4), static_cast<int>(row.integer(5)),
                                 static_cast<int>(row.integer(6)), row.text(7)}};
    const BuildState state = std::max(BuildState::pruned, static_cast<BuildState>(row.integer(10)));
    const int64_t id = find_or_add_build(into, setup, row.view(2), state).id;
    into.run("UPDATE builds SET first_seen = ?2, is_misdated = ?3 WHERE id = ?1 AND first_seen > ?2", id,
             row.integer(8), row.integer(9) != 0 || row.integer(8) > future);
    own_ids[row.integer(0)] = members[{setup.kernels, row.text(2), setup.device}] = id;
  }
  for (auto link = from.query("SELECT earlier, later FROM build_successions"); link.next();)
    add_succession(into, own_ids[link.integer(0)], own_ids[link.integer(1)]);
  for (const auto& [history, member] : members) place_builds(into, member);
}

}  // namespace tiletune::rows
