#include <gtest/gtest.h>
#include <malloc.h>
#include <sys/mman.h>

#include <cmath>
#include <functional>
#include <thread>
#include <vector>

#include "tests/client/lib/small_gemm.hpp"

namespace tiletune::testing {
namespace {

TEST(Library, BadArgumentsAreErrorsThatNameThem) {
  const std::vector<std::pair<const char*, std::function<void(SmallGemm&)>>> cases{
      {"desc has size 0", [](SmallGemm& g) { g.desc.size = 0; }},
      {"args has size 64", [](SmallGemm& g) { g.args.size = 64; }},
      {"device is null", [](SmallGemm& g) { g.desc.device = nullptr; }},
      {"'tpu' is not a device", [](SmallGemm& g) { g.desc.device = "tpu"; }},
      {"k must be at least 1", [](SmallGemm& g) { g.desc.k = -3; }},
      {"sizes up to", [](SmallGemm& g) { g.desc.m = g.desc.n = g.desc.k = int64_t{1} << 31; }},
      {"b has type 77", [](SmallGemm& g) { g.desc.b.type = 77; }},
      {"no gemm of f32 and i8", [](SmallGemm& g) { g.desc.b.type = TILETUNE_I8; }},
      {"a has ld 2", [](SmallGemm& g) { g.desc.a.ld = 2; }},
      {"a spans more memory", [](SmallGemm& g) { g.desc.a.ld = INT64_MAX; }},
      {"d cannot have batch_stride -1", [](SmallGemm& g) { g.desc.d.batch_stride = TILETUNE_BROADCAST; }},
      {"overlap", [](SmallGemm& g) { g.desc.g = g.desc.d.batch_stride = 2; }},
      {"fast_accum is only", [](SmallGemm& g) { g.desc.fast_accum = 1; }},
      {"fast", [](SmallGemm& g) { g.desc.perfconfig = "fast"; }},
      {"b is null", [](SmallGemm& g) { g.args.b = nullptr; }},
      {"d is not aligned", [](SmallGemm& g) { g.args.d = static_cast<char*>(g.args.d) + 1; }},
      {"there is no c", [](SmallGemm& g) { g.args.beta = 1; }},
      {"must not overlap a or b", [](SmallGemm& g) { g.args.d = &g.a[2]; }},
      {"c overlaps the output",
       [](SmallGemm& g) {
         g.desc.c = {.type = TILETUNE_F32};
         g.desc.m = 1;
         g.args.c = &g.d[1];
         g.args.beta = 1;
       }},
      {"accepted", [](SmallGemm&) {}}};
  for (const auto& [cause, change] : cases)
    EXPECT_PRED_FORMAT2(::testing::IsSubstring, cause, refusal_of(change));
}

TEST(Library, NullsAndTheOtherOperationsPlanAreErrors) {
  const SmallGemm gemm;
  const AttentionArgs attention;
  tiletune_plan* plan = nullptr;
  EXPECT_EQ(tiletune_plan_gemm(nullptr, &plan), TILETUNE_INVALID_ARGUMENT);
  EXPECT_EQ(tiletune_plan_gemm(&gemm.desc, nullptr), TILETUNE_INVALID_ARGUMENT);
  EXPECT_EQ(tiletune_gemm(nullptr, &gemm.args), TILETUNE_INVALID_ARGUMENT);
  ASSERT_EQ(tiletune_plan_gemm(&gemm.desc, &plan), TILETUNE_OK);
  EXPECT_EQ(tiletune_gemm(plan, nullptr), TILETUNE_INVALID_ARGUMENT);
  EXPECT_EQ(tiletune_attention(plan, &attention), TILETUNE_INVALID_ARGUMENT);
  EXPECT_EQ(tiletune_plan_info(plan, "colour"), nullptr);
  tiletune_plan_destroy(plan);
  tiletune_plan_destroy(nullptr);
}

TEST(Library, ALaterReleasesStructIsTakenWhileItsNewFieldsAreZero) {
  const SmallGemm gemm;
  struct {
    tiletune_gemm_args known;
    int64_t added;
  } later{gemm.args, 0};
  later.known.size = sizeof(later);
  const Gemm plan(gemm.desc);
  plan(later.known);
  EXPECT_EQ(gemm.d, SmallGemm::kProduct);
  later.added = 1;
  EXPECT_THROW(plan(later.known), Error);
}

TEST(Library, LaunchesHoldNoMoreMemoryAfterTheFirst) {
  const SmallGemm gemm;
  const Gemm plan(gemm.desc);
  plan(gemm.args);
  const size_t held = mallinfo2().uordblks;
  for (int launch = 0; launch < 100; ++launch) plan(gemm.args);
  EXPECT_EQ(mallinfo2().uordblks, held);
}

TEST(Library, ThreadsShareAPlanWhateverTheirAlignment) {
  const Gemm plan(SmallGemm().desc);
  std::vector<std::jthread> threads;
  threads.reserve(4);
  for (int thread = 0; thread < 4; ++thread) {
    threads.emplace_back([&plan, thread] {
      SmallGemm gemm;
      alignas(16) std::array<float, 8> shifted{};
      gemm.args.d = &shifted.at(thread);
      for (int launch = 0; launch < 2000; ++launch) {
        gemm.args.alpha = static_cast<float>(launch + thread);
        plan(gemm.args);
        ASSERT_EQ(shifted.at(thread + 3), gemm.args.alpha * SmallGemm::kProduct[3]);
      }
    });
  }
}

TEST(Library, OffsetsPast32Bits) {
  constexpr int64_t kLd = (int64_t{1} << 32) + 1;
  constexpr size_t kBytes = (kLd + 8) * sizeof(float);
  void* memory =
      mmap(nullptr, kBytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (memory == MAP_FAILED) GTEST_SKIP() << "this system does not hand out untouched address space";
  SmallGemm gemm;
  auto* a = static_cast<float*>(memory);
  std::copy_n(gemm.a.begin(), 3, a);
  std::copy_n(gemm.a.begin() + 3, 3, a + kLd);
  gemm.desc.a.ld = gemm.desc.d.ld = kLd;
  gemm.args.a = a;
  gemm.args.d = a + 4;
  Gemm(gemm.desc).operator()(gemm.args);
  EXPECT_EQ(a[kLd + 5], SmallGemm::kProduct[3]);
  munmap(memory, kBytes);
}

TEST(Library, AttentionOfEqualKeysIsTheMeanOfTheValuesSeen) {
  const std::array<float, 3> queries{1, 1, 1};
  const std::array<float, 2> keys{2, 2};
  const std::array<float, 2> values{10, 20};
  std::array<float, 3> out{};
  std::array<float, 3> lse{};
  AttentionDesc desc;
  desc.device = "cpu";
  desc.seq_q = 3;
  desc.seq_k = 2;
  desc.dim_qk = desc.dim_v = desc.return_lse = desc.causal = desc.align_bottom = 1;
  desc.q.type = desc.k.type = desc.v.type = desc.out.type = TILETUNE_F32;
  AttentionArgs args;
  args.q = queries.data();
  args.k = keys.data();
  args.v = values.data();
  args.out = out.data();
  const Attention plan(desc);
  EXPECT_THROW(plan(args), Error);
  args.lse = lse.data();
  plan(args);
  EXPECT_EQ(out, (std::array<float, 3>{0, 10, 15}));
  EXPECT_EQ(lse[0], -HUGE_VALF);
  EXPECT_FLOAT_EQ(lse[2], 2 + std::log(2.0F));
}

}  // namespace
}  // namespace tiletune::testing
