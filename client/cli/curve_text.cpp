#include "client/cli/curve_text.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace tiletune {

std::string format_efficiency(const EfficiencySummary& summary) {
  std::string text = fmt::format("{:.3f} ({:.2f})", summary.mean, summary.worst);
  // 100% must mean that nothing is missing.
  if (const auto share = summary.measured)
    text += fmt::format(" {:.0f}%", *share < 1 ? std::min(100 * *share, 99.0) : 100);
  return text;
}

}  // namespace tiletune
