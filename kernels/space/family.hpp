#pragma once

#include <functional>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "kernels/space/target.hpp"
#include "kernels/space/time_clues.hpp"
#include "schemas/perfconfig.hpp"

// A kernel family is one way to compute one operation. It is a struct with a `Config`, a `space` and a
// `plan`, and is listed in its operation's kernels.hpp. The space is pure, and is declared here. The plan
// launches kernels, and is declared in kernels/runtime/family_plan.hpp.
namespace tiletune {

template <class... Types>
struct TypeList {};

struct FieldFacts {
  std::string_view name;
  std::string_view meaning;
  FieldRole role = FieldRole::other;
  std::string_view v1_name;  // Where v1 calls it something else.
  // Set for every field that is added after the family's first release: the value under which the kernel does
  // what it did before. Strings without the field stand for this value.
  std::optional<int> if_absent;
  bool can_be_automatic = false;  // Whether 0 leaves its value to the family's `settlings`.
};

template <class Config>
struct Field {
  int Config::* member;
  FieldFacts facts;
};

constexpr FieldFacts or_automatic(FieldFacts facts) {
  facts.can_be_automatic = true;
  return facts;
}

struct V1Constant {
  std::string_view name;
  int value;
};

// Problems arrive with their 8-bit float types resolved.
template <class ProblemType, class Config>
struct FamilySpace {
  int number;  // The first value of its perfconfigs.
  std::string_view name;
  std::span<const Field<Config>> fields;  // In the order of a v2 string, so a new one goes last.
  bool is_in_v1 = false;
  std::span<const V1Constant> v1_constants;  // Fields of v1 that it lacks are 0, apart from these.

  bool (*runs_on)(const Target&);
  // Starts at 1, and goes up when a change to the kernels or the plan can change a time on such a target.
  int (*revision)(const Target&);
  // Must be safe on any field values.
  std::optional<std::string> (*why_not)(const Target&, const ProblemType&, const Config&);
  // Worth trying, the family's default first. Those that `why_not` refuses are dropped by the caller.
  std::vector<Config> (*candidates)(const Target&, const ProblemType&);
  // Applies to every problem of the input type. Null in a family that does not take every problem.
  Config (*universal)(const Target&, DataType) = nullptr;
  // Whether the earlier families are likelier to be fast on the problem. Null means never.
  bool (*gives_way)(const ProblemType&) = nullptr;
  // Clock cycles, roughly, for a config that applies. Null in a family without a model of time.
  double (*estimate)(const Target&, const ProblemType&, const Config&) = nullptr;
  TimeClues (*clues)(const Target&, const ProblemType&, const Config&) = nullptr;
  // At least one way to fill in a config's automatic fields, the likeliest to be fast first. The first that
  // applies is taken, and the other functions get only that. Must be safe on any field values.
  std::vector<Config> (*settlings)(const Target&, const ProblemType&, const Config&) = nullptr;
};

// The settlings of a family whose only automatic field is its split. `with_splits` gets an unsplit config
// that applies, and gives its splits in order.
template <class ProblemType, class Config, class WithSplits>
std::vector<Config> split_settlings(const FamilySpace<ProblemType, Config>& space, const Target& target,
                                    const ProblemType& problem, Config config,
                                    const WithSplits& with_splits) {
  for (const Field<Config>& field : space.fields) {
    if (field.facts.can_be_automatic) config.*field.member = 1;
  }
  if (space.why_not(target, problem, config)) return {config};
  std::vector<Config> configs = with_splits(target, problem, config);
  configs.push_back(config);
  return configs;
}

// A config as the values of its family's fields.
using FieldValues = std::vector<int>;

// A family's space for code that knows neither its problem type nor its config type.
struct KernelFamily {
  int number = 0;
  std::string_view name;
  std::vector<FieldFacts> fields;
  bool is_in_v1 = false;
  std::span<const V1Constant> v1_constants;

  bool (*runs_on)(const Target&) = nullptr;
  int (*revision)(const Target&) = nullptr;
  std::optional<std::string> (*why_not)(const Target&, const Problem&, const FieldValues&) = nullptr;
  // Visits the candidates that apply, until `visit` returns false.
  void (*for_each_candidate)(const Target&, const Problem&,
                             const std::function<bool(const FieldValues&)>& visit) = nullptr;
  std::optional<FieldValues> (*universal)(const Target&, DataType) = nullptr;
  bool (*gives_way)(const Problem&) = nullptr;
  std::optional<double> (*estimate)(const Target&, const Problem&, const FieldValues&) = nullptr;
  TimeClues (*clues)(const Target&, const Problem&, const FieldValues&) = nullptr;
  FieldValues (*settle)(const Target&, const Problem&, const FieldValues&) = nullptr;
};

template <class Family>
typename Family::Config config_from_values(const FieldValues& values) {
  typename Family::Config config;
  for (size_t index = 0; index < values.size(); ++index)
    config.*Family::space.fields[index].member = values[index];
  return config;
}

template <class Family>
FieldValues values_of_config(const typename Family::Config& config) {
  FieldValues values;
  values.reserve(Family::space.fields.size());
  for (const auto& field : Family::space.fields) values.push_back(config.*field.member);
  return values;
}

template <class Family>
KernelFamily erase_types() {
  using Details = typename Family::ProblemType;
  KernelFamily family{
      .number = Family::space.number,
      .name = Family::space.name,
      .is_in_v1 = Family::space.is_in_v1,
      .v1_constants = Family::space.v1_constants,
      .runs_on = Family::space.runs_on,
      .revision = Family::space.revision,
      .why_not =
          [](const Target& target, const Problem& problem, const FieldValues& values) {
            return Family::space.why_not(target, problem.as<Details>(), config_from_values<Family>(values));
          },
      .for_each_candidate =
          [](const Target& target, const Problem& problem,
             const std::function<bool(const FieldValues&)>& visit) {
            const auto& details = problem.as<Details>();
            for (const auto& config : Family::space.candidates(target, details)) {
              if (!Family::space.why_not(target, details, config) && !visit(values_of_config<Family>(config)))
                return;
            }
          },
      .universal = [](const Target& target, DataType type) -> std::optional<FieldValues> {
        if (Family::space.universal == nullptr) return std::nullopt;
        return values_of_config<Family>(Family::space.universal(target, type));
      },
      .gives_way =
          [](const Problem& problem) {
            return Family::space.gives_way != nullptr && Family::space.gives_way(problem.as<Details>());
          },
      .estimate = [](const Target& target, const Problem& problem,
                     const FieldValues& values) -> std::optional<double> {
        if (Family::space.estimate == nullptr) return std::nullopt;
        return Family::space.estimate(target, problem.as<Details>(), config_from_values<Family>(values));
      },
      .clues =
          [](const Target& target, const Problem& problem, const FieldValues& values) {
            if (Family::space.clues == nullptr) return TimeClues();
            return Family::space.clues(target, problem.as<Details>(), config_from_values<Family>(values));
          },
      .settle =
          [](const Target& target, const Problem& problem, const FieldValues& values) {
            const auto& details = problem.as<Details>();
            const auto configs = Family::space.settlings(target, details, config_from_values<Family>(values));
            for (const auto& config : configs) {
              if (!Family::space.why_not(target, details, config)) return values_of_config<Family>(config);
            }
            return values_of_config<Family>(configs.back());
          }};
  for (const auto& field : Family::space.fields) family.fields.push_back(field.facts);
  return family;
}

template <class... Families>
std::vector<KernelFamily> erase_types(TypeList<Families...> /*families*/) {
  return {erase_types<Families>()...};
}

}  // namespace tiletune
