#include "client/cli/list_changes.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <set>

#include "base/text.hpp"
#include "client/cli/curve_text.hpp"
#include "client/cli/table.hpp"
#include "db/select/select.hpp"

namespace tiletune {
namespace {

std::string figures_of(const std::vector<ListChange>& changes) {
  std::vector<size_t> lengths{4, 8, kDefaultListSize};
  const size_t longest = std::ranges::max_element(changes, {}, &ListChange::new_size)->new_size;
  if (longest > lengths.back()) lengths.push_back(longest);
  const auto cell = [](const Curve& curve, size_t size, size_t length) {
    return size == 0 || curve.at(length).problems == 0 ? "-" : format_efficiency(curve.at(length));
  };
  std::vector<std::vector<std::string>> rows{{"list", "old size", "new size", "old list"}};
  for (const size_t length : lengths) rows[0].push_back(fmt::format("new, first {}", length));
  rows[0].emplace_back("slower");
  bool is_partly_measured = false;
  for (const ListChange& change : changes) {
    rows.push_back({change.name, std::to_string(change.old_size), std::to_string(change.new_size),
                    cell(change.old_curve, change.old_size, change.old_size)});
    for (const size_t length : lengths)
      rows.back().push_back(cell(change.new_curve, change.new_size, length));
    rows.back().push_back(std::to_string(change.slowdowns.size()));
    for (const Curve* curve : {&change.old_curve, &change.new_curve})
      is_partly_measured |= curve->at(SIZE_MAX).measured.value_or(1) < 1;
  }
  return fmt::format("{}\n{}{}{}", kEfficiencyLegend, format_table(rows), kShareLegend,
                     is_partly_measured ? kHowToMeasureMore : "");
}

std::string method_notes(const std::vector<ListChange>& changes) {
  std::set<std::pair<std::string, std::string>> seen;
  std::string notes;
  for (const ListChange& change : changes) {
    if (!change.methods || !seen.insert(*change.methods).second) continue;
    notes += printable(fmt::format(
                 "Winners' times were not compared where the timing method changed from {} to {}.",
                 excerpt(change.methods->first), excerpt(change.methods->second))) +
             '\n';
  }
  return notes;
}

}  // namespace

std::string format_changes(const std::vector<ListChange>& changes) {
  if (changes.empty()) return "No list changes.\n";
  std::vector<std::vector<std::string>> counts{{"list", "problems", "finding"}};
  std::string details;
  for (const ListChange& change : changes) {
    if (change.is_unjudged)
      details += printable(change.name) + ": the list shrinks, and none of its old entries was measured\n";
    std::map<FindingKind, std::vector<const Finding*>> by_kind;
    for (const auto* findings : {&change.slowdowns, &change.undecided}) {
      for (const Finding& finding : *findings) by_kind[finding.kind].push_back(&finding);
    }
    for (const auto& [kind, findings] : by_kind) {
      counts.push_back({change.name, std::to_string(findings.size()), std::string(to_string(kind))});
      for (const Finding* finding : findings)
        details += printable(fmt::format("{}: {}: {}", change.name, finding->problem, finding->text)) + '\n';
    }
  }
  std::string text = figures_of(changes) + method_notes(changes);
  if (counts.size() > 1) text += '\n' + format_table(counts);
  return details.empty() ? text : text + '\n' + details;
}

}  // namespace tiletune
