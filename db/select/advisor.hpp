#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "db/select/learned/embedded_tables.hpp"
#include "db/select/select.hpp"
#include "db/store/store.hpp"

namespace tiletune {

// Gives the selector what was computed in advance: trained models, their lists, and the embedded tables. The
// selector chooses the device and the build, and drops configs that do not apply. After an empty reply it
// falls back to near shapes or a greedy list. Must be thread-safe.
class Advisor {
 public:
  virtual ~Advisor() = default;

  // Configs from the model trained on this series, the best first.
  virtual std::vector<std::string> rank(Store& store, const Series& series, const Problem& problem,
                                        bool merge) const = 0;
  virtual std::vector<std::string> list(Store& store, const Series& series, DataType type,
                                        bool merge) const = 0;

  // What the last training would have liked to list, but had not seen timed on every problem.
  virtual std::optional<std::vector<std::string>> untimed(Store& store, const Series& series, DataType type,
                                                          bool merge) const = 0;

  // Answers from the embedded tables. `problem` is null for a static list. The selector uses this reply only
  // if its Match is better than the database's.
  virtual std::optional<TableList> embedded(const Query& query, Op op, DataType type,
                                            const Problem* problem) const = 0;
};

// The advisor that uses trained models and these tables, which must outlive it.
std::unique_ptr<Advisor> make_advisor(const EmbeddedTables& tables);

}  // namespace tiletune
