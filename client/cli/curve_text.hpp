#pragma once

#include <string>

#include "db/train/curve.hpp"

// How `report` and `tables` print efficiencies.
namespace tiletune {

inline constexpr std::string_view kEfficiencyLegend =
    "Efficiency is speed over the winner's, given as the geometric mean (and the worst).\n";

inline constexpr std::string_view kShareLegend =
    "The percentage is the measured share: the pairs of list entry and problem whose outcome is known.\n";

inline constexpr std::string_view kHowToMeasureMore =
    "Under 100% the figures are lower bounds. `sweep --space quick` on the same problems times the "
    "entries.\n";

// "0.950 (0.77)", and for a list "0.950 (0.77) 93%".
std::string format_efficiency(const EfficiencySummary& summary);

}  // namespace tiletune
