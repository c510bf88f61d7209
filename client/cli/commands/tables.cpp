// The command `tables`: generates or checks the embedded tables, or a user's QuickTuningPerfconfigs.inc.

#include "db/train/tables.hpp"
#include "base/files.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "client/cli/command.hpp"
#include "client/cli/list_changes.hpp"
#include "client/cli/table.hpp"
#include "db/formats/snapshot/snapshot.hpp"
#include "db/train/inc_lists.hpp"
#include "db/train/table_folder.hpp"

namespace tiletune {
namespace {

double tolerance_of(const Invocation& invocation) {
  return invocation.params().real("threshold", 0, 1000).value_or(5) / 100;
}

bool names_database(const Invocation& invocation) {
  return invocation.has("--db") || invocation.has("--server");
}

Params export_params(const Invocation& invocation, std::initializer_list<std::string_view> names) {
  Params params = invocation.params();
  std::erase_if(params,
                [&](const auto& entry) { return std::ranges::find(names, entry.first) == names.end(); });
  return params;
}

std::vector<Dataset> stored_datasets(Invocation& invocation,
                                     std::optional<std::string_view> inc_kernels = std::nullopt) {
  Params params = export_params(invocation, {"kernels", "arch", "build"});
  params["format"] = "snapshot";
  if (inc_kernels) {
    params["kernels"] = *inc_kernels;
    params["with_earlier_builds"] = "true";
  }
  return read_snapshot(
      memory_input("the database", invocation.call({.path = "/v1/export", .params = params}).body));
}

// Returns whether the changes may be written.
bool show_changes(const Invocation& invocation, const std::vector<ListChange>& changes) {
  fmt::print("{}", format_changes(changes));
  std::fflush(stdout);
  const auto is_safe = [](const ListChange& change) {
    return change.slowdowns.empty() && !change.is_unjudged;
  };
  if (std::ranges::all_of(changes, is_safe) || invocation.has("--allow-slower")) return true;
  fmt::print(stderr,
             "tiletune: nothing was written, as problems may get more than {:g}% slower; --allow-slower "
             "accepts that\n",
             100 * tolerance_of(invocation));
  return false;
}

int show_faults(const std::vector<std::string>& faults) {
  for (const std::string& fault : faults) fmt::print(stderr, "tiletune: {}\n", printable(fault));
  return faults.empty() ? 0 : 1;
}

int run_on_folder(Invocation& invocation, const std::filesystem::path& folder) {
  std::optional<std::vector<Dataset>> fresh;
  if (const auto path = invocation.value("--snapshot")) {
    fresh = read_snapshot(file_input(*path));
  } else if (names_database(invocation) ||
             (!invocation.has("--check") && read_snapshots(folder).empty() && read_tables(folder).empty())) {
    fresh = stored_datasets(invocation);
  }
  if (invocation.has("--check")) {
    const TableCheck check = check_tables(folder, fresh);
    for (const std::string& name : check.stale)
      fmt::print(stderr, "tiletune: {} was measured with other kernels, so its answers are stale\n",
                 printable(name));
    if (check.faults.empty()) fmt::print("{} tables are up to date.\n", check.table_count);
    const int status = show_faults(check.faults);
    if (status != 0)
      fmt::print(stderr, "tiletune: run the same command without --check to regenerate them\n");
    return status;
  }
  const TablePlan plan = plan_tables(folder, fresh, tolerance_of(invocation));
  if (!show_changes(invocation, plan.changes)) return 1;
  carry_out(plan, folder);
  return 0;
}

int run_on_inc(Invocation& invocation, const std::string& path) {
  const IncFile before(file_input(path));
  const std::string kernels = invocation.value("--kernels").value_or(std::string(kernels_of(before)));
  const bool checks = invocation.has("--check");
  std::vector<std::string> faults =
      checks ? inc_faults(before, kernels, kLongestList) : std::vector<std::string>();
  if (!checks || names_database(invocation)) {
    Params params =
        export_params(invocation, {"arch", "build", "size", "cover", "no_merge", "no_splitk", "max_version"});
    params.insert({{"format", "rocmlir-inc"}, {"file", path}, {"kernels", kernels}});
    const IncFile after(memory_input(
        path,
        invocation.call({.method = "POST", .path = "/v1/export", .params = params, .body = before.text()})
            .body));
    const auto changes = inc_changes(before, after, stored_datasets(invocation, kernels),
                                     tolerance_of(invocation), !invocation.has("--no-merge"));
    if (!checks) {
      if (!show_changes(invocation, changes)) return 1;
      replace_file(path, after.text());
      return 0;
    }
    for (const ListChange& change : changes)
      faults.push_back(fmt::format("{}: {} is not what the measurements give", path, change.name));
  }
  if (faults.empty()) {
    fmt::print("{} lists are sound.{}\n", before.lists().size(),
               names_database(invocation) ? "" : " Only --db or --server compares them with measurements.");
  }
  return show_faults(faults);
}

int run_tables(Invocation& invocation) {
  if (invocation.has("--out") == invocation.has("--inc"))
    throw InputError("give either --out DIR or --inc FILE");
  if (invocation.has("--inc")) {
    if (invocation.has("--snapshot"))
      throw InputError("--inc takes its measurements from a database; import the snapshot first");
    return run_on_inc(invocation, *invocation.value("--inc"));
  }
  for (const std::string_view option : {"--size", "--cover", "--no-merge", "--no-splitk", "--max-version"}) {
    if (invocation.has(option)) throw InputError(fmt::format("{} goes with --inc", option));
  }
  return run_on_folder(invocation, *invocation.value("--out"));
}

const AddCommand kTables({
    .name = "tables",
    .summary = "Generate or check the embedded tables, or the lists of a QuickTuningPerfconfigs.inc",
    .examples = {"tiletune tables --out db/tables --snapshot h100.snapshot",
                 "tiletune tables --out db/tables --check",
                 "tiletune tables --inc QuickTuningPerfconfigs.inc --db tuning.db"},
    .groups = kServiceOptions | kKernelsOption | kBuildOption | kMergeOption,
    .options = {{"--out", "DIR", "the folder of the snapshots and their tables"},
                {"--inc", "FILE", "work on this file of rocMLIR's, in place"},
                {"--check", "", "write nothing, and fail if anything is out of date or cannot be built"},
                {"--snapshot", "FILE",
                 "new measurements (otherwise --db's or --server's, or else the folder's own)"},
                {"--arch", "ARCH", "take only this arch from the database"},
                {"--threshold", "PERCENT", "how much slower a problem may get (default 5)"},
                {"--allow-slower", "", "write even if problems get slower than that"},
                {"--size", "N", "with --inc: the most configs in a list (default 30)"},
                {"--cover", "FRACTION",
                 "with --inc: the smallest lists that reach this much of every problem's best"},
                {"--no-splitk", "", "with --inc: leave out configs that split K"},
                {"--max-version", "N", "with --inc: the highest perfconfig version"}},
    .run = run_tables,
});

}  // namespace
}  // namespace tiletune
