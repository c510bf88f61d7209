#include "db/train/inc_lists.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "base/text.hpp"
#include "db/select/offer_rule.hpp"
#include "db/select/sources.hpp"
#include "db/train/cover.hpp"
#include "kernels/space/perfconfig.hpp"
#include "schemas/operation.hpp"

namespace tiletune {
namespace {

std::string_view kind_of(const ConfigContext& context, const std::string& perfconfig) {
  if (context.op->facts.rocmlir.value().is_fused_pair) return "GemmGemm";
  if (context.kernels == kRocmlirTritonKernels) return "Gemm";
  if (context.kernels == kRocmlirKernels && parse_perfconfig(perfconfig, context).family == "nonaccel")
    return "NonAccel";
  return arch_named(context.arch).rocmlir.matrix == RocmlirMatrix::wmma ? "Wmma" : "XDL";
}

IncKey key_of(const ConfigContext& context, std::string_view kind) {
  std::string_view dtype = to_string(context.type);
  if (is_fp8(context.type)) dtype = "fp8";
  if (context.type == DataType::f4) dtype = context.kernels == kRocmlirTritonKernels ? "f4" : "fp4";
  if (kind == "NonAccel") dtype = "f32";
  return {context.arch, std::string(context.op->facts.rocmlir.value().table_key), std::string(dtype)};
}

ConfigContext context_of(const IncKey& key, std::string_view kernels) {
  for (const Op& op : operations()) {
    if (op->facts.rocmlir && op->facts.rocmlir->table_key == key.op)
      return {std::string(kernels), key.arch, op, parse_data_type(key.dtype)};
  }
  throw InputError(excerpt(key.op) + " is not an operation");
}

std::vector<std::string> list_of(Store& store, const Selector& selector, const Series& series,
                                 const ConfigContext& context, const IncOptions& options, bool has_variants,
                                 Omissions& omissions) {
  const int highest = options.exported.max_version.value_or(kNamedVersion);
  const std::vector<std::string> fields = store.catalog()->runner_fields(context);
  // The file has one list for all devices of an arch, so a config that was wrong on any of them is left out.
  EvidenceCache evidence;
  const Query whole_arch{context.kernels, {context.arch}, options.exported.filter.build};
  const std::set<std::string> wrong =
      OfferRule(evidence, &store, whole_arch, context.op, context.type).wrong_configs({});
  const auto accepts = [&](const std::string& perfconfig) {
    if (wrong.contains(perfconfig) || !is_readable(perfconfig, context)) return false;
    if (options.no_splitk && split_factor(parse_perfconfig(perfconfig, context), fields) > 1) return false;
    const bool can_spell = spelling_up_to(highest, perfconfig, context).has_value();
    if (!can_spell) omissions.perfconfigs.insert(perfconfig);
    return can_spell;
  };
  const Query query{.kernels = context.kernels,
                    .device = series.setup.device,
                    .build = options.exported.filter.build,
                    .merge = options.merge,
                    .accepts = accepts,
                    .without_variants = has_variants,
                    .without_automatic = true};
  auto found = options.cover
                   ? cover_list(store, query, context.op, context.type, *options.cover, options.solve_cover)
                   : selector.quick_tune(&store, query, context.op, context.type, options.size);
  if (!found || found->from.match > Match::merged) return {};
  std::vector<std::string> list = std::move(found->perfconfigs);
  for (std::string& perfconfig : list)
    perfconfig = spelling_up_to(highest, perfconfig, context).value_or(perfconfig);
  return list;
}

std::set<DataType> types_of(Store& store, const std::vector<Series>& series, bool merge) {
  std::set<DataType> types;
  for (const Series& each : series) {
    for (const Winner& winner : store.winners(each)) {
      if (!plain_form_of(winner.parsed_problem)) types.insert(input_type(winner.parsed_problem));
    }
  }
  if (merge && (types.contains(DataType::f16) || types.contains(DataType::bf16)))
    types.insert({DataType::f16, DataType::bf16});
  return types;
}

// An IncKey ignores the CU count and the 8-bit float encoding, so several lists may share one. Their entries
// are interleaved.
struct SharedList {
  std::string_view kind;
  std::vector<std::vector<std::string>> lists;

