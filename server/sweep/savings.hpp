#pragma once

#include <cstdint>
#include <map>
#include <nlohmann/json_fwd.hpp>
#include <string>

namespace tiletune::sweep {

// Sums a weighted sweep's results into what it saved on each kind of device. Only measured times count.
class Savings {
 public:
  // An entry of a sweep's "results". One without a weight is passed over.
  void add(const nlohmann::json& result);
  bool empty() const { return by_device_.empty(); }
  // The sweep's "savings".
  nlohmann::json to_json() const;

 private:
  struct Sums {
    double before = 0;
    double after = 0;
    int64_t timed = 0;
    int64_t untimed = 0;
  };

  std::map<std::string, Sums> by_device_;
};

}  // namespace tiletune::sweep
