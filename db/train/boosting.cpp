#include "db/train/boosting.hpp"

#include <xgboost/c_api.h>

#include <algorithm>
#include <charconv>
#include <cmath>
#include <map>
#include <memory>
#include <stdexcept>

#include "base/interruption.hpp"
#include "base/shared_library.hpp"
#include "base/text.hpp"

namespace tiletune {
namespace {

constexpr size_t kFewestTrees = 300;
constexpr size_t kMostTrees = 900;
constexpr size_t kExamplesPerTree = 80;
constexpr size_t kMostProblems = 2000;
constexpr size_t kMostExamples = 120'000;
constexpr std::pair<const char*, const char*> kParameters[] = {
    {"objective", "reg:squarederror"},
    {"tree_method", "hist"},
    {"max_depth", "6"},
    {"eta", "0.06"},
    {"max_bin", "128"},
    {"base_score", "0"},
    {"seed", "1"},
    {"verbosity", "0"},
    // More threads would make the sums, and so the trees, depend on the machine.
    {"nthread", "1"}};
static_assert(Tree::kDepth == 6);

struct Examples {
  std::vector<Features> features;
  std::vector<float> labels;
  std::vector<size_t> problem_ends;
};

// Relative to the fastest time, since a tie goes to the config that comes first in the space.
std::vector<Efficiency> speeds_of(const EfficiencyRow& row) {
  const std::vector<MeasuredConfig>& results = row.measured->results;
  const std::vector<double> speeds = speeds_over_winner(results);
  const double fastest = std::ranges::max(speeds);
  std::vector<Efficiency> cells = row.cells;
  for (size_t place = 0; place < results.size(); ++place) {
    const auto cell = std::ranges::lower_bound(cells, results[place].config, {}, &Efficiency::config);
    if (results[place].status == Status::ok && speeds[place] > 0)
      cell->value = static_cast<float>(speeds[place] / fastest);
  }
  return cells;
}

// Samples at most `most` results. Half are the fastest configs, which matter most; the rest are evenly
// spaced.
std::vector<Efficiency> sample_of(const EfficiencyRow& row, size_t most) {
  std::vector<Efficiency> cells = speeds_of(row);
  if (cells.size() <= most) return cells;
  std::ranges::stable_sort(cells, std::greater(), &Efficiency::value);
  const size_t fastest = most / 2;
  for (size_t index = fastest; index < most; ++index) {
    cells[index] = cells[fastest + (index - fastest) * (cells.size() - fastest) / (most - fastest)];
  }
  cells.resize(most);
  return cells;
}

bool teaches(const EfficiencyRow& row) { return row.cells.size() > 1; }

Examples examples_of(const EfficiencyMatrix& matrix) {
  std::vector<const EfficiencyRow*> rows;
  for (const EfficiencyRow& row : matrix.rows) {
    if (teaches(row)) rows.push_back(&row);
  }
  const size_t count = std::min(rows.size(), kMostProblems);
  std::map<uint32_t, ConfigTraits> traits;
  const InputNames names = input_names_of(matrix);
  Examples examples;
  for (size_t index = 0; index < count; ++index) {
    throw_if_interrupted();
    const EfficiencyRow& row = *rows[index * rows.size() / count];
    const ProblemFeatures features(matrix.dataset->setup, row.problem(), names);
    for (const auto& [config, efficiency] : sample_of(row, kMostExamples / count)) {
      // Whether a built-in config applies can be computed, so the trees need not learn it.
      if (efficiency == 0 && matrix.dataset->setup.kernels == kBuiltinKernels) continue;
      const auto [known, is_new] = traits.try_emplace(config);
      if (is_new)
        known->second = traits_of(matrix.text_of(config), matrix.context(), matrix.dataset->fields, names);
      const Features example = features.with(matrix.text_of(config), known->second);
      examples.features.push_back(example);
      examples.labels.push_back(efficiency * efficiency * efficiency);
    }
    examples.problem_ends.push_back(examples.labels.size());
  }
  return examples;
}

struct Lesson {
  std::vector<float> labels;
  std::vector<float> weights;
};

// What the next tree is to learn. Only the order within a problem matters, so most of the error that all of a
// problem's configs share is forgiven. Configs count more if they are fast, or if the trees so far think so.
Lesson next_lesson(const Examples& examples, const float* predictions) {
  constexpr double kForgiven = 0.9;
  constexpr double kNearTheTop = 0.07;
  constexpr size_t kFewProblems = 50;
  Lesson lesson{examples.labels, examples.labels};
  // From few problems the trees learn better when only speed counts.
  if (examples.problem_ends.size() < kFewProblems) {
    for (float& weight : lesson.weights) weight = 1 + 4 * weight;
    return lesson;
  }
  std::vector<double> shared_errors;
  double all_errors = 0;
  double all_weights = 0;
  size_t first = 0;
  for (const size_t end : examples.problem_ends) {
    const float top = first < end ? *std::max_element(predictions + first, predictions + end) : 0;
    double errors = 0;
    double weights = 0;
    for (; first < end; ++first) {
      const double label = examples.labels[first];
      const double gap = (top - predictions[first]) / (2 * kNearTheTop);
      lesson.weights[first] =
          static_cast<float>(0.1 + label * label / 2 + 1 / ((1 + gap) * (1 + gap) * (1 + gap * gap / 2)));
      errors += lesson.weights[first] * (predictions[first] - label);
      weights += lesson.weights[first];
    }
    shared_errors.push_back(weights > 0 ? errors / weights : 0);
    all_errors += errors;
    all_weights += weights;
  }
  first = 0;
  for (size_t problem = 0; problem < shared_errors.size(); ++problem) {
    const auto forgiven = static_cast<float>(kForgiven * (shared_errors[problem] - all_errors / all_weights));
    for (; first < examples.problem_ends[problem]; ++first) lesson.labels[first] += forgiven;
  }
  return lesson;
}

double number_after(std::string_view line, std::string_view label) {
  const size_t at = line.find(label);
  double value = 0;
  if (at == std::string_view::npos ||
      std::from_chars(line.data() + at + label.size(), line.data() + line.size(), value).ec != std::errc()) {
    throw std::runtime_error("XGBoost described a tree in an unknown way: " + excerpt(line));
  }
  return value;
}

// XGBoost dumps one node per line, as "3:[f7<120.5] yes=7,no=8,missing=7" or "7:leaf=0.01". Our trees are
// complete, so a shallow leaf is stored in its rightmost descendant, where the default threshold of 0 leads.
Tree tree_from_dump(std::string_view dump) {
  Tree tree;
  std::map<double, size_t> places{{0, 0}};
  for (std::string_view line : split(trimmed(dump), '\n')) {
    line = trimmed(line);
    size_t place = places.at(number_after(line, ""));
    if (line.find("leaf=") != std::string_view::npos) {
      while (place < tree.splits.size()) place = 2 * place + 2;
      tree.leaves.at(place - tree.splits.size()) =
          static_cast<int16_t>(std::lround(std::clamp(number_after(line, "leaf="), -1.0, 1.0) * kScoreUnit));
      continue;
    }
    tree.splits.at(place) = {
        static_cast<uint16_t>(number_after(line, "[f")),
        static_cast<uint16_t>(std::clamp(std::ceil(number_after(line, "<")), 0.0, 65535.0))};
    places[number_after(line, "yes=")] = 2 * place + 1;
    places[number_after(line, "no=")] = 2 * place + 2;
  }
  return tree;
}

// Leaves out unused reserved features. XGBoost samples columns at each split, so they would change the trees.
size_t used_columns(const std::vector<Features>& rows) {
  size_t count = kUsualFeatureCount;
  for (const Features& row : rows) {
    for (size_t column = count; column < row.size(); ++column) {
      if (row[column] != 0) count = column + 1;
    }
  }
  return count;
}

Forest boost(const Examples& examples, const std::function<bool()>& is_cancelled) {
  static const SharedLibrary xgboost(
      {"libxgboost.so.0", "libxgboost.so.2", "libxgboost.so.3", "libxgboost.so"},
      "training a model needs XGBoost (Debian: libxgboost0)");
  const auto check = [](int code) {
    if (code != 0)
      throw std::runtime_error(std::string("XGBoost: ") + TILETUNE_FUNCTION(xgboost, XGBGetLastError)());
  };
  using Handle = std::unique_ptr<void, int (*)(void*)>;
  const size_t count = examples.labels.size();
  const size_t columns = used_columns(examples.features);
  std::vector<float> cells;
  cells.reserve(count * columns);
  for (const Features& row : examples.features) cells.insert(cells.end(), row.begin(), row.begin() + columns);
  DMatrixHandle data = nullptr;
  check(TILETUNE_FUNCTION(xgboost, XGDMatrixCreateFromMat_omp)(cells.data(), count, columns, NAN, &data, 1));
  const Handle data_owner(data, TILETUNE_FUNCTION(xgboost, XGDMatrixFree));
  const auto teach = [&](const Lesson& lesson) {
    check(TILETUNE_FUNCTION(xgboost, XGDMatrixSetFloatInfo)(data, "label", lesson.labels.data(), count));
    check(TILETUNE_FUNCTION(xgboost, XGDMatrixSetFloatInfo)(data, "weight", lesson.weights.data(), count));
  };
  teach(next_lesson(examples, examples.labels.data()));
  BoosterHandle booster = nullptr;
  check(TILETUNE_FUNCTION(xgboost, XGBoosterCreate)(&data, 1, &booster));
  const Handle booster_owner(booster, TILETUNE_FUNCTION(xgboost, XGBoosterFree));
  for (const auto& [name, value] : kParameters)
    check(TILETUNE_FUNCTION(xgboost, XGBoosterSetParam)(booster, name, value));
  // Many clues say the same, so a split needs to see few of them.
  const bool has_clues = columns > kCluesAt;
  check(
      TILETUNE_FUNCTION(xgboost, XGBoosterSetParam)(booster, "colsample_bynode", has_clues ? "0.25" : "0.5"));
  check(TILETUNE_FUNCTION(xgboost, XGBoosterSetParam)(booster, "min_child_weight", has_clues ? "3" : "1.5"));
  const auto rounds = static_cast<int>(std::clamp(count / kExamplesPerTree, kFewestTrees, kMostTrees));
  for (int round = 0; round < rounds && !is_cancelled(); ++round) {
    throw_if_interrupted();
    check(TILETUNE_FUNCTION(xgboost, XGBoosterUpdateOneIter)(booster, round, data));
    bst_ulong predicted = 0;
    const float* predictions = nullptr;
    check(TILETUNE_FUNCTION(xgboost, XGBoosterPredict)(booster, data, 0, 0, 0, &predicted, &predictions));
    teach(next_lesson(examples, predictions));
  }

  bst_ulong tree_count = 0;
  const char** dumps = nullptr;
  check(TILETUNE_FUNCTION(xgboost, XGBoosterDumpModel)(booster, "", 0, &tree_count, &dumps));
  Forest forest;
  for (const char* dump : std::span(dumps, tree_count)) forest.push_back(tree_from_dump(dump));
  return forest;
}

}  // namespace

bool has_enough_to_learn(const EfficiencyMatrix& matrix) {
  constexpr int kLeastProblems = 16;
  return std::ranges::count_if(matrix.rows, teaches) >= kLeastProblems;
}

Forest train_forest(const EfficiencyMatrix& matrix, const std::function<bool()>& is_cancelled) {
  return has_enough_to_learn(matrix) ? boost(examples_of(matrix), is_cancelled) : Forest();
}

}  // namespace tiletune
