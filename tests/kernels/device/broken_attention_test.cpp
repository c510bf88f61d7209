#include <deque>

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

// Tables and vectors to lie with.
class BrokenForms : public ::testing::Test {
 protected:
  template <class T>
  Lie telling(const T* AttentionOperands::* operand, const std::vector<T>& values) {
    Workspace& workspace = tested_workspace();
    const DeviceBuffer& buffer = buffers_.emplace_back(workspace.device(), values.size() * sizeof(T));
    workspace.device().copy(buffer.data(), values.data(), buffer.size(), workspace.stream());
    workspace.synchronize();
    return [operand, &buffer](Story& story) { story.operands.*operand = buffer.data<T>(); };
  }

  static AttentionProblem form(const std::string& flags) {
    return attention_from("-num_heads_q 4 -num_heads_kv 2 -head_dim_qk 64 -head_dim_v 32 " + flags);
  }
  static std::vector<int32_t> moved(std::vector<int32_t> numbers, size_t index, int by) {
    numbers.at(index) += by;
    return numbers;
  }

 private:
  std::deque<DeviceBuffer> buffers_;
};

TEST_F(BrokenForms, AWrongPageOrLengthIsCaughtInASweepsBatch) {
  const AttentionProblem problem = form("-page_size 16 -causal true -g 6 -seq_len_q 1 -seq_len_k 300");
  const SequenceBounds bounds = dense_layout(problem).sequences;
  const PackedBatch batch = pack_batch(problem, sample_lengths(problem, 1), bounds, 1);
  const size_t longest = std::ranges::max_element(batch.key_lengths) - batch.key_lengths.begin();
  const size_t shortest = std::ranges::min_element(batch.key_lengths) - batch.key_lengths.begin();
  std::vector<int32_t> page_twice = batch.block_table;
  page_twice.at(longest * bounds.table_stride + 20) = page_twice.at(longest * bounds.table_stride + 21);
  std::vector<int32_t> pages_in_a_row = batch.block_table;
  pages_in_a_row.at(longest * bounds.table_stride + 1) = pages_in_a_row.at(longest * bounds.table_stride) + 1;
  faults_of(problem, {},
            {telling(&AttentionOperands::block_table, page_twice),
             telling(&AttentionOperands::block_table, pages_in_a_row),
             telling(&AttentionOperands::key_lengths, moved(batch.key_lengths, longest, 1)),
             telling(&AttentionOperands::key_lengths, moved(batch.key_lengths, shortest, -1)),
             [](Story& story) { --story.layout.sequences.table_stride; },
             [&](Story& story) { story.layout.sequences.most_keys = problem.seq_k; }});
}

TEST_F(BrokenForms, AKeyOrQueryOfTheNextSequenceIsCaught) {
  const AttentionProblem problem = form("-packed true -g 3 -seq_len_q 40 -seq_len_k 40");
  AttentionSetup setup = packed_setup(problem, {{{50, 50}, {30, 30}, {40, 40}}});
  setup.layout->sequences = {.query_tokens = 121, .key_tokens = 120, .most_queries = 60, .most_keys = 60};
  const std::vector<int32_t>& starts = setup.batch->query_starts;
  const auto faults = faults_of(problem, setup,
                                {telling(&AttentionOperands::key_starts, moved(starts, 1, 1)),
                                 telling(&AttentionOperands::query_starts, moved(starts, 2, 1)),
                                 telling(&AttentionOperands::query_starts, moved(starts, 3, -1)),
                                 telling(&AttentionOperands::query_starts, moved(starts, 3, 1))});
  EXPECT_PRED_FORMAT2(::testing::IsSubstring, "unwritten", faults[2]);
}

TEST_F(BrokenForms, ATokenOfNoSequenceMustNotBeWritten) {
  const AttentionProblem problem = form("-packed true -g 2 -seq_len_q 8 -seq_len_k 8");
  AttentionSetup setup = packed_setup(problem, {{{8, 8}, {8, 0}}});
  const std::vector<int32_t> with_one_more = setup.batch->query_starts;
  --setup.batch->query_starts.back();
  const auto faults = faults_of(problem, setup, {telling(&AttentionOperands::query_starts, with_one_more)});
  EXPECT_PRED_FORMAT2(::testing::IsSubstring, "written outside the output", faults[0]);
}

TEST_F(BrokenForms, AMissingOrWrongSinkOrCapIsCaught) {
  for (const std::string keys : {"20", "4096"}) {
    faults_of(form("-sinks true -seq_len_q 16 -seq_len_k " + keys), {},
              {[](Story& story) { story.problem.sinks = false; },
               telling(&AttentionOperands::sinks, std::vector<float>(4, 0))});
  }
  faults_of(
      form("-softcap true -sinks true -seq_len_q 16 -seq_len_k 200"), {},
      {[](Story& story) { story.problem.softcap = false; }, [](Story& story) { story.problem.sinks = false; },
       [](Story& story) { story.operands.softcap *= 1.05F; }});
}

// A sink takes most of a row's weight, and must not take the row's errors out of sight with it.
TEST_F(BrokenForms, ASinkHidesNoFaultInTheKeysOrValues) {
  faults_of(form("-t fp8 -sinks true -softcap true -seq_len_q 16 -seq_len_k 4096"), {},
            {[](Story& story) { story.operands.v_scale = nullptr; },
             [](Story& story) { story.problem.seq_k -= 256; }});
}

TEST_F(BrokenForms, AStrayWriteToATableIsNotBlamedOnTheNextConfig) {
  const AttentionProblem problem = form("-page_size 16 -sinks true -g 3 -seq_len_q 2 -seq_len_k 40");
  AttentionVerifier verifier(tested_workspace(), problem, {});
  const Candidate sound = verifier.bind(any_config(problem));
  const AttentionOperands operands = verifier.operands(0);
  const auto scribble = [&](int, const Scratch&, Stream stream) {
    const std::array<const void*, 4> places{static_cast<const float*>(operands.out) - 1, operands.key_lengths,
                                            operands.query_starts + 1, operands.block_table};
    for (const void* place : places)
      tested_workspace().device().copy(const_cast<void*>(place), operands.sinks, sizeof(float), stream);
  };
  EXPECT_PRED_FORMAT2(::testing::IsSubstring, "before its start",
                      verifier.check({0, scribble}).fault.value_or(""));
  EXPECT_EQ(verifier.check(sound).fault.value_or(""), "");
}

TEST_F(BrokenForms, FaultsInNarrowAndSharedKeysAreCaught) {
  const Lie values_from_the_last_columns = [](Story& story) {
    story.problem.shared_kv = false;
    story.operands.v = static_cast<const std::byte*>(story.operands.k) + 32;
  };
  faults_of(form("-page_size 16 -kv_datatype fp8 -shared_kv true -g 2 -seq_len_q 2 -seq_len_k 100"), {},
            {[](Story& story) { story.operands.k_scale = nullptr; },
             [](Story& story) { story.operands.v_scale = story.operands.k_scale; },
             [](Story& story) { story.problem.kv_type = bf8; },
             [](Story& story) { story.operands.scale *= 1.02F; }, values_from_the_last_columns});
}

TEST_F(BrokenForms, AMaskThatIsIgnoredOrSharedIsCaught) {
  faults_of(form("-mask true -g 2 -seq_len_q 16 -seq_len_k 64"), {},
            {[](Story& story) { story.problem.with_mask = false; },
             [](Story& story) { story.layout.mask.head_stride = 0; },
             [](Story& story) { story.layout.mask.batch_stride = 0; }});
}

}  // namespace
}  // namespace tiletune::testing
