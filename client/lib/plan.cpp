#include "client/lib/plan.hpp"

#include "base/error.hpp"
#include "client/lib/arguments.hpp"
#include "kernels/space/space.hpp"

tiletune::SharedDevice& tiletune::device_for(const char* id, const Problem& problem) {
  if (const auto reason = why_declined(problem)) throw InputError(*reason);
  if (id == nullptr) refuse("device", "is null; use cpu, hip:N or cuda:N");
  return SharedDevice::open(id);
}

tiletune_plan::tiletune_plan(const char* device_id, const tiletune::Problem& problem)
    : device(tiletune::device_for(device_id, problem)),
      problem_text(to_string(problem)),
      stand_in(device.device()) {}

void tiletune_plan::launch(const tiletune_gemm_args&) const {
  tiletune::refuse("the plan", "is not a gemm's");
}

void tiletune_plan::launch(const tiletune_attention_args&) const {
  tiletune::refuse("the plan", "is not an attention's");
}
