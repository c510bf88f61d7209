#pragma once

#include <algorithm>

#include "kernels/space/target.hpp"
#include "schemas/ops/gemm.hpp"

// How many tiles a gemm has. With groups the host knows only the most that it can have, and the usual number.
// A gated tile has block_n / 2 columns of D, so gating changes no count.
namespace tiletune::tiled {

// The Bs that one batch entry can use.
inline int64_t busy_groups(const GemmProblem& problem) {
  return std::clamp<int64_t>(problem.groups, 1, problem.m);
}

// The rows that share a B: M, or the mean group's.
inline int64_t usual_rows(const GemmProblem& problem) { return ceil_div(problem.m, busy_groups(problem)); }

// At worst, each group's last tile has one row.
inline int64_t most_tile_rows(const GemmProblem& problem, int block_m) {
  return busy_groups(problem) + (problem.m - busy_groups(problem)) / block_m;
}

// A group's last tile is half empty on average, and a short group still takes a whole one.
inline int64_t usual_tile_rows(const GemmProblem& problem, int block_m) {
  const int64_t groups = busy_groups(problem);
  return std::max(groups, ceil_div(problem.m + (groups - 1) * (block_m / 2), block_m));
}

struct TileCounts {
  int64_t most;
  int64_t usual;
};

// Over the whole batch. The cap keeps the product in range, and is far more than any limit that looks at it.
inline TileCounts count_tiles(const GemmProblem& problem, int block_m, int block_n) {
  constexpr int64_t kPlenty = int64_t{1} << 30;
  const auto tiles = [&](int64_t rows) {
    return std::min(rows * ceil_div(problem.n, block_n), kPlenty) * problem.g;
  };
  return {tiles(most_tile_rows(problem, block_m)), tiles(usual_tile_rows(problem, block_m))};
}

}  // namespace tiletune::tiled
