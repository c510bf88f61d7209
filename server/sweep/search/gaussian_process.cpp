#include "server/sweep/search/gaussian_process.hpp"

#include <Eigen/Core>
#include <algorithm>
#include <cmath>

namespace tiletune::sweep {
namespace {

constexpr float kNoiseVariance = 1e-3F;
constexpr Eigen::Index kColumnsPerGrowth = 64;

}  // namespace

struct GaussianProcess::Matrices {
  // Each location's covariances with the points, times the inverse Cholesky factor. For a location that is a
  // point, this is its row of the factor.
  Eigen::MatrixXf projections;
  Eigen::ArrayXf variances;
};

GaussianProcess::GaussianProcess(size_t locations) : matrices_(std::make_unique<Matrices>()) {
  matrices_->variances.setOnes(static_cast<Eigen::Index>(locations));
}

GaussianProcess::~GaussianProcess() = default;

void GaussianProcess::clear() {
  matrices_->variances.setOnes();
  points_.clear();
  pivots_.clear();
}

void GaussianProcess::add_point(size_t location, std::span<const float> distances) {
  auto& [projections, variances] = *matrices_;
  const Eigen::Index count = std::ssize(points_);
  if (count == projections.cols())
    projections.conservativeResize(variances.size(), count + kColumnsPerGrowth);

  const Eigen::VectorXf row = projections.row(location).head(count);
  const float pivot = std::sqrt(std::max(variances[location], 0.F) + kNoiseVariance);
  Eigen::VectorXf column = (-Eigen::ArrayXf::Map(distances.data(), variances.size())).exp();
  column.noalias() -= projections.leftCols(count) * row;
  projections.col(count) = column / pivot;
  variances -= projections.col(count).array().square();
  points_.push_back(location);
  pivots_.push_back(pivot);
}

std::vector<float> GaussianProcess::means(const std::vector<std::optional<float>>& values) const {
  const Eigen::MatrixXf& projections = matrices_->projections;
  const Eigen::Index count = std::ssize(points_);
  // Forward substitution, of the values and of a constant.
  Eigen::VectorXf weights = Eigen::VectorXf::Zero(count);
  Eigen::VectorXf ones = Eigen::VectorXf::Zero(count);
  for (Eigen::Index point = 0; point < count; ++point) {
    if (!values[point]) continue;
    const Eigen::VectorXf row = projections.row(points_[point]).head(count);
    weights[point] = (*values[point] - row.dot(weights)) / pivots_[point];
    ones[point] = (1 - row.dot(ones)) / pivots_[point];
  }
  const float level = ones.isZero() ? 0 : weights.dot(ones) / ones.squaredNorm();
  weights -= level * ones;

  std::vector<float> result(matrices_->variances.size(), level);
  Eigen::VectorXf::Map(result.data(), std::ssize(result)).noalias() += projections.leftCols(count) * weights;
  return result;
}

std::span<const float> GaussianProcess::variances() const {
  return {matrices_->variances.data(), static_cast<size_t>(matrices_->variances.size())};
}

}  // namespace tiletune::sweep
