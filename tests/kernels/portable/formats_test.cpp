#include <bit>
#include <cmath>

#include "kernels/numbers/codec.hpp"
#include "tests/kernels/portable/emulated.hpp"

// The kernels' own conversions, against the references' codecs, with which they share nothing.
namespace tiletune::testing {
namespace {

constexpr const char* kKernel = R"(
namespace tt {
struct Widened { u32 exact; u32 half; u32 brain; };
template <Type kType>
TT_DEVICE void widen_word(Widened* to, u32 word) {
  u32 wide[4];
  widen<kType, Type::f32, 4>(wide, &word);
  to->exact = wide[0];
  widen<kType, Type::f16, 4>(wide, &word);
  to->half = wide[0];
  widen<kType, Type::bf16, 4>(wide, &word);
  to->brain = wide[0];
}
struct Params { Widened* widened; };
TT_KERNEL(256) void widen_bytes(const Params params) {
  const u32 byte = thread_index();
  widen_word<Type::e4m3>(params.widened + byte, byte);
  widen_word<Type::e5m2>(params.widened + 256 + byte, byte);
  widen_word<Type::e4m3fnuz>(params.widened + 512 + byte, byte);
  widen_word<Type::e5m2fnuz>(params.widened + 768 + byte, byte);
}
}
)";

bool same(float a, float b) {
  return std::isnan(a) ? std::isnan(b) : std::bit_cast<uint32_t>(a) == std::bit_cast<uint32_t>(b);
}

using KernelFormats = NeedsEmulator<>;

TEST_F(KernelFormats, WidenAll256BytesOfEachFp8Exactly) {
  using enum DataType;
  for (const char* arch : {"gfx942", "gfx950", "sm_90"}) {
    const auto device = emulator::open_emulated(arch);
    KernelSource source = compose_source("widen_bytes", "", {"kernels/arch/memory.h"});
    source.text += kKernel;
    std::vector<std::array<uint32_t, 3>> widened(1024);
    device->launch(device->kernel(source).function, {.threads = 256}, std::array{widened.data()}, nullptr);
    for (size_t i = 0; i < widened.size(); ++i) {
      const DataType type = std::array{e4m3, e5m2, e4m3fnuz, e5m2fnuz}.at(i / 256);
      const float value = decode_float(type, i % 256);
      const auto [exact, half, brain] = widened[i];
      EXPECT_TRUE(same(value, std::bit_cast<float>(exact)) && same(value, decode_float(f16, half)) &&
                  same(value, decode_float(bf16, brain)))
          << arch << ' ' << to_string(type) << ' ' << i % 256;
    }
  }
}

TEST_F(KernelFormats, TanhIsWithinAMillionthOfItsValue) {
  const auto device = emulator::open_emulated("gfx942");
  KernelSource source = compose_source("take_tanh", "", {"kernels/arch/tanh.h"});
  source.text += R"(
    namespace tt {
    struct Params { float* values; };
    TT_KERNEL(1024) void take_tanh(const Params p) { p.values[thread_index()] = accurate_tanh(p.values[thread_index()]); }
    })";
  std::vector<float> arguments{0, 1e-30F, 1e30F, INFINITY, -INFINITY};
  for (int i = 0; arguments.size() < 1024; ++i) arguments.push_back(1e-3F * std::pow(-1.01F, i));
  std::vector<float> values = arguments;
  device->launch(device->kernel(source).function, {.threads = 1024}, std::array{values.data()}, nullptr);
  for (size_t i = 0; i < values.size(); ++i) {
    const double exact = std::tanh(double{arguments[i]});
    EXPECT_NEAR(values[i], exact, 1e-6 * std::abs(exact)) << arguments[i];
  }
}

}  // namespace
}  // namespace tiletune::testing
