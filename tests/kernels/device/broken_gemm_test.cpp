#include <gtest/gtest.h>

#include "kernels/space/space.hpp"
#include "schemas/ops/gemm.hpp"
#include "tests/kernels/device/tested_device.hpp"

namespace tiletune::testing {
namespace {

using enum DataType;

std::string any_config(const GemmProblem& problem) {
  return universal_config(tested_target(), gemm_op(), problem.a_type).value();
}

GemmProblem without_last_k(const GemmProblem& problem) {
  return sized(problem, 1, problem.m, problem.n, problem.k - 1);
}

// A right kernel, which is made wrong by lying to it about the problem or by what is done after it.
class Saboteur {
 public:
  explicit Saboteur(const GemmProblem& problem, const GemmSetup& setup = {})
      : problem_(problem), verifier_(tested_workspace(), problem, setup) {}

  std::string fault_when_run_as(const GemmProblem& told) { return fault_of(told, {}); }
  std::string fault_after(
      const std::function<void(std::byte* d, const Scratch&, size_t scratch_bytes)>& damage) {
    return fault_of(problem_, damage);
  }

 private:
  std::string fault_of(const GemmProblem& told,
                       const std::function<void(std::byte*, const Scratch&, size_t)>& damage) {
    const std::string config = any_config(told);
    const auto launcher = prepare(tested_workspace().device(), told, config, verifier_.layout());
    const GemmOperands operands = verifier_.operands(0);
    const auto launch = [&](int, const Scratch& scratch, Stream stream) {
      launcher->launch(operands, scratch, stream);
      if (damage) damage(static_cast<std::byte*>(operands.d), scratch, launcher->scratch_bytes());
    };
    return verifier_.check({launcher->scratch_bytes(), launch}).fault.value_or("right");
  }

  GemmProblem problem_;
  GemmVerifier verifier_;
};

void zero(void* memory, size_t bytes) {
  tested_workspace().device().fill(memory, 0, bytes, tested_workspace().stream());
}

#define EXPECT_HOLDS(text, part) EXPECT_PRED_FORMAT2(::testing::IsSubstring, part, text)

TEST(BrokenGemm, OneDroppedElementOfKIsCaught) {
  const GemmProblem fast{.a_type = e4m3, .b_type = e4m3, .out_type = bf16, .fast_accum = true};
  const std::vector problems{sized({}, 1, 64, 256, 257),
                             sized({}, 1, 64, 64, 32768),
                             sized({bf16, bf16, bf16}, 1, 64, 64, 14336),
                             sized({f32, f32, f32}, 1, 16, 16, 4096),
                             sized({i8, i8, i32}, 1, 16, 16, 4096),
                             sized({i8, i8, i8}, 1, 16, 16, 4096),
                             sized({e4m3, e4m3, bf16}, 1, 64, 64, 4096),
                             sized(fast, 1, 64, 64, 1024)};
  std::vector<KernelSource> sources;
  for (const GemmProblem& problem : problems) {
    for (const GemmProblem& told : {problem, without_last_k(problem)}) {
      std::ranges::copy(kernel_sources(tested_target(), told, any_config(told), dense_layout(problem)),
                        std::back_inserter(sources));
    }
  }
  compile_in_parallel(tested_workspace().device(), sources);
  for (const GemmProblem& problem : problems) {
    SCOPED_TRACE(to_string(Problem(problem)));
    Saboteur saboteur(problem);
    EXPECT_EQ(saboteur.fault_when_run_as(problem), "right");
    EXPECT_HOLDS(saboteur.fault_when_run_as(without_last_k(problem)), "RMSE");
  }
}

TEST(BrokenGemm, AnEarlierOutputDoesNotHideMissingWrites) {
  const GemmProblem problem = sized({}, 2, 64, 256, 32);
  for (const int64_t reference_bytes : {int64_t{1} << 20, int64_t{64 * 256 * 4}, int64_t{10 * 256 * 4}}) {
    Saboteur saboteur(problem, {.most_reference_bytes = reference_bytes});
    EXPECT_EQ(saboteur.fault_when_run_as(problem), "right");
    EXPECT_HOLDS(saboteur.fault_when_run_as(sized(problem, 2, 32, 256, 32)),
                 "16384 of the 32768 elements of D are wrong; the first, at batch 0, row 32, column 0,");
    EXPECT_HOLDS(saboteur.fault_when_run_as(sized(problem, 1, 64, 256, 32)), "batch 1, row 0, column 0,");
    EXPECT_EQ(saboteur.fault_when_run_as(problem), "right");
  }
}

TEST(BrokenGemm, OneWrongElementAmongManyIsCaught) {
  Saboteur saboteur(sized({}, 1, 256, 512, 128));
  EXPECT_HOLDS(
      saboteur.fault_after([](std::byte* d, auto&&...) { zero(d + 2 * (256 * 512 - 1), 2); }),
      "1 of the 131072 elements of D are wrong; the first, at batch 0, row 255, column 511, is 0 and not");
}

TEST(BrokenGemm, WritesOutOfBoundsAreCaught) {
  const GemmProblem problem = sized({}, 1, 8, 16, 16);
  GemmLayout layout = dense_layout(problem);
  layout.d.ld = 24;
  constexpr int kBytes = 2 * (7 * 24 + 16);
  Saboteur saboteur(problem, {.layout = layout});
  EXPECT_HOLDS(saboteur.fault_after([](std::byte* d, auto&&...) { zero(d + kBytes, 1); }), "past its end");
  EXPECT_HOLDS(saboteur.fault_after([](std::byte* d, auto&&...) { zero(d - 1, 1); }), "before its start");
  EXPECT_HOLDS(saboteur.fault_after([](std::byte* d, auto&&...) { zero(d + 32, 2); }), "between its rows");
  EXPECT_HOLDS(saboteur.fault_after([](auto, const Scratch& scratch, size_t bytes) {
    zero(static_cast<std::byte*>(scratch.data) + bytes, 1);
  }),
               "bytes of scratch memory");
  EXPECT_HOLDS(saboteur.fault_after([](auto, const Scratch& scratch, auto) {
    tested_workspace().device().fill(scratch.counters + 7, 1, 1, tested_workspace().stream());
  }),
               "counter 7 ");
  EXPECT_EQ(saboteur.fault_when_run_as(problem), "right");
}

TEST(BrokenGemm, FnuzReadAsOcpIsCaught) {
  Saboteur saboteur(sized({e4m3fnuz, e4m3fnuz, bf16}, 1, 32, 32, 64));
  EXPECT_HOLDS(saboteur.fault_when_run_as(sized({e4m3, e4m3, bf16}, 1, 32, 32, 64)), "wrong");
}

}  // namespace
}  // namespace tiletune::testing
