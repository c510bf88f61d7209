#include "db/train/tables.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/files.hpp"
#include "base/parallel.hpp"
#include "db/formats/io/content_hash.hpp"
#include "db/formats/io/input.hpp"
#include "db/select/learned/embedded_tables.hpp"
#include "db/train/boosting.hpp"
#include "db/train/make_ranker.hpp"
#include "db/train/table_folder.hpp"
#include "kernels/space/space.hpp"

namespace tiletune {
namespace {

constexpr size_t kMostSnapshotBytes = 8'000'000;

Ranker make_table(const TableSource& source, Forest forest) {
  Ranker table = make_ranker(source.matrix, std::move(forest), /*with_plain_list=*/true);
  add_winners(source.matrix, table);
  ContentHash model;
  for (const Tree& tree : table.forest) model.add(tree_text(tree));
  table.snapshot_hash = source.snapshot_hash;
  table.model_hash = model.hex();
  return table;
}

// Each config must still run wherever the snapshot says that it does.
std::optional<std::string> why_unbuildable(const Ranker& table, const EfficiencyMatrix& matrix) {
  if (table.setup.kernels != kBuiltinKernels) return std::nullopt;
  const auto target = target_for(table.setup.device);
  if (!target) return "the built-in kernels do not compile for " + table.setup.device.arch;
  const auto why_not = [&](const Problem& problem,
                           const std::string& perfconfig) -> std::optional<std::string> {
    const auto reason = why_inapplicable(*target, problem, perfconfig);
    if (!reason) return std::nullopt;
    return fmt::format("today's kernels cannot build {} for {}: {}", perfconfig, to_string(problem), *reason);
  };
  for (const RankerWinner& winner : table.winners) {
    if (auto reason = why_not(parse_problem(winner.problem), winner.perfconfig)) return reason;
  }
  const ConfigIndex index(*matrix.dataset);
  for (const RankerConfig& config : table.configs) {
    const auto efficiency = [&](const EfficiencyRow& row) { return index.efficiency_on(row, config.text); };
    const auto best = std::ranges::max_element(matrix.rows, {}, efficiency);
    if (!efficiency(*best)) return config.text + " is not in the snapshot";
    if (auto reason = why_not(best->problem(), config.text)) return reason;
  }
  return std::nullopt;
}

std::optional<std::string> fault_of(const std::string& text, const TableSource& source) {
  try {
    const Ranker table = parse_ranker(text);
    if (table.snapshot_hash != source.snapshot_hash) return "it was made from another snapshot";
    if (auto reason = why_unbuildable(table, source.matrix)) return reason;
    if (ranker_text(make_table(source, table.forest)) != text)
      return "it is not what its snapshot and its model give";
    return std::nullopt;
  } catch (const InputError& error) {
    return fmt::format("it cannot be read: line {}", error.what());
  }
}

// An old table that no longer parses is simply replaced.
std::optional<Predictor> old_predictor(const std::map<std::string, std::string>& tables,
                                       const std::string& name) {
  try {
    if (const auto found = tables.find(name); found != tables.end())
      return Predictor(parse_ranker(found->second));
  } catch (const InputError&) {
    return std::nullopt;
  }
  return std::nullopt;
}

void check_size(const std::string& file_name, size_t compressed_bytes) {
  if (compressed_bytes <= kMostSnapshotBytes) return;
  throw std::runtime_error(fmt::format(
      "{} takes {} bytes compressed, and a snapshot may take {}; measure fewer problems or configs",
      file_name, compressed_bytes, kMostSnapshotBytes));
}

}  // namespace

TableCheck check_tables(const std::filesystem::path& folder,
                        const std::optional<std::vector<Dataset>>& fresh) {
  if (!std::filesystem::is_directory(folder))
    return {.faults = {folder.string() + ": there is no such folder"}};
  const Snapshots snapshots = read_snapshots(folder);
  const auto tables = read_tables(folder);
  const auto sources = table_sources(snapshots);
  TableCheck check{.table_count = tables.size()};
  const auto add_fault = [&](const std::string& name, std::string_view cause) {
    check.faults.push_back(fmt::format("{}: {}", (folder / name).string(), cause));
  };
  for (const auto& [name, snapshot] : fresh ? updated_snapshots(snapshots, *fresh) : Snapshots()) {
    if (!snapshots.contains(name) || snapshots.at(name).text != snapshot.text)
      add_fault(snapshot.file_name, "it does not hold the measurements given");
  }
  for (const auto& [name, source] : sources) {
    const auto table = tables.find(name);
    if (const auto fault = table == tables.end() ? "it is missing" : fault_of(table->second, source))
      add_fault(name, *fault);
    if (is_other_revision(source.matrix.dataset->setup, source.matrix.dataset->op))
      check.stale.push_back(name);
  }
  for (const auto& [name, text] : tables) {
    if (!sources.contains(name)) add_fault(name, "no snapshot gives it");
  }
  return check;
}

TablePlan plan_tables(const std::filesystem::path& folder, const std::optional<std::vector<Dataset>>& fresh,
                      double tolerance) {
  Snapshots old = read_snapshots(folder);
  const Snapshots current = fresh ? updated_snapshots(old, *fresh) : old;
  std::erase_if(old, [&](const auto& entry) { return !current.contains(entry.first); });
  const auto old_tables = read_tables(folder);
  const auto old_sources = table_sources(old);
  const auto sources = table_sources(current);

  TablePlan plan;
  for (const auto& [name, snapshot] : current) {
    const std::string packed = gzipped(snapshot.text);
    check_size(snapshot.file_name, packed.size());
    if (!old.contains(name) || old.at(name).text != snapshot.text)
      plan.writes[snapshot.file_name] = snapshot.file_name.ends_with(".gz") ? packed : snapshot.text;
  }
  const auto compare = [&](const std::string& name, const Predictor* after, const EfficiencyMatrix* matrix) {
    const auto before = old_predictor(old_tables, name);
    const auto old_source = old_sources.find(name);
    plan.changes.push_back(compare_tables(
        before ? &*before : nullptr, after,
        old_source != old_sources.end() ? &old_source->second.matrix : nullptr, matrix, tolerance));
    plan.changes.back().name = name;
  };
  std::vector<Ranker> tables(sources.size());
  in_parallel(sources.size(), [&](size_t index) {
    const TableSource& source = std::next(sources.begin(), index)->second;
    tables[index] =
        make_table(source, source.has_model ? train_forest(with_related_types(source.matrix)) : Forest());
  });
  auto made = tables.begin();
  for (const auto& [name, source] : sources) {
    const Predictor table(std::move(*made++));
    if (const auto reason = why_unbuildable(table.ranker(), source.matrix))
      throw std::runtime_error(fmt::format("{}: {}", name, *reason));
    plan.writes[name] = ranker_text(table.ranker());
    compare(name, &table, &source.matrix);
  }
  for (const auto& [name, text] : old_tables) {
    if (sources.contains(name) || (fresh && !old_sources.contains(name))) continue;
    plan.removals.push_back(name);
    compare(name, nullptr, nullptr);
  }
  return plan;
}

void carry_out(const TablePlan& plan, const std::filesystem::path& folder) {
  std::filesystem::create_directories(folder);
  for (const auto& [name, bytes] : plan.writes) replace_file(folder / name, bytes);
  for (const std::string& name : plan.removals) std::filesystem::remove(folder / name);
}

}  // namespace tiletune
