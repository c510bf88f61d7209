#pragma once

#include <cstddef>
#include <functional>
#include <optional>
#include <vector>

namespace tiletune::sweep {

struct RaceResult {
  std::optional<size_t> winner;
  // Every sample of each entrant. One that failed in any round has none.
  std::vector<std::vector<double>> samples;
};

// Times one entrant for one round. Returns no samples if it failed.
using Lap = std::function<std::vector<double>(size_t entrant)>;

// Times the entrants in turns, and drops those that are slower beyond the noise, until one is left or the
// rest are tied. The tied entrant with the lowest number wins. A noisy device gets up to twice the usual
// rounds. Once `must_end` says so, the rounds so far decide.
RaceResult race(size_t entrants, int usual_rounds, const Lap& lap,
                const std::function<bool(int rounds)>& must_end);

}  // namespace tiletune::sweep
