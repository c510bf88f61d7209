#include <fmt/format.h>

#include "tests/kernels/device/tested_device.hpp"

namespace tiletune::testing {
namespace {

std::vector<Family> attention_families() {
  std::vector<Family> names;
  for (const KernelFamily& family : find_operation_space(attention_op())->families)
    names.push_back(family.name);
  return names;
}

class AttentionForms : public ::testing::TestWithParam<Family> {
  void SetUp() override {
    if (!family_named(attention_op(), GetParam()).runs_on(tested_target()))
      GTEST_SKIP() << "not this device's family";
  }
};

TEST_P(AttentionForms, AreRightInEveryScenario) {
  const bool takes_all = GetParam() == "cpu" || GetParam() == "portable";
  Spread spread = tested_spread(GetParam());
  if (tested_workspace().on_host()) spread.longest /= 3;
  std::vector<Case> cases;
  for (const AttentionProblem& form : attention_forms()) {
    const std::vector<Case> own = attention_form_cases(tested_target(), spread, form);
    if (own.empty()) fmt::print("declined {}\n", to_string(Problem(form)));
    EXPECT_FALSE(takes_all && own.empty());
    cases.insert(cases.end(), own.begin(), own.end());
  }
  expect_right(cases);
}

INSTANTIATE_TEST_SUITE_P(Families, AttentionForms, ::testing::ValuesIn(attention_families()), family_name);

}  // namespace
}  // namespace tiletune::testing
