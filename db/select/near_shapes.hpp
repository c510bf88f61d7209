#pragma once

#include <vector>

#include "db/select/shape_index.hpp"
#include "db/select/view_cache.hpp"

namespace tiletune {

// For prediction without training: tracks where the tuned problems of one series and some types lie.
class NearShapes final : public Tracker {
 public:
  using View = ShapeIndex;

  NearShapes(Store& store, const Scope& scope);

  void update(Store& store, const Additions& additions) override;
  std::shared_ptr<const void> make_view() override { return std::make_shared<View>(index_.next_version()); }
  size_t rough_bytes() const override { return index_.rough_bytes(); }

 private:
  void add(const Problem& problem);

  Series series_;
  std::vector<DataType> types_;
  ShapeIndexWriter index_;
};

}  // namespace tiletune
