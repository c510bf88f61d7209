#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <tuple>
#include <vector>

#include "db/select/shape_index.hpp"
#include "db/select/view_cache.hpp"
#include "db/store/spaces.hpp"

namespace tiletune {

// How far the problems of each space reach in each size. It is thread-safe.
class SpaceExtents {
 public:
  struct Range {
    double least = 0;
    double most = 0;
  };
  // Some spaces, and the label that names their problems' sizes. See Attribute::kNamesSizes.
  using Group = std::pair<SpaceIds, double>;
  using Ranges = std::map<Group, std::vector<Range>>;  // With one for each attribute.

  explicit SpaceExtents(Ranges ranges) : ranges_(std::move(ranges)) {}

  // Whether some config is in the stored spaces up to a value of this size, and in none past it.
  bool narrows(Store& store, double size_names, size_t attribute, double direction) const;
  bool may_hold(Store& store, const std::string& perfconfig) const;

 private:
  bool find_narrowing(Store& store, double size_names, size_t attribute, double direction) const;

  Ranges ranges_;
  mutable std::mutex mutex_;
  mutable std::map<std::tuple<double, size_t, double>, bool> narrows_;
};

// The measured problems that show which configs a runner allows, and where they lie around an unswept one.
class SpaceMap {
 public:
  struct Entry : Shape {
    using Shape::Shape;

    std::shared_ptr<const Series> series;
    SpaceIds spaces;  // Empty if only its measurements show what was allowed.
  };

  SpaceMap(ShapeIndex entries, std::shared_ptr<const SpaceExtents> extents)
      : entries_(std::move(entries)), extents_(std::move(extents)) {}

  // For each size, the nearest problem that is at least as large and the nearest that is at most as large,
  // and likewise for all sizes at once. There is no result if the problem lies past all measured ones in a
  // size that is seen to rule configs out.
  std::optional<std::vector<const Entry*>> around(Store& store, const Problem& problem) const;

  // False if the stored spaces show that no measured problem allows the config.
  bool may_hold(Store& store, const std::string& perfconfig) const {
    return extents_->may_hold(store, perfconfig);
  }

 private:
  ShapeIndex entries_;
  std::shared_ptr<const SpaceExtents> extents_;
};

// A problem's entry comes from the first series that has a stored space for it.
class SpaceTracker final : public Tracker {
 public:
  using View = SpaceMap;

  SpaceTracker(Store& store, const Scope& scope);

  void update(Store& store, const Additions& additions) override;
  std::shared_ptr<const void> make_view() override;
  size_t rough_bytes() const override { return index_.rough_bytes(); }

 private:
  struct Evidence {
    std::shared_ptr<const Series> series;
    SpaceIds spaces;

    void consult(Store& store, const std::shared_ptr<const Series>& later, int64_t problem);
  };

  void set(const Problem& problem, Evidence evidence);
  void count_sizes(const SpaceIds& spaces, const Attributes& attributes, int step);

  std::vector<std::shared_ptr<const Series>> series_;
  std::vector<DataType> types_;
  ShapeIndexWriter index_;
  // For each space and attribute, how many entries have each value.
  std::map<SpaceExtents::Group, std::vector<std::map<double, int>>> sizes_;
  std::shared_ptr<const SpaceExtents> extents_;  // Null once they have changed.
};

}  // namespace tiletune
