#pragma once

#include <string>
#include <vector>

#include "db/select/select.hpp"
#include "db/store/store.hpp"
#include "db/train/cross_validation.hpp"

namespace tiletune {

struct ListEntryReport {
  std::string perfconfig;
  std::vector<std::string>
      serves;  // The problems on which it is the list's best, those that gain most from it first.
  EfficiencySummary up_to_here;  // The efficiency of the list up to and including this entry.
};

struct TypesReport {
  TypeGroup types;
  size_t problems = 0;
  size_t measurements = 0;
  CrossValidation held_out;
  std::vector<ListEntryReport> list;
  EfficiencySummary twin_winner;  // The f16 winner's efficiency on the same problem in bf16, and the reverse.
  EfficiencySummary default_config;
};

struct FailureReport {
  Status status = Status::failed;
  std::string reason;
  size_t count = 0;
  std::string problem;  // An example.
  std::string perfconfig;
};

struct SeriesReport {
  Series series;
  std::vector<TypesReport> groups;
  std::vector<FailureReport> failures;  // Wrong results first, and then the commonest.
  std::vector<std::string> problems_without_winner;
};

struct ReportOptions {
  std::optional<DataType> type;
  bool merge = true;
  size_t folds = 5;  // Fewer than 2 skips cross-validation, which trains a model for each.
};

SeriesReport report_series(Store& store, const Selector& selector, const Series& series,
                           const ReportOptions& options);

}  // namespace tiletune
