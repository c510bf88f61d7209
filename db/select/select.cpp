#include "db/select/select.hpp"

#include <algorithm>
#include <array>

#include "db/select/ranking.hpp"
#include "db/select/static_list.hpp"
#include "db/store/ranker_store.hpp"

namespace tiletune {
namespace {

// Runs `read` in one read transaction, so that the catalog and the rows are consistent.
template <class Read>
auto in_snapshot(SelectorCache& cache, Store* store, Read read) {
  if (store == nullptr) return read(cache);
  store->catch_up();
  constexpr int kMostTries = 50;
  const int tries = store->connection().in_transaction() ? 1 : kMostTries;
  for (int turn = 0; turn < tries; ++turn) {
    try {
      const sql::Snapshot snapshot(store->connection());
      return read(cache);
    } catch (const ViewIsNewer&) {
      continue;
    }
  }
  // The caller holds on to an earlier state, so it needs views of its own.
  SelectorCache own(cache.tables(), ListAge::current);
  const sql::Snapshot snapshot(store->connection());
  return read(own);
}

std::optional<Answer> first_with_fields(std::vector<Answer> answers, Store* store, const Query& query,
                                        const Problem& problem) {
  if (answers.empty()) return std::nullopt;
  Answer& answer = answers.front();
  answer.fields =
      fields_of(store, answer.perfconfig, context_of(query.kernels, query.device.arch, problem), answer.from);
  return std::move(answer);
}

const EmbeddedTables& compiled_tables() {
  // Never destroyed, so that a query can be made while the process exits.
  static const auto* const tables = new EmbeddedTables(embedded_table_files());
  return *tables;
}

}  // namespace

std::string_view to_string(Match match) {
  constexpr std::array<std::string_view, 5> kNames{"exact", "merged", "predicted", "fallback", "default"};
  return kNames.at(static_cast<size_t>(match));
}

std::vector<ConfigField> fields_of(Store* store, const std::string& perfconfig, const ConfigContext& context,
                                   const Provenance& from) {
  if (store == nullptr || has_version_tables(context.kernels)) return config_fields(perfconfig, context);
  const auto catalog = store->catalog();
  const History* history = catalog->find(context.kernels, context.op, from.device);
  const Build* build = history != nullptr ? history->find(from.build) : nullptr;
  if (build != nullptr && !build->fields.empty()) return config_fields(perfconfig, context, build->fields);
  return config_fields(perfconfig, context,
                       catalog->runner_fields({context.kernels, from.device.arch, context.op}));
}

Selector::Selector() : Selector(ListAge::current) {}
Selector::Selector(ListAge list_age) : cache_(std::make_unique<SelectorCache>(compiled_tables(), list_age)) {}
Selector::Selector(const EmbeddedTables& tables)
    : cache_(std::make_unique<SelectorCache>(tables, ListAge::current)) {}
Selector::~Selector() = default;

std::optional<Answer> Selector::best(Store* store, const Query& query, const Problem& problem) const {
  return in_snapshot(*cache_, store, [&](SelectorCache& cache) {
    return first_with_fields(rank_configs(cache, store, query, problem, 1), store, query, problem);
  });
}

std::optional<Answer> Selector::measured(Store* store, const Query& query, const Problem& problem) const {
  return in_snapshot(*cache_, store, [&](SelectorCache& cache) {
    return first_with_fields(exact_answers(cache, store, query, problem), store, query, problem);
  });
}

bool Selector::is_measured(Store* store, const Query& query, const Problem& problem) const {
  return in_snapshot(*cache_, store, [&](SelectorCache& cache) {
    return !exact_answers(cache, store, query, problem).empty();
  });
}

std::optional<ConfigList> Selector::ranked(Store* store, const Query& query, const Problem& problem,
                                           size_t size) const {
  auto answers = in_snapshot(
      *cache_, store, [&](SelectorCache& cache) { return rank_configs(cache, store, query, problem, size); });
  if (answers.empty()) return std::nullopt;
  ConfigList list{.from = answers.front().from, .applies = std::ranges::all_of(answers, &Answer::applies)};
  for (Answer& answer : answers) list.perfconfigs.push_back(std::move(answer.perfconfig));
  return list;
}

std::optional<ConfigList> Selector::quick_tune(Store* store, const Query& query, Op op, DataType type,
                                               size_t size) const {
  // A caller that holds a snapshot, such as an export, wants the list of exactly that state.
  const bool is_held = store != nullptr && store->connection().in_transaction();
  const ListAge age = is_held ? ListAge::current : cache_->list_age();
  return in_snapshot(*cache_, store, [&](SelectorCache& cache) {
    return static_list(cache, store, query, op, type, size, age);
  });
}

std::optional<std::vector<std::string>> Selector::untimed_entries(Store& store, const Series& series,
                                                                  DataType type, bool merge) const {
  return cache_->advisor().untimed(store, series, type, merge);
}

void Selector::read_ahead(Store& store, const Series& series) const {
  in_snapshot(*cache_, &store, [&](SelectorCache& cache) {
    const auto catalog = store.catalog();
    const History* history = catalog->find(series.setup.kernels, series.op, series.setup.device);
    if (history == nullptr) return;
    // The spaces come from all builds, so reading them ahead would slow the start of a long history.
    constexpr size_t kMostSources = 2;
    const SourceList sources = sources_of(*history, "");
    const bool reads_spaces = history->kernels != kBuiltinKernels && sources.size() <= kMostSources;
    for (const std::string& name : store.answered_types(*history)) {
      const DataType type = find_stored_type(name).value();
      if (stored_rankers(store, series).empty()) cache.shapes(store, series, type, true);
      if (reads_spaces) cache.evidence().space_map(store, series_in(sources), type_class(type, true));
    }
  });
}

}  // namespace tiletune
