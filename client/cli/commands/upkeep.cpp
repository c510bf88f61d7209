// The commands `builds`, `forget`, `prune` and `backup`, and the comparison behind `report --compare`.

#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "base/error.hpp"
#include "client/cli/compare.hpp"
#include "client/cli/table.hpp"
#include "db/store/sqlite.hpp"

namespace tiletune {
namespace {

using nlohmann::json;
using Table = std::vector<std::vector<std::string>>;

std::string text_of(const json& object, const char* field) {
  const json& value = object.at(field);
  if (value.is_null()) return "-";
  return value.is_string() ? value.get<std::string>() : value.dump();
}

std::string device_of(const json& object) {
  const json& device = object.at("device");
  return fmt::format("{}/{} {}", text_of(device, "arch"), text_of(device, "cus"), text_of(device, "name"));
}

std::string time_of(const json& winner) {
  return winner.is_object() && winner.at("nanoseconds").is_number()
             ? format_duration(winner.value("nanoseconds", 0.0))
             : "-";
}

int run_builds(Invocation& invocation) {
  if (invocation.has("--pin") && invocation.has("--unpin"))
    throw InputError("give --pin or --unpin, not both");
  Request request{.path = "/v1/builds"};
  if (const auto kernels = invocation.value("--kernels")) request.params["kernels"] = *kernels;
  if (const auto build = invocation.value("--pin")) request.params["build"] = *build;
  if (invocation.has("--pin") || invocation.has("--unpin")) {
    request.method = invocation.has("--pin") ? "POST" : "DELETE";
    request.path = "/v1/pin";
  }
  const Response response = invocation.call(request);
  if (invocation.print_if_json(response)) return 0;
  const json reply = json::parse(response.body);
  Table rows{{"build", "state", "kernels", "op", "device", "first seen", "measurements"}};
  for (const json& build : reply.at("builds")) {
    const char* state = build.value("current", false) ? "current" : "";
    rows.push_back({text_of(build, "build"), build.value("pinned", false) ? "pinned" : state,
                    text_of(build, "kernels"), text_of(build, "op"), device_of(build),
                    text_of(build, "first_seen"), text_of(build, "measurements")});
  }
  fmt::print("{}", format_table(rows));
  return 0;
}

int run_forget(Invocation& invocation) {
  const bool lists = invocation.has("--list");
  const int targets = int{lists} + int{invocation.has("--sweep")} + int{invocation.has("--import")} +
                      int{invocation.has("--host")};
  if (targets != 1) throw InputError("give one of --sweep ID, --import ID, --host NAME and --list");
  const Response response =
      invocation.call(lists ? Request{.path = "/v1/sources"}
                            : Request{.method = "POST", .path = "/v1/forget", .params = invocation.params()});
  if (invocation.print_if_json(response)) return 0;
  const json reply = json::parse(response.body);
  Table rows{{"kind", "ID", "host", "first seen", "came with import", "description"}};
  for (const json& source : reply.at("sources")) {
    rows.push_back({text_of(source, "kind"), text_of(source, "id"), text_of(source, "host"),
                    text_of(source, "first_seen"), text_of(source, "merged_by"),
                    text_of(source, "description")});
  }
  fmt::print("{}", format_table(rows));
  if (!lists)
    fmt::print("{} {} measurements\n", invocation.has("--dry-run") ? "would forget" : "forgot",
               text_of(reply, "measurements"));
  return 0;
}

int run_prune(Invocation& invocation) {
  const Response response =
      invocation.call({.method = "POST", .path = "/v1/prune", .params = invocation.params()});
  if (invocation.print_if_json(response)) return 0;
  const json reply = json::parse(response.body);
  const bool dry_run = invocation.has("--dry-run");
  Table rows{{"build", "kernels", "op", "device", dry_run ? "would drop" : "dropped", "kept"}};
  for (const json& build : reply.at("builds")) {
    rows.push_back({text_of(build, "build"), text_of(build, "kernels"), text_of(build, "op"),
                    device_of(build), text_of(build, "dropped"), text_of(build, "kept")});
  }
  fmt::print("{}", rows.size() > 1 ? format_table(rows) : "no build is old enough to drop\n");
  if (!dry_run)
    fmt::print("freed {:.1f} MiB\n",
               (reply.value("bytes_freed", 0.0) + reply.value("cache_bytes_freed", 0.0)) / (1 << 20));
  return 0;
}

int run_backup(Invocation& invocation) {
  const std::filesystem::path destination = *invocation.value("FILE");
  if (std::filesystem::exists(destination))
    throw InputError(fmt::format("{} exists; name a new file", destination.string()));
  // TILETUNE_SERVER does not count: scripts on a daemon's machine set it, and back up the file.
  if (invocation.has("--server")) {
    invocation.download({.path = "/v1/backup"}, destination);
    return 0;
  }
  if (!std::filesystem::exists(invocation.database()))
    throw InputError(fmt::format("there is no database {}; for a daemon's, give --server",
                                 invocation.database().string()));
  sql::Connection(invocation.database(), sql::Access::read_write).copy_to(destination);
  return 0;
}

constexpr Option kDryRun{"--dry-run", "", "show what would go, and change nothing"};
constexpr Option kOnlyKernels{"--kernels", "SET", "only this kernel set (default: all)"};

const AddCommand kBuilds({
    .name = "builds",
    .summary = "List the builds that were measured, and pin one or roll back to it",
    .examples = {"tiletune builds", "tiletune builds --pin 3f2a", "tiletune builds --unpin"},
    .groups = kServiceOptions | kJsonOption,
    .options = {{"--pin", "BUILD", "make this build answer every query that names none"},
                {"--unpin", "", "let the newest build answer again"},
                kOnlyKernels},
    .run = run_builds,
});

const AddCommand kForget({
    .name = "forget",
    .summary = "Retract bad measurements, so that not even a merge brings them back",
    .examples = {"tiletune forget --list", "tiletune forget --host node17 --dry-run"},
    .groups = kServiceOptions | kJsonOption,
    .options = {{"--sweep", "ID", "a sweep's measurements"},
                {"--import", "ID", "an import's measurements"},
                {"--host", "NAME", "all that were measured on this host so far"},
                {"--list", "", "list the stored sweeps and imports"},
                kDryRun},
    .run = run_forget,
});

const AddCommand kPrune({
    .name = "prune",
    .summary = "Drop old builds' measurements, and return the disk space",
    .examples = {"tiletune prune --dry-run", "tiletune prune --keep 4 --cache-size 200"},
    .groups = kServiceOptions | kJsonOption,
    .options = {{"--keep", "N", "the newest builds to keep whole, on each device (default 2)"},
                {"--cache-size", "MIB", "also cut the compile cache down to this size"},
                kOnlyKernels,
                kDryRun},
    .run = run_prune,
});

const AddCommand kBackup({
    .name = "backup",
    .summary = "Copy the database to a new file, even while it is in use",
    .examples = {"tiletune backup --db /var/lib/tiletune/tiletune.db monday.db",
                 "tiletune backup --server http://tune:7433 monday.db"},
    .groups = kServiceOptions,
    .options = {{"FILE", "FILE", "the copy", true},
                {"--server", "URL", "copy this daemon's database, in place of --db"}},
    .run = run_backup,
});

std::string describe_change(const json& change) {
  if (change.at("ratio").is_null())
    return fmt::format("{}: {}", text_of(change.at("old"), "perfconfig"), text_of(change, "reason"));
  if (change.at("old").at("perfconfig") == change.at("new").at("perfconfig")) return "";
  const json& again = change.at("old_winner_nanoseconds");
  return fmt::format("{} now wins{}", text_of(change.at("new"), "perfconfig"),
                     again.is_number()
                         ? fmt::format("; the old winner takes {}", format_duration(again.get<double>()))
                         : "");
}

}  // namespace

int run_compare(Invocation& invocation, const std::string& old_build, const std::string& new_build) {
  Request request{.path = "/v1/compare", .params = invocation.params()};
  request.params["old"] = old_build;
  request.params["new"] = new_build;
  const Response response = invocation.call(request);
  const json reply = json::parse(response.body);
  if (!invocation.print_if_json(response)) {
    Table rows{{"change", "by", "old", "new", "device", "problem", ""}};
    for (const json& change : reply.at("changes")) {
      rows.push_back({text_of(change, "change"),
                      change.at("ratio").is_null()
                          ? ""
                          : fmt::format("{:+.0f}%", 100 * (change.value("ratio", 1.0) - 1)),
                      time_of(change.at("old")), time_of(change.at("new")), device_of(change),
                      text_of(change, "problem"), describe_change(change)});
    }
    if (rows.size() > 1) fmt::print("{}", format_table(rows));
    fmt::print("{} problems compared, {} changed, {} regressed past {}%, {} not retuned\n",
               text_of(reply, "compared"), rows.size() - 1, text_of(reply, "regressions"),
               reply.value("threshold", 0.0), text_of(reply, "not_retuned"));
  }
  if (reply.at("compared") == 0)
    throw std::runtime_error("no problem was timed on both builds; run `tiletune sweep --stale`");
  return reply.at("regressions") == 0 ? 0 : 1;
}

}  // namespace tiletune
