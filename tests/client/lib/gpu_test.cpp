#include <gtest/gtest.h>
#include <sys/wait.h>
#include <unistd.h>

#include <tiletune/tiletune.hpp>

#include "kernels/runtime/device.hpp"
#include "kernels/runtime/hip/clang.hpp"
#include "kernels/space/space.hpp"
#include "schemas/ops/gemm.hpp"
#include "tests/client/lib/small_gemm.hpp"
#include "tests/support/configs.hpp"
#include "tests/support/files.hpp"

namespace tiletune::testing {
namespace {

constexpr int64_t kDepth = 1024;

// A config that needs both scratch memory and counters.
std::string split_config(const Target& target) {
  for (const std::string& perfconfig :
       config_space(target, parse_problem("-t f32 -g 1 -m 16 -n 16 -k 1024"))) {
    if (tiletune::testing::field_of(gemm_op(), perfconfig, "split_k") > 1) return perfconfig;
  }
  throw std::logic_error("no config splits K");
}

void expect_sums_of_ones(Device& device, Stream stream, int64_t size, bool is_automatic = false) {
  const CurrentDevice current(device);
  const std::vector<float> ones(size * kDepth, 1);
  const DeviceBuffer input(device, ones.size() * sizeof(float));
  const DeviceBuffer output(device, size * size * sizeof(float));
  device.copy(input.data(), ones.data(), input.size(), stream);
  std::string perfconfig = split_config(device.info().target);
  if (is_automatic) perfconfig = with_field(gemm_op(), perfconfig, "split_k", 0);
  GemmDesc desc;
  desc.device = device.info().id.c_str();
  desc.perfconfig = perfconfig.c_str();
  desc.m = desc.n = size;
  desc.k = kDepth;
  desc.a.type = desc.b.type = desc.d.type = TILETUNE_F32;
  GemmArgs args;
  args.stream = stream;
  args.a = args.b = input.data();
  args.d = output.data();
  const Gemm plan(desc);
  EXPECT_GT(field_of(gemm_op(), plan.perfconfig(), "split_k"), 1);
  for (const float alpha : {1.0F, 2.0F}) {
    args.alpha = alpha;
    plan(args);
    std::vector<float> sums(size * size);
    device.copy(sums.data(), output.data(), output.size(), stream);
    device.synchronize(stream);
    EXPECT_EQ(sums, std::vector(sums.size(), alpha * kDepth));
  }
}

TEST(LibraryOnEmulatedGpus, EachStreamGetsScratchMemoryThatGrows) {
  if (Clang::installed().empty()) GTEST_SKIP() << "the emulator needs clang";
  setenv("ROCM_PATH", (build_dir() / "stand-in-rocm").c_str(), 1);
  unsetenv("HIP_VISIBLE_DEVICES");
  for (const char* id : {"hip:1", "hip:0"}) {
    const auto device = open_device(id);
    const CurrentDevice current(*device);
    const Stream stream = device->create_stream();
    for (const int64_t size : {16, 80}) {
      expect_sums_of_ones(*device, stream, size);
      expect_sums_of_ones(*device, nullptr, size);
    }
    expect_sums_of_ones(*device, stream, 16, true);
    device->destroy_stream(stream);
  }

  const pid_t child = fork();
  if (child == 0) {
    SmallGemm gemm;
    tiletune_plan* plan = nullptr;
    const bool has_cpu = tiletune_plan_gemm(&gemm.desc, &plan) == TILETUNE_OK;
    gemm.desc.device = "hip:0";
    const bool is_refused = tiletune_plan_gemm(&gemm.desc, &plan) == TILETUNE_FAILED &&
                            std::string_view(tiletune_last_error()).find("fork") != std::string_view::npos;
    _exit(has_cpu && is_refused ? 0 : 1);
  }
  int status = -1;
  waitpid(child, &status, 0);
  EXPECT_EQ(status, 0) << "a forked child has the CPU, and is told why it has no GPU";
}

}  // namespace
}  // namespace tiletune::testing
