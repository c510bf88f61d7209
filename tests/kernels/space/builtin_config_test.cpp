#include <gmock/gmock.h>

#include <set>

#include "kernels/operations.hpp"
#include "kernels/space/perfconfig.hpp"
#include "schemas/ops/attention.hpp"
#include "schemas/ops/gemm.hpp"
#include "tests/support/configs.hpp"

namespace tiletune {
namespace {

using ::testing::HasSubstr;
using ::testing::ThrowsMessage;

constexpr std::string_view kHopperV1 = "v1:2,64,128,256,2,0,0,4,5,1,32,0,0,0,1,1,2,0,2";
constexpr std::string_view kHopperV2 = "v2:2,64,128,256,2,0,4,5,1,32,1,1,2,0,2";

Target target_named(const std::string& arch) { return target_for({.arch = arch}).value(); }

TEST(BuiltinConfig, HasItsFamilysOwnNames) {
  const auto config = parse_config<HopperGemmConfig>(kHopperV1);
  EXPECT_EQ(config.consumers, 2);
  EXPECT_EQ(config.prefetch_steps, 4);
  EXPECT_EQ(config, parse_config<HopperGemmConfig>(kHopperV2));
  EXPECT_EQ(parse_config<CpuGemmConfig>("v1:0,48,64,64,6,2,0,0,0,0,0,0,0,0,0,0,0,0,0").register_rows, 6);
  EXPECT_THROW(parse_config<CpuGemmConfig>(kHopperV1), InputError);
}

TEST(BuiltinConfig, IsGivenInTheOldestVersionThatSaysIt) {
  const ConfigContext context{.op = gemm_op()};
  EXPECT_EQ(canonical_perfconfig(kHopperV2, context), kHopperV1);
  EXPECT_EQ(canonical_perfconfig(kHopperV1.substr(3), context), kHopperV1);
  EXPECT_EQ(spelling_up_to(1, kHopperV2, context), kHopperV1);
  EXPECT_EQ(parse_perfconfig(kHopperV2, context).family, "hopper");
  EXPECT_EQ(canonical_perfconfig("attn:v2:2,128,64,2,0,3,1,0,1,1,1", {.op = attention_op()}),
            "attn:v1:2,128,64,0,2,0,1,3,1,0,0,1,1,1");
}

TEST(BuiltinConfig, EveryConfigOfEverySpaceHasOneIdentity) {
  for (const OperationSpace* space : operation_spaces()) {
    std::vector problems{typical_problems(space->op, DataType::bf16).back()};
    if (space->op == attention_op()) {
      problems.push_back(
          parse_problem("-t bf16 -g 8 -num_heads_q 16 -seq_len_q 1 -seq_len_k 4096 -head_dim_qk 576 "
                        "-head_dim_v 512 -page_size 64 "
                        "-shared_kv true"));
    }
    std::set<const KernelFamily*> families;
    for (const char* arch : {"cpu", "gfx942", "gfx950", "sm_90"}) {
      std::vector<std::string> configs;
      for (const Problem& problem : problems)
        std::ranges::move(config_space(target_named(arch), problem), std::back_inserter(configs));
      for (const std::string& text : configs) {
        const BuiltinConfig config = parse_builtin_config(text, space->op);
        families.insert(config.family);
        const std::string v2 = v2_text(config);
        ASSERT_EQ(canonical_perfconfig(v2, {.op = space->op}), text);
        ASSERT_EQ(aligned_values(v2, kBuiltinKernels, space->op),
                  aligned_values(text, kBuiltinKernels, space->op));
      }
    }
    EXPECT_EQ(families.size(), space->families.size());
  }
}

// Such a field would be lost in a v1 string, or would move the fields after it in a v2 one.
TEST(BuiltinConfig, FieldsThatAreNewerThanTheirFamilyAreLastAndHaveAnImpliedValue) {
  for (const OperationSpace* space : operation_spaces()) {
    for (const KernelFamily& family : space->families) {
      EXPECT_EQ(space->find_family(family.number), &family);
      EXPECT_TRUE(
          std::ranges::is_partitioned(family.fields, [](const FieldFacts& each) { return !each.if_absent; }));
      for (const FieldFacts& field : family.fields) {
        const bool is_in_v1 =
            std::ranges::count(space->v1_fields, field.v1_name.empty() ? field.name : field.v1_name) > 0;
        EXPECT_TRUE(!family.is_in_v1 || is_in_v1 || field.if_absent) << family.name << ' ' << field.name;
      }
    }
  }
}

TEST(BuiltinConfig, AV1StringWithAnotherFamilysFieldKeepsItsTextAndRunsNowhere) {
  const Problem problem = typical_problems(gemm_op(), DataType::f16).front();
  for (const auto& [text, reason] :
       {std::pair{"v1:0,48,64,64,6,2,0,1,0,0,0,0,0,0,0,0,0,0,0", "does not use kpack"},
        {"v1:9,48,64,64,6,2,0,0,0,0,0,0,0,0,0,0,0,0,0", "no kernel family 9"}}) {
    EXPECT_EQ(canonical_perfconfig(text, {.op = gemm_op()}), text);
    EXPECT_THAT(why_inapplicable(target_named("cpu"), problem, text).value_or(""), HasSubstr(reason));
  }
}

TEST(BuiltinConfig, AMalformedV2StringIsRefusedWithTheCause) {
  for (const auto& [text, cause] : {std::pair{"v2:0,48,64,64,6", "fields, not 5"},
                                    {"v2:9,48", "no kernel family 9"},
                                    {"v2:", "family is ''"},
                                    {"v2:0,48,64,64,-6,2", "register_rows is -6"},
                                    {"v3:0,48,64,64,6,2", "the newest for tiletune gemm is v2"}}) {
    EXPECT_THAT([line = text] { parse_builtin_config(line, gemm_op()); },
                ThrowsMessage<InputError>(HasSubstr(cause)));
  }
}

TEST(KernelRevision, IsThatOfTheFamiliesWhichRunOnTheDevice) {
  const auto on_amd = [](const Target& target) { return target.vendor == Vendor::amd; };
  const auto on_gpus = [](const Target& target) { return target.vendor != Vendor::cpu; };
  const auto second = [](const Target&) { return 2; };
  std::vector<KernelFamily> families{{.is_in_v1 = true, .runs_on = on_gpus, .revision = second},
                                     {.is_in_v1 = true, .runs_on = on_gpus, .revision = second},
                                     {.name = "newer", .runs_on = on_amd, .revision = second}};
  EXPECT_EQ(joint_revision(families, target_named("sm_90")), "2");
  EXPECT_EQ(joint_revision(families, target_named("gfx942")), "2.newer2");
  families[1].revision = [](const Target& target) { return target.vendor == Vendor::amd ? 3 : 2; };
  EXPECT_EQ(joint_revision(families, target_named("sm_90")), "2");
  EXPECT_EQ(joint_revision(families, target_named("gfx942")), "2.3.newer2");
}

}  // namespace
}  // namespace tiletune
