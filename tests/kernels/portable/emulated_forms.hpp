#pragma once

#include <fmt/format.h>

#include "tests/kernels/portable/emulated.hpp"

// What the families' tests of packed, paged, capped and masked attention share.
namespace tiletune::testing {

// The start of a problem's flags.
inline std::string heads(int heads_q, int heads_kv, int dim_qk, int dim_v = 0) {
  return fmt::format("-num_heads_q {} -num_heads_kv {} -head_dim_qk {} -head_dim_v {} ", heads_q, heads_kv,
                     dim_qk, dim_v == 0 ? dim_qk : dim_v);
}

struct Form {
  const char* name;
  const char* arch;
  std::string flags;
  std::string config;

  friend std::ostream& operator<<(std::ostream& out, const Form& form) { return out << form.name; }
};

// `scenarios` picks some by name, where all would take too long.
inline void expect_right_in_scenarios(const Form& form, int64_t longest,
                                      const std::vector<std::string>& scenarios = {""}) {
  EmulatedGpu gpu(form.arch);
  const Spread spread{.seed = static_cast<uint64_t>(dice_for(form.name).between(1, 1'000'000)),
                      .longest = longest};
  const std::vector<Case> cases =
      attention_form_cases(gpu.target(), spread, attention_from(form.flags), {form.config});
  for (const std::string& scenario : scenarios) {
    int count = 0;
    for (const Case& each : cases) {
      if (!each.label.starts_with(scenario)) continue;
      gpu.expect_right(each);
      ++count;
    }
    EXPECT_GT(count, 0) << scenario;
  }
}

inline void expect_caught(const Fault& fault, const char* entry, const AttentionProblem& problem,
                          const std::string& config) {
  EmulatedGpu sound(fault.arch);
  EmulatedGpu faulty(fault.arch, emulator::replacing(entry, fault.text, fault.replacement));
  const Case each = attention_case(sound.target(), problem, config, {});
  sound.expect_right(each);
  EXPECT_TRUE(faulty.finds_wrong(each));
}

}  // namespace tiletune::testing
