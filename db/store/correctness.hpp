#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "db/store/store.hpp"

// Where configs were found right or wrong.
namespace tiletune {

struct WrongResult {
  int64_t series = 0;
  std::string perfconfig;
};

// The texts of the problems that have a wrong result in the series, cleared or not.
std::vector<std::string> problems_with_wrong_results(Store& store, const Series& series);

// The problem's wrong results that no retest has cleared, in all series. It is given as its stored text.
std::vector<WrongResult> wrong_results(Store& store, const std::string& problem);

// Whether any of the config's measurements of the problem is `ok`. Both are the texts as stored.
bool ran_correctly(Store& store, const Series& series, const std::string& problem,
                   const std::string& perfconfig);

// A tuned problem of this input type that `is_wanted`, on which any of the config's measurements is `ok`.
std::optional<std::string> find_correct_run(Store& store, const Series& series, DataType type,
                                            const std::string& perfconfig,
                                            const std::function<bool(const Problem&)>& is_wanted);

// Goes up whenever a wrong result is stored, cleared or retracted, and when its problem is measured again.
int64_t wrong_results_version(Store& store);

}  // namespace tiletune
