#include "scripts/bench/estimate_fit.hpp"

#include <Eigen/Cholesky>
#include <Eigen/Core>
#include <algorithm>
#include <cmath>
#include <utility>

// A config's error is log(estimated cycles / measured nanoseconds) - log(clock rate). The fit splits the
// errors of a problem into their mean, the level, and what remains, the spread. It minimizes
//
//   the sum over problems of (spread^2 + kLevelWeight^2 * level^2) + kPull^2 * |log(constants / start)|^2.
//
// The clock rate is unknown, so it is fitted too. It does not simply trade against the constants, because the
// tensor cores' rate in cycles is fixed in the estimate.
namespace tiletune::hopper_space {
namespace {

// The level cannot change the order of a problem's configs, and it holds whatever the model leaves out, such
// as a clock that falls at the power limit. It keeps some weight, because the space is cut off at a ratio of
// estimates, and the spread alone says little about costs that all configs pay.
constexpr double kLevelWeight = 0.25;
// A config's weight is (the winner's time / its time) to this power, as the order matters most at the front.
constexpr double kFastConfigPower = 2;
// Keeps a constant that the times say little about from running off to zero or infinity. Doubling a constant
// costs as much as a spread of 0.7% in one problem.
constexpr double kPull = 0.01;

constexpr int kCosts = kCostFields.size();
constexpr int kClock =
    kCosts;  // The unknowns are the logarithms of the constants, and then of the clock rate.
using Unknowns = Eigen::VectorXd;

GemmCosts costs_of(const Unknowns& unknowns) {
  GemmCosts costs{};
  for (int index = 0; index < kCosts; ++index) costs.*kCostFields[index].member = std::exp(unknowns[index]);
  return costs;
}

double cycles_of(const TimedGemm& gemm, const TimedConfig& timed, const GemmCosts& costs) {
  return estimate_cycles(gemm.target, gemm.problem, timed.config, costs);
}

double least_time(const TimedGemm& gemm) {
  return std::ranges::min(gemm.configs, {}, &TimedConfig::nanoseconds).nanoseconds;
}

// They sum to 1, so every problem counts the same however many configs it has.
Eigen::ArrayXd weights_of(const TimedGemm& gemm) {
  const double least = least_time(gemm);
  Eigen::ArrayXd weights(gemm.configs.size());
  for (Eigen::Index index = 0; index < weights.size(); ++index)
    weights[index] = std::pow(least / gemm.configs[index].nanoseconds, kFastConfigPower);
  return weights / weights.sum();
}

Eigen::ArrayXd log_cycles_per_nanosecond(const TimedGemm& gemm, const GemmCosts& costs) {
  Eigen::ArrayXd logs(gemm.configs.size());
  for (Eigen::Index index = 0; index < logs.size(); ++index)
    logs[index] = std::log(cycles_of(gemm, gemm.configs[index], costs) / gemm.configs[index].nanoseconds);
  return logs;
}

// The sum of their squares is the problem's share of the loss.
Eigen::VectorXd residuals(const TimedGemm& gemm, const Eigen::ArrayXd& weights, const Unknowns& unknowns) {
  const Eigen::ArrayXd errors = log_cycles_per_nanosecond(gemm, costs_of(unknowns)) - unknowns[kClock];
  const double level = (weights * errors).sum();
  return weights.sqrt() * (errors - level + kLevelWeight * level);
}

// The loss near a point, as Gauss-Newton approximates it.
struct NormalEquations {
  Eigen::MatrixXd curvature;
  Eigen::VectorXd gradient;
};

class Loss {
 public:
  Loss(std::span<const TimedGemm> gemms, const Unknowns& start)
      : gemms_(gemms), start_(start), pull_(Unknowns::Constant(start.size(), kPull * kPull)) {
    pull_[kClock] = 0;
    for (const TimedGemm& gemm : gemms) weights_.push_back(weights_of(gemm));
  }

  double at(const Unknowns& unknowns) const {
    double sum = pull_.dot((unknowns - start_).cwiseAbs2());
    for (size_t index = 0; index < gemms_.size(); ++index)
      sum += residuals(gemms_[index], weights_[index], unknowns).squaredNorm();
    return sum;
  }

