#include "kernels/space/space.hpp"
#include "schemas/ops/attention.hpp"
#include "tests/kernels/device/tested_device.hpp"

namespace tiletune::testing {
namespace {

using enum DataType;

// What a right kernel is told, in place of the truth.
struct Story {
  AttentionProblem problem;
  AttentionLayout layout;
  AttentionOperands operands;
};

using Lie = std::function<void(Story&)>;

std::string any_config(const AttentionProblem& problem) {
  return universal_config(tested_target(), attention_op(), problem.type).value();
}

// Checks that the truth passes and that each lie is caught, and returns the faults.
std::vector<std::string> faults_of(const AttentionProblem& problem, const AttentionSetup& setup,
                                   std::vector<Lie> lies) {
  AttentionVerifier verifier(tested_workspace(), problem, setup);
  lies.emplace_back([](Story&) {});
  std::vector<Story> stories(lies.size(), {problem, verifier.layout(), verifier.operands(0)});
  std::vector<KernelSource> sources;
  for (size_t i = 0; i < lies.size(); ++i) {
    lies[i](stories[i]);
    std::ranges::copy(
        kernel_sources(tested_target(), stories[i].problem, any_config(problem), stories[i].layout),
        std::back_inserter(sources));
  }
  compile_in_parallel(tested_workspace().device(), sources);
  std::vector<std::string> faults;
  for (const Story& story : stories) {
    const auto launcher =
        prepare(tested_workspace().device(), story.problem, any_config(problem), story.layout);
    const auto launch = [&](int, const Scratch& scratch, Stream stream) {
      launcher->launch(story.operands, scratch, stream);
    };
    const auto fault = verifier.check({launcher->scratch_bytes(), launch}).fault;
    EXPECT_EQ(fault.has_value(), &story != &stories.back())
        << "lie " << faults.size() << ": " << fault.value_or("");
    faults.push_back(fault.value_or(""));
  }
  return faults;
}

AttentionProblem windowed(DataType type, DataType out_type) {
  return {.type = type,
          .out_type = out_type,
          .causal = true,
          .causal_align = CausalAlign::bottom,
          .seq_q = 48,
          .seq_k = 96,
          .heads_q = 2,
          .heads_kv = 2,
          .dim_qk = 32,
          .dim_v = 32,
          .sliding_window = 40};
}

TEST(BrokenAttention, FaultsInMaskScaleAndKeyOrderAreCaught) {
  for (const auto& [type, out_type] :
       {std::pair{bf16, bf16}, std::pair{on_arch(fp8, tested_target().arch), bf16}}) {
    SCOPED_TRACE(to_string(type));
    const float wrong_scale = is_fp8(type) ? 1.15F : 1.02F;
    const Lie values_one_key_late = [](Story& story) {
      story.operands.v =
          static_cast<const std::byte*>(story.operands.v) + story.layout.v.ld * size_of(story.problem.type);
      story.layout.v.head_stride -= story.layout.v.ld;
    };
    faults_of(
        windowed(type, out_type), {},
        {[](Story& story) { story.problem.causal = false; },
         [](Story& story) { story.problem.causal_align = CausalAlign::top; },
         [](Story& story) { ++story.problem.sliding_window; }, [](Story& story) { --story.problem.seq_k; },
         [=](Story& story) { story.operands.scale *= wrong_scale; },
         [](Story& story) { story.problem.heads_kv = 1; }, values_one_key_late});
  }
}

TEST(BrokenAttention, AFullyMaskedRowMustBeZeroAndItsLseWritten) {
  AttentionProblem problem = sized(windowed(f16, f16), 130, 2);
  problem.return_lse = true;
  const auto faults = faults_of(problem, {},
                                {[](Story& story) { story.problem.causal = false; },
                                 [](Story& story) { story.problem.return_lse = false; }});
  EXPECT_PRED_FORMAT2(::testing::IsSubstring, "and not 0 ", faults[0]);
  EXPECT_PRED_FORMAT2(::testing::IsSubstring, "log-sum-exp", faults[1]);
}

TEST(BrokenAttention, AFlatFp8SumMayShrinkBy3PercentButNotBy10) {
  const AttentionProblem problem{
      .type = e4m3, .out_type = bf16, .seq_q = 64, .seq_k = 512, .dim_qk = 32, .dim_v = 64};
  Workspace& workspace = tested_workspace();
  AttentionVerifier verifier(workspace, problem, {.input_scales = false, .flat_softmax = true});
  const auto launcher = prepare(workspace.device(), problem, any_config(problem), verifier.layout());
  const Operand v_scale(workspace, vector_shape(f32, 1), Operand::Role::input);
  AttentionOperands operands = verifier.operands(0);
  operands.v_scale = v_scale.data<float>();
  const auto launch = [&](int, const Scratch& scratch, Stream stream) {
    launcher->launch(operands, scratch, stream);
  };
  for (const auto& [kept, is_wrong] : {std::pair(0.97F, false), std::pair(0.9F, true)}) {
    v_scale.randomize(0, {kept, 0});
    EXPECT_EQ(verifier.check({launcher->scratch_bytes(), launch}).fault.has_value(), is_wrong) << kept;
  }
}

TEST(BrokenAttention, RowsOutsideTheSampleMustStillBeWritten) {
  const AttentionProblem problem{.seq_q = 64, .seq_k = 32, .dim_qk = 32, .dim_v = 32};
  const auto faults = faults_of(
      problem, {.most_reference_flops = 1},
      {[](Story& story) { story.problem.seq_q = 17; }, [](Story& story) { story.operands.scale *= 1.02F; }});
  EXPECT_PRED_FORMAT2(::testing::IsSubstring, "1504 of the 2048 elements", faults[0]);
}

}  // namespace
}  // namespace tiletune::testing
