#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

// Chooses the entries of a static list. All sums are whole numbers, so that every machine makes the same
// list.
namespace tiletune {

// Minus the logarithm of an efficiency, in ten-thousandths.
using Loss = int32_t;
Loss loss_of(double efficiency);

struct Contender {
  std::vector<Loss> losses;  // On each problem.
  bool runs_any_problem = false;
};

class ListChoice {
 public:
  // Weights are relative. A problem of weight 0 still gets an entry, once the others have theirs.
  ListChoice(std::vector<Contender> contenders, std::span<const double> weights);

  // The best list of the `allowed` contenders, as their indices. It ends when no other would help. Its first
  // four entries include one that runs any problem, if there is one.
  std::vector<size_t> choose(std::span<const size_t> allowed) const;

  // The most by which `list` trails `other` at the usual lengths, as a share of the mean efficiency.
  double shortfall(std::span<const size_t> list, std::span<const size_t> other) const;

 private:
  struct Pick {
    size_t contender = 0;
    int64_t gain = 0;
  };

  std::vector<Loss> losses_of(std::span<const size_t> list) const;
  int64_t total_loss(std::span<const size_t> list) const;
  int64_t gain_of(size_t contender, const std::vector<Loss>& reached) const;
  Pick best_addition(std::span<const size_t> list, std::span<const size_t> allowed) const;
  void extend(std::vector<size_t>& list, size_t size, std::span<const size_t> allowed) const;
  void exchange(std::vector<size_t>& list, size_t first, std::span<const size_t> allowed) const;
  void merge_universal(std::vector<size_t>& list, std::span<const size_t> allowed) const;
  void reorder(std::vector<size_t>& list, size_t first) const;

  std::vector<Contender> contenders_;
  std::vector<int64_t> weights_;
};

}  // namespace tiletune
