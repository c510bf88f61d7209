#include <fmt/format.h>

#include "kernels/attention/portable/space/resources.hpp"
#include "tests/kernels/portable/emulated_forms.hpp"

namespace tiletune::testing {
namespace {

std::string tiling(int block_q, int block_k, int waves, int instruction, int stages, int split_kv,
                   int block_dv = 0) {
  return to_string(PortableAttentionConfig{.block_q = block_q,
                                           .block_k = block_k,
                                           .block_dv = block_dv,
                                           .waves = waves,
                                           .qk_instruction = instruction,
                                           .pv_instruction = instruction,
                                           .stages = stages,
                                           .split_kv = split_kv,
                                           .pack_heads = 1});
}

// Between them, each way to copy a tile meets pages that are shorter and longer than a step.
std::vector<Form> forms() {
  return {
      {"Packed", "gfx942", heads(2, 1, 32) + "-packed true -causal true -sinks true -return_lse true",
       tiling(32, 32, 2, 16016, 1, 1)},
      {"PackedFmas", "gfx1030", heads(1, 1, 20) + "-t f32 -packed true -softcap true -sliding_window_size 20",
       tiling(32, 16, 1, 0, 1, 2)},
      {"SmallPages", "sm_90", heads(4, 2, 32) + "-page_size 16 -causal true -return_lse true",
       tiling(16, 64, 2, 16016, 3, 3)},
      {"LargePages", "gfx1201", heads(2, 1, 64) + "-t f16 -page_size 64 -causal true -sliding_window_size 37",
       tiling(16, 16, 1, 16016, 2, 2, 32)},
      {"NarrowCache", "sm_89", heads(3, 1, 32) + "-page_size 32 -kv_datatype e4m3 -softcap true -sinks true",
       tiling(16, 32, 2, 16016, 2, 1)},
      {"NarrowFnuzCache", "gfx942", heads(2, 1, 32) + "-page_size 16 -causal true -kv_datatype e4m3fnuz",
       tiling(32, 64, 1, 32008, 1, 2)},
      {"ValuesInTheKeysTile", "sm_90", heads(4, 1, 96, 64) + "-page_size 16 -causal true -shared_kv true",
       tiling(16, 32, 4, 16016, 2, 2)},
      {"WavesShareColumns", "gfx950", heads(4, 1, 48, 32) + "-page_size 32 -shared_kv true -kv_datatype e4m3",
       tiling(16, 16, 2, 16016, 1, 1)},
      {"Masked", "gfx1100",
       heads(2, 1, 32) + "-mask true -with-attn-bias true -with-attn-scale true -softcap true -sinks true "
                         "-return_lse true",
       tiling(32, 32, 2, 16016, 1, 2)},
  };
}

class PortableAttentionForm : public NeedsEmulator<::testing::TestWithParam<Form>> {};

TEST_P(PortableAttentionForm, IsRightOnUnevenAndWildSequences) { expect_right_in_scenarios(GetParam(), 32); }

INSTANTIATE_TEST_SUITE_P(Forms, PortableAttentionForm, ::testing::ValuesIn(forms()),
                         [](const auto& each) { return each.param.name; });

using PortableLatentAttention = NeedsEmulator<>;

TEST_F(PortableLatentAttention, IsRightAtFullWidth) {
  const AttentionProblem problem =
      attention_from(heads(16, 1, 576, 512) + "-seq_len_k 40 -page_size 16 -causal true -shared_kv true");
  EmulatedGpu gpu("gfx942");
  for (const PortableAttentionConfig& config :
       {portable::attention_candidates(gpu.target(), problem).at(0),
        PortableAttentionFamily::space.universal(gpu.target(), problem.type)}) {
    gpu.expect_right(attention_case(gpu.target(), problem, to_string(config), {}));
  }
}

TEST(PortableAttentionDefaults, ReadALatentCacheOnceOnHopper) {
  const Target target = target_for({.arch = "sm_90"}).value();
  for (const int count : {16, 128}) {
    const AttentionProblem problem =
        attention_from(heads(count, 1, 576, 512) + "-g 128 -seq_len_k 4096 -page_size 64 -shared_kv true");
    const PortableAttentionConfig config = portable::attention_candidates(target, problem).at(0);
    EXPECT_TRUE(portable::attention_resources(target, problem, config).shares_tile) << to_string(config);
    EXPECT_EQ(config.pack_heads, 1);
  }
}

TEST(PortableAttentionDefaults, SplitUnevenDecodingButNotPrefill) {
  for (const char* arch : {"sm_80", "gfx90a", "gfx1100"}) {
    const auto split_of = [&](const char* sizes) {
      const AttentionProblem problem =
          attention_from(heads(32, 8, 128) + "-page_size 16 -causal true " + sizes);
      return portable::attention_candidates(target_for({.arch = arch}).value(), problem).at(0).split_kv;
    };
    EXPECT_GT(split_of("-g 32 -seq_len_k 4096"), 1) << arch;
    EXPECT_EQ(split_of("-g 12 -seq_len_q 1365 -seq_len_k 1365"), 1) << arch;
  }
}

using PortableSoftCap = NeedsEmulator<>;

TEST_F(PortableSoftCap, IsCaughtWithATanhOfElevenBits) {
  expect_caught(
      {"CoarseTanh", "gfx942", "accurate_tanh(score)", "f16_to_float(float_to_f16(accurate_tanh(score)))"},
      "portable_attention",
      attention_from(heads(1, 1, 32) + "-t f16 -seq_len_q 128 -seq_len_k 96 -softcap true"),
      tiling(16, 32, 1, 16016, 1, 1));
}

class PlantedPortableFormFault : public NeedsEmulator<::testing::TestWithParam<Fault>> {};

TEST_P(PlantedPortableFormFault, IsCaught) {
  const Fault& fault = GetParam();
  const AttentionProblem problem = attention_from(
      heads(2, 1, 32) + "-g 3 -seq_len_q 5 -seq_len_k 60 -softcap true -sinks true -kv_datatype e5m2 " +
      (std::string_view(fault.name).ends_with("Page") ? "-page_size 16" : "-packed true"));
  expect_caught(fault, "portable_attention", problem, tiling(16, 32, 1, 16016, 1, 2));
}

INSTANTIATE_TEST_SUITE_P(
    Faults, PlantedPortableFormFault,
    ::testing::Values(Fault{"WrongPage", "gfx942", "own == i ? pages[i] : page", "page"},
                      Fault{"KeyOfTheNextSequence", "gfx942", "length = share.sequence.keys;",
                            "length = share.sequence.keys + (share.index == 0 ? 1 : 0);"},
                      Fault{"SinkLeftOut", "gfx942", "config::sinks != 0", "false"},
                      Fault{"CapLeftOut", "gfx942", "accurate_tanh(score)", "score"}),
    [](const auto& each) { return each.param.name; });

}  // namespace
}  // namespace tiletune::testing
