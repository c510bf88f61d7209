#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "schemas/device_key.hpp"
#include "schemas/problem.hpp"
#include "server/service/message.hpp"

// What lists of problems share, above all the parameters `search`, `sort`, `offset` and `limit`.
namespace tiletune {

class ProblemSearch {
 public:
  explicit ProblemSearch(const Params& params);

  bool finds(std::string_view problem, Op op, std::string_view kernels, const DeviceKey& device) const;

 private:
  std::vector<std::string> terms_;
};

// A row's value in the sorted column. Rows without one come last in either direction.
using SortKey = std::variant<std::monostate, double, std::string>;

SortKey device_sort_key(const DeviceKey& device);

class Listing {
 public:
  // `sort` is one of `columns`, with a `-` before it for descending order.
  Listing(const Params& params, const std::vector<std::string_view>& columns, int64_t usual_limit,
          int64_t highest_limit);

  // Empty if the rows keep their own order.
  const std::string& column() const { return column_; }

  // By their member `sort_key`. Equal rows keep their order, so that pages neither repeat nor drop one.
  template <class Row>
  void sort(std::vector<Row>& rows) const {
    std::ranges::stable_sort(
        rows, [this](const SortKey& left, const SortKey& right) { return comes_before(left, right); },
        &Row::sort_key);
  }

  size_t page_end() const { return offset_ + limit_; }

  template <class Row>
  std::span<const Row> page_of(const std::vector<Row>& rows) const {
    return std::span(rows).first(std::min(page_end(), rows.size())).subspan(std::min(offset_, rows.size()));
  }

 private:
  bool comes_before(const SortKey& left, const SortKey& right) const;

  std::string column_;
  bool is_descending_ = false;
  size_t offset_;
  size_t limit_;
};

}  // namespace tiletune
