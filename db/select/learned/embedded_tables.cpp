#include "db/select/learned/embedded_tables.hpp"

#include <algorithm>
#include <cstdlib>
#include <tuple>

#include "db/select/nearest_arch.hpp"
#include "db/select/sources.hpp"
#include "kernels/space/space.hpp"
#include "schemas/operation.hpp"

namespace tiletune {
namespace {

std::string_view revision_of(std::string_view build) { return build.substr(0, build.find('+')); }

bool has_type(const Ranker& ranker, DataType type) {
  return std::ranges::count(ranker.types, on_arch(type, ranker.setup.device.arch)) > 0;
}

// The measured winner of the problem (Match::exact), or else of its f16/bf16 twin (Match::merged).
std::optional<std::pair<std::string, Match>> known_winner(const Ranker& ranker, const Problem& problem,
                                                          bool merge) {
  if (const RankerWinner* winner = ranker.winner_of(problem))
    return std::pair(winner->perfconfig, Match::exact);
  const auto twin = merge ? merge_twin(problem) : std::nullopt;
  const RankerWinner* winner = twin ? ranker.winner_of(*twin) : nullptr;
  if (winner == nullptr) return std::nullopt;
  return std::pair(winner->perfconfig, Match::merged);
}

// Such a model knows better what suits a variant than the plain form's winner does.
bool has_learned_variants(const Ranker& ranker) {
  return !ranker.forest.empty() && std::ranges::any_of(ranker.winners, [](const RankerWinner& winner) {
    return plain_form_of(parse_problem(winner.problem)).has_value();
  });
}

}  // namespace

bool is_other_revision(const Setup& setup, Op op) {
  if (setup.kernels != kBuiltinKernels) return false;
  const auto target = target_for(setup.device);
  return !target || revision_of(setup.build) != kernel_revision(*target, op);
}

EmbeddedTables::EmbeddedTables(std::span<const EmbeddedFile> files) {
  for (const EmbeddedFile& file : files) {
    // Skip an unreadable table, or `tiletune tables` could not run to regenerate it.
    try {
      Ranker header = parse_ranker(file.content, RankerPart::header);
      Table& table = tables_.emplace_back();
      table.text = file.content;
      table.header = std::move(header);
    } catch (const InputError&) {
      continue;
    }
  }
}

const EmbeddedTables::Table* EmbeddedTables::choose(const Query& query, Op op, DataType type) const {
  const auto twin = twin_type(type);
  std::vector<const Table*> usable;
  std::vector<std::string> arches;
  for (const Table& table : tables_) {
    const Ranker& header = table.header;
    if (header.op != op || header.setup.kernels != query.kernels) continue;
    const bool serves_type = query.merge ? has_type(header, type) || (twin && has_type(header, *twin))
                                         : has_type(header, type) && header.types.size() == 1;
    if (!serves_type) continue;
    usable.push_back(&table);
    arches.push_back(header.setup.device.arch);
  }
  const auto arch = fallback_arch(query.device.arch, arches);
  std::erase_if(usable, [&](const Table* table) { return table->header.setup.device.arch != arch; });
  if (usable.empty()) return nullptr;
  return std::ranges::min(usable, {}, [&](const Table* table) {
    const DeviceKey& device = table->header.setup.device;
    return std::tuple(!fits(query.device, device),
                      query.device.cus == 0 ? -device.cus : std::abs(device.cus - query.device.cus),
                      -std::ssize(table->header.types), !has_type(table->header, type));
  });
}

std::optional<TableList> EmbeddedTables::answer(const Query& query, Op op, DataType type,
                                                const Problem* problem) const {
  const Table* table = choose(query, op, type);
  if (table == nullptr) return std::nullopt;
  const Setup& setup = table->header.setup;
  // For the built-in kernels, this arch's default configs are a better guess than another arch's table.
  if (setup.kernels == kBuiltinKernels && setup.device.arch != query.device.arch) return std::nullopt;
  std::call_once(table->parsed, [&] { table->predictor.emplace(parse_ranker(table->text)); });
  const Predictor& predictor = *table->predictor;

  const bool stale = query.build.empty() ? is_other_revision(setup, op)
                                         : revision_of(query.build) != revision_of(setup.build);
  TableList list;
  list.table = &predictor.ranker();
  list.from = {.match = Match::predicted, .stale = stale, .device = setup.device, .build = setup.build};
  list.table_problems = std::ssize(predictor.ranker().winners);
  if (problem == nullptr) {
    const std::vector<std::string>& plain = predictor.ranker().plain_list;
    if (!query.without_automatic || plain.empty()) list.perfconfigs = predictor.list(type);
    if (query.without_automatic || query.candidates)
      list.perfconfigs.insert(list.perfconfigs.end(), plain.begin(), plain.end());
    list.from.match = has_type(table->header, type) ? Match::exact : Match::merged;
  } else {
    if (!query.measured_only) list.perfconfigs = predictor.rank(*problem);
    if (auto winner = known_winner(predictor.ranker(), *problem, query.merge)) {
      std::erase(list.perfconfigs, winner->first);
      list.perfconfigs.insert(list.perfconfigs.begin(), std::move(winner->first));
      list.from.match = winner->second;
    } else if (const auto plain = plain_form_of(*problem)) {
      // The plain form's winner goes first, if it is among the variant's own candidates.
      const auto lent = known_winner(predictor.ranker(), *plain, query.merge);
      if (lent && !has_learned_variants(predictor.ranker()))
        std::ranges::stable_partition(list.perfconfigs,
                                      [&](const auto& each) { return each == lent->first; });
    }
  }
  if (!fits(query.device, setup.device)) list.from.match = Match::fallback;
  return list;
}

}  // namespace tiletune
