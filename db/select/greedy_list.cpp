#include "db/select/greedy_list.hpp"

#include <algorithm>
#include <chrono>
#include <limits>
#include <mutex>
#include <tuple>
#include <utility>

#include "db/store/presence.hpp"
#include "db/store/speeds.hpp"
#include "schemas/operation.hpp"

namespace tiletune {
namespace {

constexpr size_t kRowsPerBlock = 256;

// Other configs score just below 1, so that the sweep's winner also wins ties here.
constexpr float kRunnerUp = 0.9999F;

// Gains are whole numbers, so that their sums do not depend on the order in which the problems arrived.
int64_t as_gain(float efficiency) { return static_cast<int64_t>(std::max(0.0F, efficiency) * 0x1p36F); }

// What a config would add to a list. The plain sum breaks ties, so problems of weight 0 are served last.
struct ListGain {
  int64_t weighted = 0;
  int64_t plain = 0;

  // `share` is the problem's weight over the greatest.
  void add(float efficiency, double share, int sign) {
    const int64_t gain = as_gain(efficiency);
    weighted += sign * static_cast<int64_t>(static_cast<double>(gain) * share);
    plain += sign * gain;
  }
};

}  // namespace

// The last finished list for each set of configs that was left out.
struct EfficiencyTable::KnownLists {
  struct Finished {
    std::vector<std::string> perfconfigs;
    uint64_t version = 0;
    std::chrono::steady_clock::time_point good_until;
  };
  struct List {
    std::mutex making;
    std::shared_ptr<const Finished> finished;  // `KnownLists::mutex` guards it.
    uint64_t last_used = 0;
  };

  std::shared_ptr<List> list_without(const std::set<std::string>& left_out) {
    constexpr size_t kMostLists = 64;
    const std::lock_guard lock(mutex);
    if (lists.size() >= kMostLists && !lists.contains(left_out))
      lists.erase(
          std::ranges::min_element(lists, {}, [](const auto& each) { return each.second->last_used; }));
    std::shared_ptr<List>& list = lists[left_out];
    if (!list) list = std::make_shared<List>();
    list->last_used = ++uses;
    return list;
  }

  std::shared_ptr<const Finished> last_finished(const List& list) {
    const std::lock_guard lock(mutex);
    return list.finished;
  }

