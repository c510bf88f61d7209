// Fills a database with invented measurements of an invented kernel set, shaped like a sweep's, for
// service.py. Usage: fill_database FILE BUILDS PROBLEMS CONFIGS

#include <fmt/format.h>

#include <cstdio>
#include <random>

#include "db/store/measurement_writer.hpp"
#include "schemas/ops/gemm.hpp"

namespace tiletune {
namespace {

void fill_build(Store& store, int build, int problems, int configs) {
  constexpr int kFinalists = 4;
  constexpr int kSpace = 2000;
  std::mt19937 random(build);
  std::uniform_real_distribution<double> fraction(0, 1);
  const Setup setup{"invented", fmt::format("nightly-{}", build), {"gfx942", 304, 8, "invented"}, "cold"};
  const Origin origin{
      .source = new_source_id(), .host = "node1", .gpu_uuid = "GPU-0", .target_name = "gfx942"};
  MeasurementWriter writer(store);
  for (int problem = 1; problem <= problems; ++problem) {
    for (int config = 0; config < configs; ++config) {
      const int choice = (problem * 31 + config * 17) % kSpace;
      const Role finalist_role = config == 0 ? Role::winner : Role::finalist;
      writer.add(setup, origin,
                 {.problem = GemmProblem{.m = 8 * problem, .n = 4096, .k = 4096},
                  .perfconfig = fmt::format("v1:{},{},64,2,2,16,8,3,1,8,0,0,1,0", 16 * (1 + choice % 40),
                                            16 * (1 + choice / 40)),
                  .role = config < kFinalists ? finalist_role : Role::candidate,
                  .nanoseconds = 1e4 * (1 + config + fraction(random)),
                  .spread = fraction(random) / 100,
                  .error = fraction(random) / 1000,
                  .samples = 5});
    }
  }
  writer.commit();
}

}  // namespace
}  // namespace tiletune

int main(int count, char** words) {
  try {
    if (count != 5) throw std::runtime_error("usage: fill_database FILE BUILDS PROBLEMS CONFIGS");
    tiletune::Store store(words[1]);
    for (int build = 0; build < std::stoi(words[2]); ++build)
      tiletune::fill_build(store, build, std::stoi(words[3]), std::stoi(words[4]));
    return 0;
  } catch (const std::exception& error) {
    std::fprintf(stderr, "%s\n", error.what());
    return 1;
  }
}
