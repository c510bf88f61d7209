#include "server/routes/rates.hpp"

#include <nlohmann/json.hpp>

#include "server/service/json.hpp"

namespace tiletune {

Rates::Rates(const Problem& problem, const StatedWork& stated, std::optional<double> nanoseconds) {
  if (!nanoseconds || !is_known(problem)) return;
  const StatedWork work = is_named(op_of(problem)) ? stated : StatedWork{.flops = flops(problem)};
  if (work.flops > 0) tflops = work.flops / *nanoseconds / 1000;
  if (work.bytes > 0) gigabytes_per_second = work.bytes / *nanoseconds;
}

nlohmann::json Rates::added_to(nlohmann::json object) const {
  object["tflops"] = or_null(tflops);
  if (gigabytes_per_second) object["gigabytes_per_second"] = *gigabytes_per_second;
  return object;
}

}  // namespace tiletune
