#include "server/sweep/options.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <map>
#include <nlohmann/json.hpp>
#include <set>

#include "base/text.hpp"
#include "schemas/workload.hpp"
#include "server/service/json.hpp"

namespace tiletune::sweep {
namespace {

using nlohmann::json;

constexpr size_t kMostProblems = 100'000;
constexpr int64_t kMostShards = 1'000'000;
constexpr double kLongestSeconds = 30 * 24 * 3600.0;
constexpr std::array<std::string_view, 3> kSpaces{"quick", "smart", "full"};
constexpr std::array<std::string_view, 17> kScalarFields{
    "space", "evals",  "seed",  "timeout", "wait",    "retry_failed", "remeasure", "no_merge", "stale",
    "cross", "misses", "shard", "arch",    "kernels", "no_sustain",   "budget",    "ranked"};

void check_fields(const json& body) {
  for (const auto& [name, value] : body.items()) {
    if (name == "problems" || name == "device") continue;
    if (name == "runner" || name == "runners") {
      throw InputError(name + ": a runner is never named over HTTP; give --runner to `tiletune serve`");
    }
    if (!is_scalar_option(name)) throw InputError(excerpt(name) + " is not an option of a sweep");
    if (value.is_structured()) throw InputError(name + ": expected one value, not a list or an object");
  }
}

std::vector<std::string> texts_in(const json& body, const char* name) {
  const json value = body.value(name, json());
  if (value.is_object() ||
      !std::all_of(value.begin(), value.end(), [](const json& one) { return one.is_string(); })) {
    throw InputError(fmt::format("{}: expected a list of strings", name));
  }
  return {value.begin(), value.end()};
}

void read_problems(const json& body, SweepOptions& options) {
  if (body.contains("problems") && !body["problems"].is_array())
    throw InputError("problems: expected a list of strings");
  const std::vector<std::string> lines = texts_in(body, "problems");
  Workload workload;
  for (size_t index = 0; index < lines.size(); ++index) {
    try {
      workload.add_line(lines[index]);
    } catch (const InputError& error) {
      throw InputError(fmt::format("problems[{}]: {}", index, error.what()));
    }
    if (workload.problems().size() > kMostProblems) {
      throw InputError(fmt::format("problems: a sweep takes at most {}; split the list", kMostProblems));
    }
  }
  for (const auto& [problem, weight] : workload.problems()) {
    options.problems.push_back(to_string(problem));
    if (weight != 1) options.weights.emplace(to_string(problem), weight);
  }
  options.note_on_expansions = workload.note_on_expansions();
}

// Schedulers count from 0 or from 1, so shard N of N is shard 0.
void read_shard(const std::string& text, SweepOptions& options) {
  const std::vector<std::string_view> parts = split(text, '/');
  const int64_t index = to_integer(parts.front()).value_or(-1);
  const int64_t count = parts.size() == 2 ? to_integer(parts.back()).value_or(0) : 0;
  if (count < 1 || count > kMostShards || index < 0 || index > count) {
    throw InputError(fmt::format("shard: {} is not I/N with I from 0 to N-1, or from 1 to N", excerpt(text)));
  }
  options.shard_index = index % count;
  options.shard_count = count;
}

SweepOptions options_in(const json& body) {
  const Params params = scalar_fields(body);
  SweepOptions options;
  read_problems(body, options);
  const std::string space = params.text("space").value_or("smart");
  const auto named = std::ranges::find(kSpaces, space);
  if (named == kSpaces.end())
    throw InputError(fmt::format("space: {} is not quick, smart or full", excerpt(space)));
  options.space = static_cast<Space>(named - kSpaces.begin());
  options.evals = params.integer("evals", 1, INT32_MAX);
  options.ranked = params.integer("ranked", 1, INT32_MAX).value_or(0);
  options.seed = params.integer("seed", 0, INT64_MAX).value_or(0);
  options.timeout = params.real("timeout", 0.001, kLongestSeconds).value_or(options.timeout);
  options.wait = params.real("wait", 0, kLongestSeconds).value_or(options.wait);
  options.budget = params.real("budget", kLeastBudget, kLongestSeconds);
  options.retry_failed = params.flag("retry_failed");
  options.remeasure = params.flag("remeasure");
  options.merge = !params.flag("no_merge");
  options.sustain = !params.flag("no_sustain");
  options.stale = params.flag("stale");
  options.cross = params.flag("cross");
  options.misses = params.integer("misses", 1, kMostProblems).value_or(0);
  // In the stored form the misses are already among the problems, so it records this flag explicitly.
  options.from_database =
      params.flag("from_database", options.problems.empty() && (options.stale || options.cross));
  if (const auto shard = params.text("shard")) read_shard(*shard, options);
  options.devices = texts_in(body, "device");
  if (const std::string arch = params.text("arch").value_or(""); !arch.empty())
    options.arch = canonical_arch(arch);
  options.kernels = params.text("kernels").value_or("");
  return options;
}

}  // namespace

SweepOptions read_options(std::string_view body) {
  const json object = parse_json_object(body);
  check_fields(object);
  SweepOptions options = options_in(object);
  if (options.problems.empty() && options.misses == 0 && !options.from_database) {
    throw InputError("problems: there is none to tune; name some, or use stale, cross or misses");
  }
  return options;
}

bool is_scalar_option(std::string_view name) { return std::ranges::count(kScalarFields, name) > 0; }

std::string request_line(const std::string& problem, double weight) {
  if (weight == 1) return problem;
  if (weight > kLargestSize || weight != std::floor(weight)) return weighted_line(problem, weight);
  return fmt::format("{} -perf_priority {}", problem, static_cast<int64_t>(weight));
}

std::string to_stored(const SweepOptions& options) {
  std::vector<std::string> lines = options.problems;
  for (std::string& line : lines) line = request_line(line, options.weight_of(line));
  json body{{"problems", lines},
            {"space", kSpaces.at(static_cast<size_t>(options.space))},
            {"seed", options.seed},
            {"timeout", options.timeout},
            {"wait", options.wait},
            {"retry_failed", options.retry_failed},
            {"remeasure", options.remeasure},
            {"no_merge", !options.merge},
            {"stale", options.stale},
            {"cross", options.cross},
            {"shard", fmt::format("{}/{}", options.shard_index, options.shard_count)},
            {"device", options.devices},
            {"arch", options.arch},
            {"kernels", options.kernels}};
  if (!options.sustain) body["no_sustain"] = true;
  if (options.budget) body["budget"] = *options.budget;
  if (options.evals) body["evals"] = *options.evals;
  if (options.ranked > 0) body["ranked"] = options.ranked;
  if (options.misses > 0) body.update({{"misses", options.misses}, {"from_database", options.from_database}});
  return body.dump();
}

std::string to_stored_without_weights(SweepOptions options) {
  if (!options.budget) options.weights.clear();
  return to_stored(options);
}

SweepOptions from_stored(std::string_view text) { return options_in(parse_json_object(text)); }

SweepOptions from_stored_without_problems(std::string_view text) {
  json body = parse_json_object(text);
  body.erase("problems");
  return options_in(body);
}

std::vector<std::string> shard_of(const std::vector<std::string>& problems, const SweepOptions& options) {
  if (options.shard_count == 1) return problems;
  std::map<std::string, std::vector<std::string>> twins;
  for (const std::string& problem : problems) {
    const std::optional<Problem> twin = options.merge ? merge_twin(parse_problem(problem)) : std::nullopt;
    twins[twin ? std::min(problem, to_string(*twin)) : problem].push_back(problem);
  }
  std::set<std::string> chosen;
  size_t turn = 0;
  for (const auto& [first, both] : twins) {
    if (turn++ % options.shard_count == options.shard_index) chosen.insert(both.begin(), both.end());
  }
  std::vector<std::string> shard = problems;
  std::erase_if(shard, [&](const std::string& problem) { return !chosen.contains(problem); });
  return shard;
}

}  // namespace tiletune::sweep
