#include "schemas/arch.hpp"

#include <gtest/gtest.h>

namespace tiletune {
namespace {

TEST(Arch, AnUnlistedChipHasWhatItsGenerationHas) {
  EXPECT_EQ(arch_named("gfx1152").matrix_unit, MatrixUnit::rdna3);
  EXPECT_EQ(arch_named("gfx1152").figures->cus, 8);
  EXPECT_EQ(arch_named("sm_110").fp8, Fp8Format::ocp);
  EXPECT_FALSE(arch_named("sm_110").has_wgmma);
  EXPECT_FALSE(arch_named("gfx1250").figures);
  EXPECT_FALSE(arch_named("npu2").vendor);
}

TEST(Arch, OnlyCdna3HasFnuzFloats) {
  EXPECT_EQ(on_arch(DataType::fp8, "gfx942"), DataType::e4m3fnuz);
  for (const char* arch : {"gfx90a", "gfx950", "gfx1201", "sm_90", "cpu", ""})
    EXPECT_EQ(on_arch(DataType::bf8, arch), DataType::e5m2) << arch;
}

}  // namespace
}  // namespace tiletune
