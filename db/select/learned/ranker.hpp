#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "db/select/learned/forest.hpp"

namespace tiletune {

// Goes up when the text or the features change, which makes stored rankers be trained again.
inline constexpr int kRankerFormat = 1;

// Input types that share a list and a model, in DataType's order.
using TypeGroup = std::vector<DataType>;
std::string to_string(const TypeGroup& types);  // "f16+bf16"
TypeGroup parse_type_group(std::string_view text);

struct RankerConfig {
  std::string text;
  TypeGroup measured_types;
};

struct RankerWinner {
  std::string problem;
  std::string perfconfig;
  double nanoseconds = 0;  // 0 without a time.
};

// What was learned from one series and one group of types. The database keeps these as text, and so do the
// embedded tables, which alone have winners and hashes.
struct Ranker {
  Setup setup;
  Op op;
  TypeGroup types;
  std::string snapshot_hash;
  std::string model_hash;
  std::vector<std::string> fields;
  std::vector<RankerConfig> configs;  // The static list in its order, and then other candidates.
  size_t list_size = 0;
  std::vector<RankerWinner> winners;  // By problem.
  Forest forest;                      // Empty where the data was too little.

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

  // The best first: by the model, or else the winners of near shapes and then the list. Built-in configs that
  // do not apply are among them, as only the caller knows the device.
  std::vector<std::string> rank(const Problem& problem) const;

 private:
  ConfigContext context(DataType type) const;
  ConfigTraits traits(const std::string& perfconfig) const;
  bool is_offered(const RankerConfig& config, DataType type) const;
  std::vector<std::string> rank_by_near_shapes(const Problem& problem) const;

  Ranker ranker_;
  std::vector<ConfigTraits> traits_;
};

}  // namespace tiletune