  std::vector<std::string> interleaved(size_t most) const {
    std::vector<std::string> joined;
    const size_t longest = std::ranges::max(lists, {}, &std::vector<std::string>::size).size();
    for (size_t place = 0; place < longest; ++place) {
      for (const auto& list : lists) {
        if (place < list.size() && joined.size() < most && std::ranges::count(joined, list[place]) == 0)
          joined.push_back(list[place]);
      }
    }
    return joined;
  }
};

std::vector<std::string> canonical_spellings(const std::vector<std::string>& perfconfigs,
                                             const ConfigContext& context) {
  std::vector<std::string> spellings;
  for (const std::string& perfconfig : perfconfigs) {
    // The compiler skips an unreadable one too.
    if (auto config = parse_if_readable(perfconfig, context)) spellings.push_back(std::move(config->text));
  }
  return spellings;
}

void check_list(const IncList& list, std::string_view kernels, size_t most) {
  if (!list.perfconfigs) throw InputError(list.array + " is not defined as a list of strings");
  const size_t size = list.perfconfigs->size();
  if (list.declared_size != static_cast<int64_t>(size)) {
    throw InputError(fmt::format("it has {} entries, and declares {}", size,
                                 list.declared_size ? std::to_string(*list.declared_size) : "no size"));
  }
  if (size == 0 || size > most)
    throw InputError(fmt::format("it has {} entries, outside 1 to {}", size, most));
  const ConfigContext context = context_of(list.key, kernels);
  for (const std::string& perfconfig : *list.perfconfigs) parse_perfconfig(perfconfig, context);
}

// The file has no variants.
EfficiencyMatrix plain_matrix(const Dataset& dataset, const TypeGroup& types) {
  EfficiencyMatrix matrix = efficiency_matrix(dataset, types);
  std::erase_if(matrix.rows,
                [](const EfficiencyRow& row) { return plain_form_of(row.problem()).has_value(); });
  return matrix;
}

void judge_on(const Dataset& dataset, const IncList& list, const std::vector<std::string>& old,
              double tolerance, bool merge, ListChange& change) {
  for (const TypeGroup& types : type_groups(dataset, merge)) {
    const EfficiencyMatrix matrix = plain_matrix(dataset, types);
    if (matrix.rows.empty()) continue;
    const std::string& winner = matrix.text_of(matrix.rows[0].measured->results[0].config);
    for (const DataType type : type_class(types.front(), merge)) {
      const ConfigContext context{dataset.setup.kernels, dataset.setup.device.arch, dataset.op, type};
      if (key_of(context, kind_of(context, winner)) != list.key) continue;
      const std::vector<std::string> before = canonical_spellings(old, context);
      const std::vector<std::string> after = canonical_spellings(*list.perfconfigs, context);
      change.old_curve.add(matrix, before);
      change.new_curve.add(matrix, after);
      // The twin's problems have a key of their own, so only that list can make them slower.
      compare_lists(plain_matrix(dataset, {type}), before, after, tolerance, change);
    }
  }
}

}  // namespace

Omissions update_inc(Store& store, const Selector& selector, const IncOptions& options, IncFile& file) {
  const sql::Snapshot one_state(store.connection());
  Omissions omissions;
  std::map<IncKey, SharedList> shared;
  for (const auto& series : find_series(store, options.exported.filter)) {
    const Series& first = series.front();
    if (!first.op->facts.rocmlir) continue;
    // Without any, the trained list can be used.
    const bool has_variants = count_variants(store, series) > 0;
    for (const DataType type : types_of(store, series, options.merge)) {
      const ConfigContext context{first.setup.kernels, first.setup.device.arch, first.op, type};
      std::vector<std::string> list =
          list_of(store, selector, first, context, options, has_variants, omissions);
      if (list.empty()) continue;
      const std::string_view kind = kind_of(context, list.front());
      SharedList& entry = shared[key_of(context, kind)];
      entry.kind = kind;
      entry.lists.push_back(std::move(list));
    }
  }
  const size_t most = options.cover ? SIZE_MAX : options.size;
  std::vector<IncKey> aliases;
  for (const auto& [key, entry] : shared) {
    const auto twin =
        options.merge && key.dtype == "bf16" ? shared.find({key.arch, key.op, "f16"}) : shared.end();
    if (twin != shared.end() && twin->second.interleaved(most) == entry.interleaved(most)) {
      aliases.push_back(key);
    } else {
      file.set_list(key, entry.kind, entry.interleaved(most));
    }
  }
  for (const IncKey& key : aliases) file.set_alias(key, shared[key].kind, "f16");
  return omissions;
}

std::string_view kernels_of(const IncFile& file) {
  return file.text().find("Accel_LOOKUP_TABLE_GEN") != std::string::npos ? kRocmlirKernels
                                                                         : kRocmlirTritonKernels;
}

std::vector<std::string> inc_faults(const IncFile& file, std::string_view kernels, size_t most) {
  std::vector<std::string> faults;
  std::set<IncKey> seen;
  for (const IncList& list : file.lists()) {
    try {
      if (!seen.insert(list.key).second) throw InputError("it has two rows");
      check_list(list, kernels, most);
    } catch (const InputError& error) {
      faults.push_back(
          fmt::format("{}:{}: {}: {}", file.name(), list.line, excerpt(list.key.text()), error.what()));
    }
  }
  return faults;
}

std::vector<ListChange> inc_changes(const IncFile& before, const IncFile& after,
                                    const std::vector<Dataset>& datasets, double tolerance, bool merge) {
  std::map<IncKey, std::vector<std::string>> old_lists;
  for (const IncList& list : before.lists())
    old_lists[list.key] = list.perfconfigs.value_or(std::vector<std::string>());
  std::vector<ListChange> changes;
  for (const IncList& list : after.lists()) {
    const std::vector<std::string>& old = old_lists[list.key];
    if (!list.perfconfigs || old == list.perfconfigs) continue;
    ListChange change{.name = list.key.text(), .old_size = old.size(), .new_size = list.perfconfigs->size()};
    for (const Dataset& dataset : datasets) {
      if (dataset.op->facts.rocmlir) judge_on(dataset, list, old, tolerance, merge, change);
    }
    // Flag a shrinking list that we have no measurements for: it may be the result of days of tuning
    // elsewhere.
    change.is_unjudged = !change.is_old_list_measured && change.new_size < change.old_size;
    changes.push_back(std::move(change));
  }
  return changes;
}

}  // namespace tiletune
