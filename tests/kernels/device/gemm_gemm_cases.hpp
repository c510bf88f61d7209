#pragma once

#include <fmt/format.h>

#include "kernels/gemm_gemm/verify/verifier.hpp"
#include "tests/kernels/device/cases.hpp"

namespace tiletune::testing {

// The four bits of `transposes` are those of A, B, C and D.
inline GemmGemmProblem pair_kind(DataType type, int64_t transposes) {
  return {type, (transposes & 1) != 0, (transposes & 2) != 0, (transposes & 4) != 0, (transposes & 8) != 0};
}

inline GemmGemmProblem sized(const GemmGemmProblem& kind, int64_t g, int64_t m, int64_t k, int64_t n,
                             int64_t o) {
  return {kind.type, kind.trans_a, kind.trans_b, kind.trans_c, kind.trans_out, g, m, k, n, o};
}

inline GemmGemmLayout padded_layout(Padding padding, const GemmGemmProblem& p) {
  const auto matrix = [&](DataType type, int64_t rows, int64_t columns, bool transposed) {
    return padded_layout(padding, type, transposed ? columns : rows, transposed ? rows : columns);
  };
  return {matrix(p.type, p.m, p.k, p.trans_a), matrix(p.type, p.k, p.n, p.trans_b),
          matrix(p.type, p.n, p.o, p.trans_c), matrix(p.out_type(), p.m, p.o, p.trans_out)};
}

// It launches twice, since the second launch finds the scratch memory as the first left it.
inline Case pair_case(const Target& target, const GemmGemmProblem& problem, const std::string& config,
                      Padding padding = Padding::none, GemmGemmSetup setup = {}) {
  const GemmGemmLayout layout = padded_layout(padding, problem);
  setup.layout = layout;
  return {fmt::format("{} | {} | padding {}, seed {}, intermediate {}", config, to_string(Problem(problem)),
                      static_cast<int>(padding), setup.seed, setup.intermediate_rms),
          [=] { return GemmGemmDispatch::sources(target, problem, config, layout); },
          [=](Workspace& workspace) {
            GemmGemmVerifier verifier(workspace, problem, setup);
            return verifier.check(verifier.bind(config), 2);
          }};
}

}  // namespace tiletune::testing
