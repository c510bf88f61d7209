#pragma once

#include <optional>
#include <string>
#include <vector>

#include "kernels/space/target.hpp"
#include "schemas/builtin_config.hpp"
#include "schemas/problem.hpp"

namespace tiletune {

// One kernel family's share of the config space. Problems arrive with their 8-bit float types resolved.
template <class ProblemType, class Config>
struct FamilySpace {
  bool (*runs_on)(const Target&);
  // Must be safe on any field values, and refuse a config whose unused fields are not 0.
  std::optional<std::string> (*why_not)(const Target&, const ProblemType&, const Config&);
  // Worth trying, the family's default first. Those that `why_not` refuses are dropped by the caller.
  std::vector<Config> (*candidates)(const Target&, const ProblemType&);
  // Applies to every problem of the input type. Null in a family that does not take every problem.
  Config (*universal)(const Target&, DataType);
  // Whether the earlier families are likelier to be fast on the problem. Null means never.
  bool (*gives_way)(const ProblemType&);
  // Clock cycles, roughly, for a config that applies. Null in a family without a model of time.
  double (*estimate)(const Target&, const ProblemType&, const Config&);
};

using GemmSpace = FamilySpace<GemmProblem, GemmConfig>;
using AttentionSpace = FamilySpace<AttentionProblem, AttentionConfig>;

extern const GemmSpace kCpuGemmSpace;
extern const GemmSpace kPortableGemmSpace;
extern const GemmSpace kHopperGemmSpace;
extern const AttentionSpace kCpuAttentionSpace;
extern const AttentionSpace kPortableAttentionSpace;
extern const AttentionSpace kHopperAttentionSpace;

}  // namespace tiletune
