#include "base/error.hpp"
#include "kernels/attention/cdna/space/space.hpp"
#include "tests/kernels/portable/emulated_forms.hpp"

namespace tiletune::testing {
namespace {
namespace of_attention_forms {

std::string prefill(int waves, int block_k, int split_kv) {
  return to_string(CdnaAttentionConfig{32 * waves, block_k, waves, 2, split_kv, 1});
}

std::string decoding(int block_q, int block_k, int stages, int split_kv) {
  return to_string(CdnaAttentionConfig{block_q, block_k, 2, stages, split_kv, 1});
}

// Each kind of copy, on each chip, meets pages that are shorter than a step.
std::vector<Form> forms() {
  const std::string all = "-causal true -softcap true -sinks true -return_lse true ";
  return {
      {"PackedPrefill", "gfx950", heads(2, 1, 64) + all + "-packed true", prefill(4, 32, 2)},
      {"PagedPrefill942", "gfx942", heads(2, 1, 128) + "-page_size 16 -causal true", prefill(8, 64, 1)},
      {"PagedPrefill950", "gfx950", heads(2, 1, 128) + "-page_size 16 -causal true -sliding_window_size 37",
       prefill(4, 64, 1)},
      {"PagedFp8Prefill", "gfx942", heads(1, 1, 128) + all + "-t fp8 -page_size 32", prefill(4, 64, 1)},
      {"LargePagesPrefill", "gfx942", heads(1, 1, 64) + "-t f16 -page_size 128", prefill(4, 64, 2)},
      {"PackedDecoding", "gfx942", heads(2, 1, 64) + "-packed true -sliding_window_size 21",
       decoding(32, 16, 2, 1)},
      {"PagedDecoding942", "gfx942", heads(4, 2, 64) + all + "-page_size 64", decoding(16, 16, 3, 3)},
      {"PagedDecoding950", "gfx950", heads(3, 1, 64) + "-page_size 16 -causal true -sliding_window_size 50",
       decoding(16, 32, 2, 2)},
  };
}

class CdnaAttentionForm : public NeedsEmulator<::testing::TestWithParam<Form>> {};

// A block of prefill is slow to emulate, so it leaves out the scenarios with many sequences.
TEST_P(CdnaAttentionForm, IsRightOnUnevenAndWildSequences) {
  if (field_of(attention_op(), GetParam().config, "block_q") <= cdna_attention::kMostDecodingRows) {
    expect_right_in_scenarios(GetParam(), 32);
  } else {
    expect_right_in_scenarios(GetParam(), 48, {"one long prompt", "keys out of range", "other extent"});
  }
}

INSTANTIATE_TEST_SUITE_P(Forms, CdnaAttentionForm, ::testing::ValuesIn(forms()),
                         [](const auto& each) { return each.param.name; });

using CdnaDenseAttention = NeedsEmulator<>;

TEST_F(CdnaDenseAttention, TakesACapSinksAndAnotherExtent) {
  const std::string flags = heads(2, 1, 64) + "-softcap true -sinks true -return_lse true";
  expect_right_in_scenarios({"Dense", "gfx942", flags, decoding(16, 16, 2, 2)}, 32);
}

TEST_F(CdnaDenseAttention, RefusesAtLaunchAnExtentWhoseKeysOverlap) {
  const auto device = emulator::open_emulated("gfx942");
  const AttentionProblem problem = attention_from(heads(1, 1, 64) + "-seq_len_k 64");
  AttentionExtent extent{problem.seq_k, dense_layout(problem)};
  const auto launcher = prepare(*device, problem, decoding(16, 16, 2, 1), extent.layout);
  extent.layout.k.ld = 32;
  EXPECT_THROW(launcher->launch({.extent = &extent}, {}, nullptr), InputError);
}

class PlantedCdnaAttentionFormFault : public NeedsEmulator<::testing::TestWithParam<Fault>> {};

TEST_P(PlantedCdnaAttentionFormFault, IsCaught) {
  const AttentionProblem problem =
      attention_from(heads(2, 1, 64) + "-g 3 -seq_len_k 90 -page_size 16 -softcap true -sinks true");
  expect_caught(GetParam(), "cdna_decode", problem, decoding(16, 32, 2, 1));
}

INSTANTIATE_TEST_SUITE_P(
    Faults, PlantedCdnaAttentionFormFault,
    ::testing::Values(Fault{"WrongPage", "gfx950", "readlane(pages, i)", "readlane(pages, 0)"},
                      Fault{"WholeLastPage", "gfx950", "smaller(keys_left_, kRunKeys) *", "kRunKeys *"},
                      Fault{"SinkLeftOut", "gfx950", "config::sinks != 0", "false"}),
    [](const auto& each) { return each.param.name; });

TEST(CdnaAttentionForms, GoToTheFamilyThatTakesThem) {
  const auto family = [](const char* arch, const std::string& flags) {
    const Problem problem =
        on_arch(Problem(attention_from(heads(32, 8, 128) + "-g 16 -seq_len_k 2048 " + flags)), arch);
    return std::string(
        family_of(attention_op(), default_config(target_for({.arch = arch}).value(), problem).value()));
  };
  for (const char* arch : {"gfx942", "gfx950"}) {
    for (const char* flags :
         {"-packed true", "-page_size 16", "-page_size 16 -seq_len_q 2048", "-softcap true -sinks true"})
      EXPECT_EQ(family(arch, flags), "cdna") << flags;
    for (const char* flags : {"-mask true", "-kv_datatype fp8", "-shared_kv true"})
      EXPECT_EQ(family(arch, flags), "portable") << flags;
  }
  EXPECT_EQ(family("gfx942", "-t fp8 -page_size 16 -seq_len_q 2048"), "portable");
}

}  // namespace of_attention_forms
}  // namespace
}  // namespace tiletune::testing