  NormalEquations near(const Unknowns& unknowns) const {
    constexpr double kStep = 1e-5;
    NormalEquations equations{pull_.asDiagonal(), pull_.cwiseProduct(unknowns - start_)};
    for (size_t index = 0; index < gemms_.size(); ++index) {
      const Eigen::VectorXd here = residuals(gemms_[index], weights_[index], unknowns);
      Eigen::MatrixXd slopes(here.size(), unknowns.size());
      for (Eigen::Index unknown = 0; unknown < unknowns.size(); ++unknown) {
        Unknowns moved = unknowns;
        moved[unknown] += kStep;
        slopes.col(unknown) = (residuals(gemms_[index], weights_[index], moved) - here) / kStep;
      }
      equations.curvature += slopes.transpose().lazyProduct(slopes);
      equations.gradient += slopes.transpose().lazyProduct(here);
    }
    return equations;
  }

 private:
  std::span<const TimedGemm> gemms_;
  std::vector<Eigen::ArrayXd> weights_;
  Unknowns start_;
  Unknowns pull_;
};

// Levenberg-Marquardt. The unknowns are all logarithms, so one damping suits them all.
Unknowns minimize(const Loss& loss, Unknowns unknowns) {
  constexpr int kMostSteps = 40;
  constexpr double kLeastGain = 1e-4;
  constexpr double kMostDamping = 1e9;
  double damping = 0.1;
  double value = loss.at(unknowns);
  for (int step = 0; step < kMostSteps; ++step) {
    const NormalEquations equations = loss.near(unknowns);
    const double before = value;
    while (value == before && damping < kMostDamping) {
      Eigen::MatrixXd damped = equations.curvature;
      damped.diagonal().array() += damping;
      const Unknowns tried = unknowns - damped.ldlt().solve(equations.gradient);
      // Where a step makes an estimate negative, the loss is NaN and the step is refused.
      if (const double tried_value = loss.at(tried); tried_value < value) {
        unknowns = tried;
        value = tried_value;
        damping /= 10;
      } else {
        damping *= 10;
      }
    }
    if (before - value <= kLeastGain * before) break;
  }
  return unknowns;
}

}  // namespace

GemmCosts fit_costs(std::span<const TimedGemm> gemms, const GemmCosts& start) {
  Unknowns unknowns(kCosts + 1);
  for (int index = 0; index < kCosts; ++index) unknowns[index] = std::log(start.*kCostFields[index].member);
  unknowns[kClock] = std::log(fitted_gigahertz(gemms, start));
  return costs_of(minimize(Loss(gemms, unknowns), unknowns));
}

double fitted_gigahertz(std::span<const TimedGemm> gemms, const GemmCosts& costs) {
  double sum = 0;
  for (const TimedGemm& gemm : gemms)
    sum += (weights_of(gemm) * log_cycles_per_nanosecond(gemm, costs)).sum();
  return std::exp(sum / static_cast<double>(gemms.size()));
}

int problems_affected(std::span<const TimedGemm> gemms, const GemmCosts& costs, const CostField& field) {
  GemmCosts moved = costs;
  moved.*field.member *= 1.01;
  return static_cast<int>(std::ranges::count_if(gemms, [&](const TimedGemm& gemm) {
    return std::ranges::any_of(gemm.configs, [&](const TimedConfig& timed) {
      return cycles_of(gemm, timed, moved) != cycles_of(gemm, timed, costs);
    });
  }));
}

Score score(const TimedGemm& gemm, const GemmCosts& costs, double gigahertz) {
  // Snapshots list configs by time, so a tie that kept their order would flatter the estimate.
  std::vector<TimedConfig> order = gemm.configs;
  std::ranges::sort(order, {}, [&](const TimedConfig& timed) {
    return std::pair(cycles_of(gemm, timed, costs), timed.config);
  });
  const auto fastest_of_first = [&](size_t count) {
    return std::ranges::min_element(order.begin(), order.begin() + std::min(count, order.size()), {},
                                    &TimedConfig::nanoseconds);
  };
  const auto winner = fastest_of_first(order.size());
  const Eigen::ArrayXd errors = log_cycles_per_nanosecond(gemm, costs) - std::log(gigahertz);
  return {.level_error = errors.mean(),
          .spread_error = std::sqrt((errors - errors.mean()).square().mean()),
          .winner_rank = static_cast<int>(winner - order.begin()) + 1,
          .efficiency_of_1 = winner->nanoseconds / order.front().nanoseconds,
          .efficiency_of_16 = winner->nanoseconds / fastest_of_first(16)->nanoseconds};
}

}  // namespace tiletune::hopper_space
