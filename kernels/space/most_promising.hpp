#pragma once

#include <algorithm>
#include <iterator>
#include <utility>
#include <vector>

namespace tiletune {

// Cuts a space down by an estimate of time, and orders it. The configs of each inner vector share a source.
// Compiling costs far more than timing, so it is the sources that are counted. `slowest_kept` takes the
// least estimate.
template <class Config, class Estimate, class Limit>
std::vector<Config> most_promising(const std::vector<std::vector<Config>>& sources, Estimate estimate,
                                   size_t most_sources, Limit slowest_kept) {
  using Timed = std::pair<double, const Config*>;
  std::vector<std::pair<double, std::vector<Timed>>> timed;
  for (const std::vector<Config>& source : sources) {
    if (source.empty()) continue;
    std::vector<Timed> configs;
    configs.reserve(source.size());
    for (const Config& config : source) configs.emplace_back(estimate(config), &config);
    const double least = std::ranges::min(configs, {}, &Timed::first).first;
    timed.emplace_back(least, std::move(configs));
  }
  if (timed.empty()) return {};
  std::ranges::stable_sort(timed, {}, [](const auto& source) { return source.first; });
  timed.resize(std::min(timed.size(), most_sources));

  const double limit = slowest_kept(timed.front().first);
  std::vector<Timed> ranked;
  for (const auto& [least, configs] : timed)
    std::ranges::copy_if(configs, std::back_inserter(ranked),
                         [&](const Timed& each) { return each.first <= limit; });
  std::ranges::stable_sort(ranked, {}, &Timed::first);
  std::vector<Config> kept;
  kept.reserve(ranked.size());
  for (const auto& [time, config] : ranked) kept.push_back(*config);
  return kept;
}

}  // namespace tiletune