  std::mutex mutex;
  std::map<std::set<std::string>, std::shared_ptr<List>> lists;
  uint64_t uses = 0;
};

std::vector<std::string> EfficiencyTable::greedy_list(const std::set<std::string>& left_out,
                                                      ListAge age) const {
  using std::chrono::steady_clock;
  constexpr size_t kMostCellsWithoutLag = 20'000;
  constexpr int kPausePerRefresh = 30;  // So that refreshing takes a fixed share of a core.
  const bool may_lag = age == ListAge::may_lag && cells_ > kMostCellsWithoutLag;
  const auto list = known_lists_->list_without(left_out);
  auto last = known_lists_->last_finished(*list);
  const auto will_do = [&] {
    return last && (may_lag ? last->version >= version_ || steady_clock::now() < last->good_until
                            : last->version == version_);
  };
  if (will_do()) return last->perfconfigs;
  std::unique_lock making(list->making, std::try_to_lock);
  if (!making && may_lag && last) return last->perfconfigs;
  if (!making) making.lock();
  last = known_lists_->last_finished(*list);
  if (will_do()) return last->perfconfigs;

  const steady_clock::time_point start = steady_clock::now();
  KnownLists::Finished next{choose(left_out), version_};
  next.good_until = start + kPausePerRefresh * (steady_clock::now() - start);
  const std::lock_guard lock(known_lists_->mutex);
  list->finished = std::make_shared<const KnownLists::Finished>(next);
  return next.perfconfigs;
}

std::vector<std::string> EfficiencyTable::choose(const std::set<std::string>& left_out) const {
  constexpr float kLeastGain = 1e-3F;
  struct OpenProblem {
    const std::vector<Cell>* row;
    double share;
    float reached = 0;
  };
  const std::vector<std::string>& texts = configs_->texts;
  double heaviest = std::numeric_limits<double>::min();
  for (const auto& block : blocks_) {
    for (const auto& row : *block) heaviest = std::max(heaviest, row->weight);
  }
  std::vector<ListGain> gains(texts.size());
  std::vector<OpenProblem> open;
  for (const auto& block : blocks_) {
    for (const auto& row : *block) {
      open.push_back({&row->cells, row->weight / heaviest});
      for (const Cell& cell : row->cells) gains[cell.config].add(cell.of_best, open.back().share, 1);
    }
  }
  std::vector<uint32_t> allowed;
  for (uint32_t config = 0; config < texts.size(); ++config) {
    if (!left_out.contains(texts[config])) allowed.push_back(config);
  }
  std::ranges::sort(allowed, {}, [&](uint32_t config) -> const std::string& { return texts[config]; });

  const auto is_worthwhile = [&](uint32_t config) { return gains[config].plain > as_gain(kLeastGain); };
  std::vector<std::string> chosen;
  while (chosen.size() < kLongestList && !allowed.empty()) {
    const uint32_t best = *std::ranges::max_element(allowed, {}, [&](uint32_t config) {
      return std::tuple(is_worthwhile(config), gains[config].weighted, gains[config].plain);
    });
    if (!is_worthwhile(best)) break;
    chosen.push_back(texts[best]);
    for (auto& [row, share, reached] : open) {
      const auto own = std::ranges::lower_bound(*row, best, {}, &Cell::config);
      if (own == row->end() || own->config != best || own->of_best <= reached) continue;
      for (const Cell& cell : *row) {
        gains[cell.config].add(cell.of_best - own->of_best, share, 1);
        gains[cell.config].add(cell.of_best - reached, share, -1);
      }
      reached = own->of_best;
    }
    std::erase_if(open, [](const OpenProblem& problem) { return problem.reached == 1; });
  }
  return chosen;
}

EfficiencyTracker::EfficiencyTracker(Store& store, const Scope& scope, size_t most)
    : series_(*scope.series.front()), types_(scope.types), without_variants_(scope.without_variants) {
  table_.known_lists_ = std::make_shared<EfficiencyTable::KnownLists>();
  for (const DataType asked : types_) {
    const DataType type = on_arch(asked, series_.setup.device.arch);
    const auto problems = tuned_problem_texts(store, series_, type);
    one_in_[type] = 1 + problems.size() / most;
    for (const std::string& text : problems) {
      const auto problem = is_taken(text, type) ? stored_problem(text, series_.op) : std::nullopt;
      if (problem) set(*problem, store.results(series_, *problem));
    }
  }
}

bool EfficiencyTracker::is_taken(const std::string& problem, DataType type) const {
  return std::hash<std::string>{}(problem) % one_in_.at(type) == 0;
}

void EfficiencyTracker::update(Store& store, const Additions& additions) {
  for (const ChangedProblem& changed : additions.problems) {
    const auto problem = problem_in_scope(changed, series_, types_);
    if (problem && is_taken(changed.text, input_type(*problem)))
      set(*problem, store.results(series_, *problem));
  }
}

EfficiencyTracker::Row EfficiencyTracker::row_of(const ProblemResults& results) {
  if (!results.published) return {};
  Row row{.weight = results.weight};
  row.cells.reserve(results.configs.size());
  const std::vector<double> speeds = speeds_over_winner(results);
  for (size_t place = 0; place < speeds.size(); ++place) {
    const ConfigResult& result = results.configs[place];
    if (result.status != Status::ok) break;
    const uint32_t config =
        config_numbers_.try_emplace(result.perfconfig, config_numbers_.size()).first->second;
    row.cells.push_back({config, place == 0 ? 1 : std::min(kRunnerUp, static_cast<float>(speeds[place]))});
  }
  rows_by_config_.resize(config_numbers_.size());
  std::ranges::sort(row.cells, {}, &EfficiencyTable::Cell::config);
  return row;
}

void EfficiencyTracker::set(const Problem& problem, const ProblemResults& results) {
  if (without_variants_ && plain_form_of(problem)) return;
  if (!results.published && !row_numbers_.contains(to_string(problem))) return;
  const size_t number = row_numbers_.try_emplace(to_string(problem), row_numbers_.size()).first->second;
  const auto [block, is_new] = changed_blocks_.try_emplace(number / kRowsPerBlock);
  if (is_new && block->first < table_.blocks_.size()) block->second = *table_.blocks_[block->first];
  block->second.resize(std::max(block->second.size(), number % kRowsPerBlock + 1));
  std::shared_ptr<const Row>& row = block->second[number % kRowsPerBlock];

  auto fresh = std::make_shared<const Row>(row_of(results));
  count(*fresh, input_type(problem), 1);
  if (row) count(*row, input_type(problem), -1);
  if (!row || *row != *fresh) ++table_.version_;
  row = std::move(fresh);
}

void EfficiencyTracker::count(const Row& row, DataType type, int step) {
  if (row.cells.empty()) return;
  rows_by_type_[type] += step;
  table_.cells_ += step * std::ssize(row.cells);
  for (const EfficiencyTable::Cell& cell : row.cells) {
    int64_t& rows = rows_by_config_[cell.config];
    if (rows == 0 || rows + step == 0) table_.configs_.reset();
    rows += step;
  }
}

std::shared_ptr<const void> EfficiencyTracker::make_view() {
  for (auto& [number, block] : std::exchange(changed_blocks_, {})) {
    table_.blocks_.resize(std::max(table_.blocks_.size(), number + 1));
    table_.blocks_[number] = std::make_shared<const EfficiencyTable::Block>(std::move(block));
  }
  if (!table_.configs_) {
    EfficiencyTable::Configs configs{.texts = std::vector<std::string>(config_numbers_.size())};
    for (const auto& [text, number] : config_numbers_) {
      configs.texts[number] = text;
      if (rows_by_config_[number] > 0) configs.working.insert(text);
    }
    table_.configs_ = std::make_shared<const EfficiencyTable::Configs>(std::move(configs));
  }
  table_.measured_types_.clear();
  for (const auto& [type, rows] : rows_by_type_) {
    if (rows > 0) table_.measured_types_.insert(type);
  }
  return std::make_shared<const View>(table_);
}

size_t EfficiencyTracker::rough_bytes() const {
  constexpr size_t kEntryBytes = 300;
  return table_.cells_ * sizeof(EfficiencyTable::Cell) +
         kEntryBytes * (row_numbers_.size() + config_numbers_.size());
}

}  // namespace tiletune
