#include "db/train/list_choice.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <iterator>
#include <numeric>

#include "base/interruption.hpp"
#include "db/select/select.hpp"
#include "db/train/efficiency.hpp"

namespace tiletune {
namespace {

constexpr double kLossUnit = 10'000;
constexpr double kHeaviest = 1 << 20;
constexpr std::array<size_t, 4> kUsualLengths{4, 8, 16, kDefaultListSize};

std::span<const size_t> front(std::span<const size_t> list, size_t size) {
  return list.first(std::min(size, list.size()));
}

}  // namespace

Loss loss_of(double efficiency) {
  return static_cast<Loss>(std::lround(-std::log(std::max(efficiency, kLeastEfficiency)) * kLossUnit));
}

ListChoice::ListChoice(std::vector<Contender> contenders, std::span<const double> weights)
    : contenders_(std::move(contenders)) {
  const double heaviest = weights.empty() ? 0 : std::ranges::max(weights);
  for (const double weight : weights)
    weights_.push_back(weight > 0 ? std::max(1LL, std::llround(weight / heaviest * kHeaviest)) : 1);
}

// A greedy choice begins with a compromise, which is wasted once each kind of problem has its own entry. So
// the entries up to each usual length are then exchanged for better ones.
std::vector<size_t> ListChoice::choose(std::span<const size_t> allowed) const {
  std::vector<size_t> list;
  for (const size_t length : kUsualLengths) {
    const size_t first = list.size();
    extend(list, length, allowed);
    exchange(list, first, allowed);
    if (first == 0) merge_universal(list, allowed);
    reorder(list, first);
  }
  extend(list, kLongestList, allowed);
  return list;
}

double ListChoice::shortfall(std::span<const size_t> list, std::span<const size_t> other) const {
  int64_t most = 0;
  for (const size_t length : kUsualLengths)
    most = std::max(most, total_loss(front(list, length)) - total_loss(front(other, length)));
  const int64_t all = std::max<int64_t>(1, std::reduce(weights_.begin(), weights_.end()));
  return static_cast<double>(most) / static_cast<double>(all) / kLossUnit;
}

// An empty list is a little worse than a useless config, so that every list has an entry.
std::vector<Loss> ListChoice::losses_of(std::span<const size_t> list) const {
  std::vector<Loss> reached(weights_.size(), loss_of(0) + 1);
  for (const size_t entry : list) {
    const std::vector<Loss>& own = contenders_[entry].losses;
    for (size_t row = 0; row < reached.size(); ++row) reached[row] = std::min(reached[row], own[row]);
  }
  return reached;
}

int64_t ListChoice::total_loss(std::span<const size_t> list) const {
  return std::inner_product(weights_.begin(), weights_.end(), losses_of(list).begin(), int64_t{0});
}

int64_t ListChoice::gain_of(size_t contender, const std::vector<Loss>& reached) const {
  const Loss* own = contenders_[contender].losses.data();
  int64_t gain = 0;
  for (size_t row = 0; row < reached.size(); ++row)
    gain += weights_[row] * std::max(reached[row] - own[row], 0);
  return gain;
}

ListChoice::Pick ListChoice::best_addition(std::span<const size_t> list,
                                           std::span<const size_t> allowed) const {
  throw_if_interrupted();
  const auto runs_any = [&](size_t index) { return contenders_[index].runs_any_problem; };
  const bool must_run_any = list.size() + 1 == kUsualLengths.front() &&
                            std::ranges::none_of(list, runs_any) && std::ranges::any_of(allowed, runs_any);
  const std::vector<Loss> reached = losses_of(list);
  Pick best;
  for (const size_t contender : allowed) {
    if (must_run_any && !runs_any(contender)) continue;
    const int64_t gain = gain_of(contender, reached) + int{must_run_any};
    if (gain > best.gain) best = {contender, gain};
  }
  return best;
}

void ListChoice::extend(std::vector<size_t>& list, size_t size, std::span<const size_t> allowed) const {
  while (list.size() < size) {
    const Pick pick = best_addition(list, allowed);
    if (pick.gain == 0) return;
    list.push_back(pick.contender);
  }
}

void ListChoice::exchange(std::vector<size_t>& list, size_t first, std::span<const size_t> allowed) const {
  constexpr int kMostPasses = 4;
  bool has_changed = true;
  for (int pass = 0; pass < kMostPasses && std::exchange(has_changed, false); ++pass) {
    for (size_t place = first; place < list.size(); ++place) {
      std::vector<size_t> others = list;
      others.erase(others.begin() + place);
      const Pick pick = best_addition(others, allowed);
      if (pick.contender == list[place] || pick.gain <= gain_of(list[place], losses_of(others))) continue;
      list[place] = pick.contender;
      has_changed = true;
    }
  }
}

// The entry that runs any problem may also do another entry's job, which frees a place. No exchange of one
// entry finds that.
void ListChoice::merge_universal(std::vector<size_t>& list, std::span<const size_t> allowed) const {
  const auto runs_any = [&](size_t index) { return contenders_[index].runs_any_problem; };
  std::vector<size_t> universal;
  std::ranges::copy_if(allowed, std::back_inserter(universal), runs_any);
  if (universal.empty()) return;
  for (const size_t replaced : std::vector(list)) {
    std::vector<size_t> trial = list;
    std::erase_if(trial, [&](size_t entry) { return entry == replaced || runs_any(entry); });
    extend(trial, trial.size() + 1, universal);
    extend(trial, kUsualLengths.front(), allowed);
    exchange(trial, 0, allowed);
    if (total_loss(trial) < total_loss(list)) list = trial;
  }
}

// Puts the entries from `first` on in their greedy order, and drops those that the others have made useless.
void ListChoice::reorder(std::vector<size_t>& list, size_t first) const {
  const std::vector<size_t> entries(list.begin() + first, list.end());
  list.resize(first);
  extend(list, first + entries.size(), entries);
}

}  // namespace tiletune
