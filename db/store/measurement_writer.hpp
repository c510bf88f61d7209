#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "db/store/store.hpp"

namespace tiletune {

struct WriteCounts {
  int64_t added = 0;
  int64_t known = 0;         // Already stored.
  int64_t forgotten = 0;     // Their origin was retracted with `forget`.
  int64_t without_time = 0;  // Skipped: `ok`, but without a positive time.
  int64_t reweighted = 0;    // Problems whose weight changed.
};

// For a merge: what the other database knows of a row's series and origin.
struct Arrival {
  int64_t series_seen = 0;
  int64_t origin_seen = 0;
  int64_t epoch = 0;
  int64_t space_generation = 0;
  int64_t weight_stamp = 0;
  std::string description;
  std::string import_id;
};

// Stores any number of measurements in one transaction. It holds the database's write lock while it lives,
// and is fastest when rows are grouped by problem.
class MeasurementWriter {
 public:
  explicit MeasurementWriter(Store& store);
  ~MeasurementWriter();

  void add(const Setup& setup, const Origin& origin, const Measurement& measurement,
           const Arrival* arrival = nullptr);

  // Stores the configs that a sweep's runner listed for a problem. Call it after adding the problem's
  // measurements: without any, it does nothing. The built-in kernels' spaces follow from rules, and are not
  // stored.
  void add_space(const Setup& setup, const Origin& origin, const Problem& problem,
                 std::vector<std::string> perfconfigs, const StatedWork& work = {},
                 const Arrival* arrival = nullptr);

  // Sets how much a problem counts, in every series. It need not have measurements, and its type must be
  // resolved for the device. A sweep sets it only once, so resuming it undoes no later setting.
  void set_weight(const Origin& origin, const Problem& problem, double weight,
                  const Arrival* arrival = nullptr);

  // Sets the description shown beside the source's ID in listings, such as a file name.
  void describe_source(const Origin& origin, const std::string& description);

  // Brings the winners up to date and commits.
  WriteCounts commit();

 private:
  class State;
  std::unique_ptr<State> state_;
};

}  // namespace tiletune
