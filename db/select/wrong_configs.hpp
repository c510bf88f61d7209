#pragma once

#include <map>
#include <set>
#include <span>
#include <string>
#include <unordered_map>
#include <vector>

#include "db/select/view_cache.hpp"

// A wrong result stands until a retest clears it, or the config is right on that problem in a newer build.
// The series are one device's, in the order in which queries consult them.
namespace tiletune {

// The configs whose wrong result stands on the problem with this stored text.
std::vector<std::string> wrong_configs_on(Store& store, std::span<const Series* const> series,
                                          const std::string& problem);

// Tracks the configs whose wrong result stands on any problem.
class WrongConfigs final : public Tracker {
 public:
  using View = std::set<std::string>;

  WrongConfigs(Store& store, const Scope& scope);

  void update(Store& store, const Additions& additions) override;
  std::shared_ptr<const void> make_view() override;
  size_t rough_bytes() const override;

 private:
  using Counts = std::map<std::string, size_t>;

  void read(Store& store, const std::string& problem);

  std::vector<Series> own_series_;
  std::vector<const Series*> series_;
  Counts problem_counts_;  // By config.
  std::unordered_map<std::string, std::vector<Counts::iterator>> by_problem_;
};

}  // namespace tiletune
