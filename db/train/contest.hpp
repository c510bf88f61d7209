#pragma once

#include <functional>
#include <set>

#include "db/train/contenders.hpp"
#include "db/train/guesses.hpp"
#include "db/train/list_choice.hpp"

namespace tiletune {

// The problems that choose a list. Of very many, a sample is drawn in proportion to their weights.
struct ListedProblems {
  std::vector<const EfficiencyRow*> rows;
  std::vector<double> weights;
};

// The contenders for one list, with what is measured or guessed of each on every listed problem. It refers to
// the matrix, the forest and the names.
class Contest {
 public:
  Contest(const EfficiencyMatrix& matrix, const Forest& forest, const InputNames& names,
          std::set<std::string> wrong);

  // Passes over those that have entered, and those that may be wrong.
  void enter(const ConfigTexts& configs);

  const ListedProblems& listed() const { return listed_; }
  const ConfigTexts& configs() const { return configs_; }
  bool runs_any(const std::string& config) const;

  // Contenders, as indices into `configs`.
  std::vector<size_t> all() const;
  std::vector<size_t> that_have_worked() const;
  std::vector<size_t> timed_everywhere() const;
  ConfigTexts texts_of(std::span<const size_t> indices) const;

  // Each guess is multiplied by `trust`.
  ListChoice choice(double trust) const;

 private:
  bool may_be_wrong(const std::string& config) const;

  ListedProblems listed_;
  Op op_;
  std::optional<Target> target_;
  std::vector<Problem> extremes_;
  std::set<std::string> wrong_;
  Guesser guesser_;
  ConfigTexts configs_;
  std::set<std::string> entered_;
  std::vector<std::vector<Guesser::Cell>> cells_;  // By contender, and then by problem.
};

}  // namespace tiletune
