// Refits the constants of the Hopper gemm's estimate to the times in snapshots, and compares them with the
// shipped ones on problems that were held out of the fit. docs/hopper-kernels.md explains the output.
//   build/fit_estimate db/tables/sm_90.snapshot.gz
#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "base/error.hpp"
#include "db/formats/snapshot/snapshot.hpp"
#include "kernels/space/builtin_config.hpp"
#include "kernels/space/space.hpp"
#include "scripts/bench/estimate_fit.hpp"

namespace tiletune::hopper_space {
namespace {

constexpr int kFolds = 4;

// By their index in the dataset, and empty for another family's.
std::vector<std::optional<HopperGemmConfig>> hopper_configs(const Dataset& dataset) {
  std::vector<std::optional<HopperGemmConfig>> configs(dataset.configs.size());
  for (size_t index = 0; index < configs.size(); ++index) {
    const BuiltinConfig config = parse_builtin_config(dataset.configs[index].text, dataset.op);
    if (!config.flaw && config.family->number == HopperGemmFamily::space.number)
      configs[index] = config_from_values<HopperGemmFamily>(config.values);
  }
  return configs;
}

void add_gemms(const Dataset& dataset, const Target& target, std::vector<TimedGemm>& gemms) {
  const auto configs = hopper_configs(dataset);
  for (const MeasuredProblem& measured : dataset.problems) {
    if (why_declined(measured.problem)) continue;
    TimedGemm gemm{.target = target, .problem = on_arch(measured.problem, target.arch).as<GemmProblem>()};
    for (const MeasuredConfig& result : measured.results) {
      const auto& config = configs[result.config];
      if (config && result.status == Status::ok && result.nanoseconds > 0 &&
          !HopperGemmFamily::space.why_not(target, gemm.problem, *config)) {
        gemm.configs.push_back({*config, result.nanoseconds});
      }
    }
    if (gemm.configs.size() > 1) gemms.push_back(std::move(gemm));
  }
}

std::vector<TimedGemm> read_gemms(std::span<char*> paths) {
  std::vector<TimedGemm> gemms;
  std::optional<Setup> first;
  for (const char* path : paths) {
    for (const Dataset& dataset : read_snapshot(file_input(path))) {
      const Setup& setup = dataset.setup;
      if (setup.kernels != kBuiltinKernels || dataset.op != gemm_op()) continue;
      const std::optional<Target> target = target_for(setup.device);
      if (!target || !HopperGemmFamily::space.runs_on(*target)) continue;
      if (!first) first = setup;
      if (setup.device != first->device || setup.method != first->method)
        throw InputError(
            fmt::format("{}: one fit takes the times of one device and one timing method", path));
      const std::string revision = kernel_revision(*target, dataset.op);
      fmt::print(
          "{}: {}, build {}{}\n", path, setup.device.name, setup.build,
          setup.build.starts_with(revision + "+") ? "" : " (stale: today's revision is " + revision + ")");
      add_gemms(dataset, *target, gemms);
    }
  }
  return gemms;
}

// Each problem's fold. One layer of a model is timed at many M and in several types, and those problems are
// much alike, so all with the same N and K go into one fold.
std::vector<int> folds_of(const std::vector<TimedGemm>& gemms) {
  std::map<std::pair<int64_t, int64_t>, int> fold_of_layer;
  for (const TimedGemm& gemm : gemms) fold_of_layer[{gemm.problem.n, gemm.problem.k}] = 0;
  if (fold_of_layer.size() < kFolds) {
    throw InputError(
        fmt::format("the fit needs Hopper gemm times for at least {} pairs of N and K, and has {}", kFolds,
                    fold_of_layer.size()));
  }
  int layers = 0;
  for (auto& [layer, fold] : fold_of_layer) fold = layers++ % kFolds;
  std::vector<int> folds;
  folds.reserve(gemms.size());
  for (const TimedGemm& gemm : gemms) folds.push_back(fold_of_layer.at({gemm.problem.n, gemm.problem.k}));
  return folds;
}

// Rounded to three digits, so that the constants that are scored are like those that are printed.
GemmCosts refit(std::span<const TimedGemm> gemms) {
  GemmCosts costs = fit_costs(gemms, kShippedGemmCosts);
  for (const CostField& field : kCostFields)
    costs.*field.member = std::stod(fmt::format("{:.3g}", costs.*field.member));
  return costs;
}

struct CrossValidation {
  std::vector<Score> shipped;
  std::vector<Score> refitted;
  std::vector<GemmCosts> fits;  // One for each fold.
};

CrossValidation cross_validate(const std::vector<TimedGemm>& gemms) {
  const std::vector<int> folds = folds_of(gemms);
  CrossValidation result;
  for (int fold = 0; fold < kFolds; ++fold) {
    std::vector<TimedGemm> training;
    std::vector<TimedGemm> held_out;
    for (size_t index = 0; index < gemms.size(); ++index)
      (folds[index] == fold ? held_out : training).push_back(gemms[index]);
    const auto add_scores = [&](const GemmCosts& costs, std::vector<Score>& scores) {
      const double gigahertz = fitted_gigahertz(training, costs);
      for (const TimedGemm& gemm : held_out) scores.push_back(score(gemm, costs, gigahertz));
    };
    result.fits.push_back(refit(training));
    add_scores(kShippedGemmCosts, result.shipped);
    add_scores(result.fits.back(), result.refitted);
  }
  return result;
}

double mean(const std::vector<Score>& scores, double Score::* member, int power = 1) {
  double sum = 0;
  for (const Score& each : scores) sum += std::pow(each.*member, power);
  return std::pow(sum / static_cast<double>(scores.size()), 1.0 / power);
}

int rank_at(std::vector<Score> scores, size_t percentile) {
  std::ranges::sort(scores, {}, &Score::winner_rank);
  return scores[(scores.size() - 1) * percentile / 100].winner_rank;
}

void print_scores(const CrossValidation& result) {
  const auto row = [&](std::string_view name, int decimals, const auto& measure) {
    fmt::print("{:<40}{:>10.{}f}{:>10.{}f}\n", name, static_cast<double>(measure(result.shipped)), decimals,
               static_cast<double>(measure(result.refitted)), decimals);
  };
  fmt::print("\n{:<40}{:>10}{:>10}\n", fmt::format("held out, in {} folds", kFolds), "shipped", "refitted");
  row("RMS log error within a problem", 4,
      [](const auto& all) { return mean(all, &Score::spread_error, 2); });
  row("RMS log error of a problem's mean", 4,
      [](const auto& all) { return mean(all, &Score::level_error, 2); });
  for (const size_t percentile : {50, 90, 99}) {
    row(fmt::format("winner's rank, {}th percentile", percentile), 0,
        [&](const auto& all) { return rank_at(all, percentile); });
  }
  row("mean efficiency of the first config", 4,
      [](const auto& all) { return mean(all, &Score::efficiency_of_1); });
  row("mean efficiency of the first 16", 4,
      [](const auto& all) { return mean(all, &Score::efficiency_of_16); });
}

void print_comparison(const std::vector<TimedGemm>& gemms, const GemmCosts& costs,
                      const std::vector<GemmCosts>& fold_fits) {
  fmt::print("\n{:<32}{:>10}{:>10}{:>7}{:>16}{:>10}\n", "fitted to all problems", "shipped", "refitted",
             "ratio", "in the folds", "problems");
  for (const CostField& field : kCostFields) {
    const double shipped = kShippedGemmCosts.*field.member;
    const auto [least, most] = std::ranges::minmax(fold_fits, {}, field.member);
    fmt::print("{:<32}{:>10}{:>10}{:>7.2f}{:>8.2f} to{:>5.2f}{:>10}\n", field.name, shipped,
               costs.*field.member, costs.*field.member / shipped, least.*field.member / shipped,
               most.*field.member / shipped, problems_affected(gemms, costs, field));
  }
  fmt::print("{:<32}{:>10.3f}{:>10.3f}\n", "implied clock rate, GHz",
             fitted_gigahertz(gemms, kShippedGemmCosts), fitted_gigahertz(gemms, costs));
}

void print_definition(const GemmCosts& costs) {
  fmt::print(
      "\n// For kernels/gemm/hopper/space/estimate.hpp:\ninline constexpr GemmCosts kShippedGemmCosts{{\n");
  for (const CostField& field : kCostFields) fmt::print("    .{} = {},\n", field.name, costs.*field.member);
  fmt::print("}};\n");
}

void run(std::span<char*> paths) {
  if (paths.empty() || std::string_view(paths.front()).starts_with("--"))
    throw InputError("usage: fit_estimate SNAPSHOT...");
  const std::vector<TimedGemm> gemms = read_gemms(paths);
  size_t times = 0;
  for (const TimedGemm& gemm : gemms) times += gemm.configs.size();
  fmt::print("{} times of Hopper configs, in {} problems\n", times, gemms.size());

  const CrossValidation result = cross_validate(gemms);
  print_scores(result);
  const GemmCosts costs = refit(gemms);
  print_comparison(gemms, costs, result.fits);
  print_definition(costs);
}

}  // namespace
}  // namespace tiletune::hopper_space

int main(int count, char** arguments) try {
  tiletune::hopper_space::run(std::span(arguments, count).subspan(1));
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
