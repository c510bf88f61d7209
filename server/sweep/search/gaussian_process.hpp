#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <span>
#include <vector>

namespace tiletune::sweep {

// A Gaussian process of unit variance over a fixed set of locations. Adding a point extends the Cholesky
// factor by a row, so both that and a prediction for every location cost locations times points.
class GaussianProcess {
 public:
  explicit GaussianProcess(size_t locations);
  GaussianProcess(const GaussianProcess&) = delete;
  GaussianProcess& operator=(const GaussianProcess&) = delete;
  ~GaussianProcess();

  const std::vector<size_t>& points() const { return points_; }
  void clear();

  // `distances` go from the point to every location, where correlation is exp(-distance).
  void add_point(size_t location, std::span<const float> distances);

  // The posterior mean at every location, given a value for each point. A point without a value is assumed to
  // match its prediction, so it only lowers the variance around it. The constant prior mean is fitted.
  std::vector<float> means(const std::vector<std::optional<float>>& values) const;
  std::span<const float> variances() const;

 private:
  struct Matrices;
  std::unique_ptr<Matrices> matrices_;
  std::vector<size_t> points_;
  std::vector<float> pivots_;  // The factor's diagonal.
};

}  // namespace tiletune::sweep
