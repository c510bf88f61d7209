#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "db/select/learned/forest.hpp"

namespace tiletune {

// Increment this when the text format or the features change, so that stored rankers are retrained.
inline constexpr int kRankerFormat = 1;
// The database marks a training with this instead if a model uses more than the usual features. The first
// release cannot read such a model, and then predicts from near shapes.
inline constexpr int kWideRankerFormat = 2;

// Input types that share a list and a model, in DataType's order.
using TypeGroup = std::vector<DataType>;
std::string to_string(const TypeGroup& types);  // "f16+bf16"
TypeGroup parse_type_group(std::string_view text);

struct RankerConfig {
  std::string text;
  TypeGroup measured_types;
  bool is_timed_everywhere = false;  // Known only of the list's entries.
};

struct RankerWinner {
  std::string problem;
  std::string perfconfig;
  double nanoseconds = 0;  // 0 without a time.
};

// The model and list trained on one series and one group of types. Both the database and the embedded tables
// store rankers as text. Only embedded tables fill in `plain_list`, `winners`, `wrong` and the hashes.
struct Ranker {
  Setup setup;
  Op op;
  TypeGroup types;
  std::string snapshot_hash;
  std::string model_hash;
  std::vector<std::string> fields;
  InputNames inputs;
  // The first `list_size` are the static list; the rest are further candidates.
  std::vector<RankerConfig> configs;
  size_t list_size = 0;
  // Configs that the model would list, but that have not been timed on every problem.
  std::vector<std::string> untimed;
  std::vector<std::string> plain_list;  // Where the list has automatic entries, the best one without any.
  std::vector<RankerWinner> winners;    // Sorted by problem.
  std::vector<std::string> wrong;       // The configs that gave a wrong result on some problem.
  Forest forest;                        // Empty if there was too little data to train on.

  const RankerWinner* winner_of(const Problem& problem) const;
};

std::string ranker_text(const Ranker& ranker);

enum class RankerPart { header, whole };
// Throws InputError, whose message starts with the line's number.
Ranker parse_ranker(std::string_view text, RankerPart part = RankerPart::whole);

// A ranker that is ready to answer. It is thread-safe.
class Predictor {
 public:
  explicit Predictor(Ranker ranker);

  const Ranker& ranker() const { return ranker_; }
  std::vector<std::string> list(DataType type) const;

  // Configs for the problem, the best first. Without a model, these are the winners of near shapes, followed
  // by the static list. The caller must drop built-in configs that do not apply, since only it knows the
  // device.
  std::vector<std::string> rank(const Problem& problem) const;

 private:
  ConfigContext context(DataType type) const;
  ConfigTraits traits(const std::string& perfconfig) const;
  bool is_offered(const RankerConfig& config, DataType type) const;
  std::vector<std::string> rank_by_near_shapes(const Problem& problem) const;

  Ranker ranker_;
  bool has_clues_;
  std::vector<ConfigTraits> traits_;
};

}  // namespace tiletune
