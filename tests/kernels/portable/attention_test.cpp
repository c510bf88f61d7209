#include "kernels/attention/portable/family.hpp"
#include "kernels/attention/portable/space/resources.hpp"
#include "tests/kernels/portable/emulated.hpp"

namespace tiletune::testing {
namespace {

using enum DataType;

std::vector<Trait> traits() {
  return {{"gfx90a", 16, f32},  {"gfx90a", 32, f32}, {"gfx90a", 16, e4m3},     {"gfx942", 16, f16},
          {"gfx942", 32, bf16}, {"gfx942", 32, i8},  {"gfx942", 16, e4m3fnuz}, {"gfx942", 32, e5m2fnuz},
          {"gfx950", 16, bf16}, {"gfx950", 32, f16}, {"gfx950", 16, e5m2},     {"gfx950", 32, e4m3},
          {"gfx1100", 16, f16}, {"gfx1100", 16, i8}, {"gfx1201", 16, bf16},    {"gfx1201", 16, e4m3},
          {"sm_90", 16, bf16},  {"sm_90", 16, i8},   {"sm_90", 16, e4m3},      {"sm_90", 0, f32},
          {"gfx906", 0, i8}};
}

AttentionProblem kind_of(DataType type) {
  return {.type = type, .out_type = size_of(type) == 1 ? f16 : type};
}

// A round and the next have every compiled feature between them.
AttentionProblem with_features(AttentionProblem p, uint64_t flags, Dice& dice) {
  for (bool* flag : {&p.trans_q, &p.trans_k, &p.trans_v, &p.trans_out, &p.with_scale, &p.with_bias}) {
    *flag = (flags & 1) != 0;
    flags >>= 1;
  }
  p.trans_bias = p.with_bias && dice.one_in(2);
  p.dim_qk = dice.among({7, 40, 64, 80, 96, 128, 160, 512});
  p.dim_v = p.dim_qk == 512 ? 24 : dice.among<int64_t>({p.dim_qk, p.dim_qk, 33, 288});
  p.heads_kv = dice.between(1, 2);
  p.heads_q = p.heads_kv * dice.among({1, 3});
  p.g = 3 - p.heads_kv;
  p.return_lse = true;
  return p;
}

// Any config that applies, whether or not a space would offer it.
PortableAttentionConfig random_config(const Target& target, const AttentionProblem& problem, int size,
                                      int round, Dice& dice) {
  const auto qk = portable::qk_instructions(target, problem.type, size);
  const auto pv = portable::pv_instructions(target, problem.value_type(), size);
  while (true) {
    const PortableAttentionConfig config{.block_q = dice.among({16, 32, 64, 128}),
                                         .block_k = dice.among({16, 32, 64, 128}),
                                         .block_dv = dice.among({0, 0, 32, 96}),
                                         .waves = dice.among({1, 2, 4}),
                                         .qk_instruction = qk[dice.between(0, std::ssize(qk) - 1)].code,
                                         .pv_instruction = pv[round % pv.size()].code,
                                         .stages = dice.among({1, 2, 3}),
                                         .split_kv = dice.among({1, 1, 3, 10}),
                                         .pack_heads = dice.among({0, 1})};
    if (!portable::why_not(target, problem, config)) return config;
  }
}

class EmulatedAttention : public NeedsEmulator<::testing::TestWithParam<Trait>> {};

TEST_P(EmulatedAttention, MatchesTheReferenceWithEveryFeature) {
  const Trait& trait = GetParam();
  EmulatedGpu gpu(trait.arch);
  Dice dice = dice_for(trait.name());
  const size_t rounds = std::max<size_t>(
      portable::pv_instructions(gpu.target(), kind_of(trait.type).value_type(), trait.size).size(), 2);
  uint64_t flags = dice.between(0, 63);
  for (size_t round = 0; round < rounds; ++round, flags = ~flags) {
    const AttentionProblem kind = with_features(kind_of(trait.type), flags, dice);
    const PortableAttentionConfig config = random_config(gpu.target(), kind, trait.size, round, dice);
    const Padding padding = dice.among({Padding::none, Padding::aligned, Padding::odd});
    const int64_t ragged = dice.among({0, 0, 5});
    const uint64_t seed = dice.between(1, 1'000'000);

    AttentionProblem windowed = sized(kind, 37, 48 + ragged);
    windowed.causal = dice.one_in(2);
    windowed.sliding_window = 20;
    AttentionProblem causal = sized(kind, 69, 32 + ragged);
    causal.causal = true;
    causal.causal_align = round % 2 == 0 ? CausalAlign::bottom : CausalAlign::top;
    for (const AttentionProblem& problem : {windowed, causal, sized(kind, 5, 288 + ragged)}) {
      AttentionSetup setup = random_setup(problem, padding, seed);
      if (!problem.causal) setup.key_lengths.resize(problem.g, static_cast<int32_t>(problem.seq_k - 11));
      gpu.expect_right(attention_case(gpu.target(), problem, to_string(config), setup));
    }
  }
}

INSTANTIATE_TEST_SUITE_P(Traits, EmulatedAttention, ::testing::ValuesIn(traits()),
                         [](const auto& each) { return each.param.name(); });

using EmulatedAttentionPitfalls = NeedsEmulator<>;

TEST_F(EmulatedAttentionPitfalls, AreAvoidedOnGfx942) {
  EmulatedGpu gpu("gfx942");
  for (const Case& each : attention_pitfalls(gpu.target(), {.family = "portable", .longest = 70}))
    gpu.expect_right(each);
}

// Without their boost, most weights of a long row are f16 subnormals, which this chip drops.
TEST_F(EmulatedAttentionPitfalls, SmallWeightsSurviveOnGfx90a) {
  EmulatedGpu sound("gfx90a");
  EmulatedGpu faulty("gfx90a",
                     emulator::replacing("portable_attention", "Type::f16 ? 15 : 0", "Type::f16 ? 0 : 0"));
  const AttentionProblem problem{.seq_q = 16, .seq_k = 32768, .dim_qk = 64, .dim_v = 64};
  const PortableAttentionConfig config{.block_q = 16,
                                       .block_k = 64,
                                       .waves = 1,
                                       .qk_instruction = 16016,
                                       .pv_instruction = 16016,
                                       .stages = 1,
                                       .split_kv = 1};
  const Case each = attention_case(sound.target(), problem, to_string(config), {});
  sound.expect_right(each);
  EXPECT_TRUE(faulty.finds_wrong(each));
}

using EmulatedAttentionChunks = NeedsEmulator<>;

TEST_F(EmulatedAttentionChunks, TakeTheWidestHeads) {
  for (const char* arch : {"gfx1100", "sm_86"}) {
    EmulatedGpu gpu(arch);
    const AttentionProblem problem{
        .type = f32, .out_type = f32, .seq_q = 9, .seq_k = 40, .dim_qk = 570, .dim_v = 576};
    const PortableAttentionConfig config = PortableAttentionFamily::space.universal(gpu.target(), f32);
    EXPECT_EQ(portable::attention_resources(gpu.target(), problem, config).queries,
              portable::Queries::in_chunks);
    gpu.expect_right(attention_case(gpu.target(), problem, to_string(config), {}));
  }
}

class PlantedAttentionFault : public NeedsEmulator<::testing::TestWithParam<Fault>> {};

// In 8-bit floats, where the tolerance is widest, and with the weights in the first product's order.
TEST_P(PlantedAttentionFault, IsCaught) {
  const Fault& fault = GetParam();
  const AttentionProblem problem{.type = e4m3fnuz,
                                 .out_type = bf16,
                                 .causal = true,
                                 .seq_q = 64,
                                 .seq_k = 64,
                                 .dim_qk = 64,
                                 .dim_v = 64};
  const PortableAttentionConfig config{.block_q = 32,
                                       .block_k = 32,
                                       .waves = 2,
                                       .qk_instruction = 16032,
                                       .pv_instruction = 16032,
                                       .stages = 1,
                                       .split_kv = 1};
  EmulatedGpu sound(fault.arch);
  EmulatedGpu faulty(fault.arch, emulator::replacing("portable_attention", fault.text, fault.replacement));
  const Case each = attention_case(sound.target(), problem, to_string(config), {});
  sound.expect_right(each);
  EXPECT_TRUE(faulty.finds_wrong(each));
}

INSTANTIATE_TEST_SUITE_P(
    Faults, PlantedAttentionFault,
    ::testing::Values(Fault{"MaskOffByOne", "gfx942", "larger(position + 1, 0)", "larger(position + 2, 0)"},
                      Fault{"ScaleLeftOut", "gfx942", "scale_at(params.q_scale)", "1"},
                      Fault{"NativeKeyOrder", "gfx942", "Pv::load_right_for_sums<TileV>(tile,",
                            "Pv::load_right<TileV>(tile, 0,"}),
    [](const auto& each) { return each.param.name; });

}  // namespace
}  // namespace tiletune::testing
