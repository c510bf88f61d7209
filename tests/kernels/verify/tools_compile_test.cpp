#include <gtest/gtest.h>

#include "kernels/user/buffer.hpp"
#include "kernels/verify/workspace.hpp"

namespace tiletune {
namespace {

class ToolKernels : public ::testing::TestWithParam<const char*> {};

TEST_P(ToolKernels, CompileWithoutSpills) {
  std::unique_ptr<Compiler> compiler;
  try {
    compiler = make_compiler(GetParam());
  } catch (const CompileError& error) {
    GTEST_SKIP() << error.what();
  }
  std::vector<KernelSource> sources = tool_sources();
  for (const KernelSource& source : user::buffer_tool_sources()) sources.push_back(source);
  for (const KernelSource& source : sources) {
    const CodeObject code = compile_cached(*compiler, source);
    EXPECT_GT(code.registers, 0) << source.entry;
    EXPECT_EQ(code.spilled_bytes, 0) << source.entry;
    EXPECT_LE(code.static_shared_bytes, 48 * 1024) << source.entry;
  }
}

INSTANTIATE_TEST_SUITE_P(Archs, ToolKernels, ::testing::Values("sm_90", "gfx942"),
                         [](const auto& each) { return std::string(each.param); });

}  // namespace
}  // namespace tiletune
