#include "server/sweep/schedule/planner.hpp"

#include <gmock/gmock.h>

#include "kernels/space/automatic.hpp"
#include "kernels/space/space.hpp"
#include "schemas/ops/gemm.hpp"
#include "tests/support/files.hpp"

namespace tiletune::sweep {
namespace {

TEST(Planner, TimesWhatAListsAutomaticEntriesSettleTo) {
  const testing::TemporaryDirectory folder;
  Store store(folder / "empty.db");
  const Selector selector;
  const DeviceKey device{"sm_90", 132};
  const Target target = target_for(device).value();
  const Problem problem = parse_problem("-t bf16 -transB true -g 1 -m 200 -n 136 -k 40000");
  SweepOptions options;
  options.problems = {to_string(problem)};
  options.space = Space::quick;
  const DeviceRunner runner{.info = RunnerInfo{.kernels = std::string(kBuiltinKernels), .device = device}};
  Planner planner(store, selector, options, runner);
  const SweepTask task = planner.tasks().at(0);
  const Job job = planner.job(task, config_space(target, problem));

  const auto settles = [](const std::string& perfconfig) { return is_automatic(perfconfig, gemm_op()); };
  EXPECT_TRUE(std::ranges::any_of(task.quick_list, settles));
  EXPECT_TRUE(std::ranges::none_of(job.space, settles));
  for (const std::string& entry : task.quick_list) {
    const std::string plain = settled_perfconfig(target, problem, entry);
    EXPECT_EQ(std::ranges::count(job.suggested, plain), 1) << entry;
    EXPECT_EQ(std::ranges::count(job.space, plain) == 1, runs_problem(target, problem, entry)) << entry;
  }
}

}  // namespace
}  // namespace tiletune::sweep
