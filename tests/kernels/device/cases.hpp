#pragma once

#include <random>

#include "kernels/attention/verify/verifier.hpp"
#include "kernels/gemm/verify/verifier.hpp"
#include "tests/support/configs.hpp"

namespace tiletune::testing {

// One config on one problem and layout.
struct Case {
  std::string label;  // Enough to repeat it.
  std::function<std::vector<KernelSource>()> sources;
  std::function<Verdict(Workspace&)> check;
};

struct Spread {
  Family family = "cpu";
  uint64_t seed = 1;
  int64_t longest = 200;  // The usual dimension's bound. A few are several times as long.
};

class Dice {
 public:
  explicit Dice(uint64_t seed) : engine_(seed) {}

  int64_t between(int64_t least, int64_t most) {
    return least + static_cast<int64_t>(engine_() % (most - least + 1));
  }
  bool one_in(int64_t count) { return between(1, count) == 1; }
  template <class T>
  T among(std::initializer_list<T> choices) {
    return choices.begin()[between(0, std::ssize(choices) - 1)];
  }
  // Tiny, round or ragged.
  int64_t length(int64_t longest);

 private:
  std::mt19937_64 engine_;
};

enum class Padding { none, aligned, odd };

// For matrices of so many stored rows and columns. Lengths that are equal modulo 16 get equally aligned
// strides.
MatrixLayout padded_layout(Padding padding, DataType type, int64_t rows, int64_t columns);

// One of the candidates for `donor` that applies to `problem`, if any does.
std::optional<std::string> draw_config(Family family, const Target& target, const Problem& problem,
                                       const Problem& donor, Dice& dice);

// One problem of size 1 for each combination of types, scales and accumulation.
std::vector<GemmProblem> gemm_kinds();
// The four transposes take an 8-bit float through the four pairs of its own and its sibling's format.
GemmProblem random_gemm_kind(DataType type, int transposes, Dice& dice);
GemmProblem sized(GemmProblem kind, int64_t g, int64_t m, int64_t n, int64_t k);
GemmSetup random_setup(const GemmProblem& problem, Padding padding, uint64_t seed);
Case gemm_case(const Target& target, const GemmProblem& problem, const std::string& config,
               const GemmSetup& setup, int launches = 1);

// Every kind and transpose, each with a random config and layout, on three shapes that share its source.
std::vector<Case> gemm_spread(const Target& target, const Spread& spread);
// Epilogues, row and block scales and groups, alone and together, each of size 1.
std::vector<GemmProblem> gemm_forms();
// Like `gemm_spread`, for those.
std::vector<Case> gemm_form_spread(const Target& target, const Spread& spread);
// Groups that are empty, take every row or leave rows unused, and ends that are out of order or range.
std::vector<Case> gemm_group_edges(const Target& target, const Spread& spread);
// Cases on which other tuners have passed a wrong kernel or failed a right one.
std::vector<Case> gemm_pitfalls(const Target& target, const Spread& spread);

std::vector<AttentionProblem> attention_kinds();
AttentionProblem sized(AttentionProblem kind, int64_t queries, int64_t keys);
AttentionSetup random_setup(const AttentionProblem& problem, Padding padding, uint64_t seed);
// For a packed problem with these sequences. The one above gives it `sample_lengths`.
AttentionSetup random_setup(const AttentionProblem& problem, std::span<const SequenceLength> lengths,
                            Padding padding, uint64_t seed);
Case attention_case(const Target& target, const AttentionProblem& problem, const std::string& config,
                    const AttentionSetup& setup, int launches = 1);

// Every type with random features, configs and layouts, each on three shapes.
std::vector<Case> attention_spread(const Target& target, const Spread& spread);
std::vector<Case> attention_pitfalls(const Target& target, const Spread& spread);

// Parses a problem whose type is bf16, and whose batch and lengths are 1, unless the flags give them.
AttentionProblem attention_from(std::string_view flags);
// Packed, paged, latent, capped and masked attention, alone and together, each of size 1.
std::vector<AttentionProblem> attention_forms();
// One form on lengths, tables, strides and extents of every kind, which each label names first. Without
// `configs`, two of the family's are drawn. What a config declines is left out.
std::vector<Case> attention_form_cases(const Target& target, const Spread& spread,
                                       const AttentionProblem& form, std::vector<std::string> configs = {});

}  // namespace tiletune::testing
