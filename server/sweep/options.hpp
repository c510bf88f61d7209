#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace tiletune::sweep {

enum class Space { quick, smart, full };

inline constexpr double kLeastBudget = 0.001;

// What a sweep was asked to do. See docs/sweeps.md.
struct SweepOptions {
  std::vector<std::string> problems;      // Distinct, in canonical text.
  std::map<std::string, double> weights;  // Those that are not 1, by problem.
  std::optional<double> budget;           // In seconds.
  Space space = Space::smart;
  std::optional<size_t> evals;
  size_t ranked = 0;  // How many of the configs that are ranked best for a problem are tried first.
  uint64_t seed = 0;
  double timeout = 60;  // The limit for one measurement, in seconds.
  double wait = 3600;   // How long to wait for a busy device, in seconds.
  bool retry_failed = false;
  bool remeasure = false;
  bool merge = true;
  bool sustain = true;  // Long kernels' leaders race again under load, where the runner can do that.
  bool stale = false;
  bool cross = false;
  bool from_database = false;  // No problem was named, so `stale` and `cross` use the stored ones.
  size_t misses = 0;           // How many of the most requested misses to add when the sweep is submitted.
  size_t shard_index = 0;
  size_t shard_count = 1;

  // Which of the service's devices take part. Empty means any.
  std::vector<std::string> devices;
  std::string arch;
  std::string kernels;

  std::optional<std::string> note_on_expansions;  // For whoever submitted it. It is not stored.

  // Such a sweep times what each problem was served, and so knows what it saved.
  bool is_weighted() const { return budget || !weights.empty(); }
  double weight_of(const std::string& problem) const {
    return weights.contains(problem) ? weights.at(problem) : 1;
  }
};

// An entry of a request's "problems". A whole weight is spelled -perf_priority, which daemons of earlier
// releases pass over. They refuse -weight, and a list has weights as soon as it repeats a line.
std::string request_line(const std::string& problem, double weight);

// Parses the body of POST /v1/sweeps, expanding its problem lines. Throws InputError, naming the field.
SweepOptions read_options(std::string_view body);

// Whether this is a single-valued field of that body.
bool is_scalar_option(std::string_view name);

// Convert to and from the JSON that the sweep queue stores.
std::string to_stored(const SweepOptions& options);
// As a release without weights stored the same command. Under a budget they stay, as they decide what is
// tuned.
std::string to_stored_without_weights(SweepOptions options);
SweepOptions from_stored(std::string_view text);
// Quicker, since it leaves the problems out.
SweepOptions from_stored_without_problems(std::string_view text);

// This shard's problems, in input order. The partition ignores that order, and keeps f16/bf16 twins together.
std::vector<std::string> shard_of(const std::vector<std::string>& problems, const SweepOptions& options);

}  // namespace tiletune::sweep
