#include "client/lib/sized_struct.hpp"

#include <sys/mman.h>
#include <unistd.h>

#include <cstring>

#include "client/lib/first_release.hpp"
#include "tests/support/refusal.hpp"

namespace tiletune {
namespace {

constexpr size_t kFirst = kFirstSize<tiletune_query>;

// tiletune_query as a library might have it two releases later.
struct GrownQuery {
  size_t size;
  const char *problem, *arch, *kernels;
  int32_t cus, chiplets;
  int64_t second_release;
  int32_t third_release[2];
};

// The caller's struct is the first `size` bytes, and reading one byte more is a segmentation fault.
class GrownStruct : public ::testing::Test {
 protected:
  void SetUp() override {
    ASSERT_NE(pages_, MAP_FAILED);
    ASSERT_EQ(mprotect(pages_ + page_, page_, PROT_NONE), 0);
  }
  void TearDown() override { munmap(pages_, 2 * page_); }

  GrownQuery read_at_size(size_t size) {
    const GrownQuery whole{size, "problem", "arch", nullptr, 304, 8, 2, {3, 3}};
    char* const start = pages_ + page_ - (size + 7) / 8 * 8;
    std::memcpy(start, &whole, size);
    return read_sized(reinterpret_cast<const GrownQuery*>(start), kFirst, "query");
  }

 private:
  size_t page_ = sysconf(_SC_PAGESIZE);
  char* pages_ = static_cast<char*>(
      mmap(nullptr, 2 * page_, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
};

TEST_F(GrownStruct, IsTakenAtEveryReleasesSizeWithTheRestZero) {
  for (const size_t size : {sizeof(GrownQuery), kFirst + 8, kFirst}) {
    const GrownQuery query = read_at_size(size);
    EXPECT_STREQ(query.arch, "arch");
    EXPECT_EQ(query.chiplets, 8);
    EXPECT_EQ(query.second_release, size > kFirst ? 2 : 0);
    EXPECT_EQ(query.third_release[1], size == sizeof(GrownQuery) ? 3 : 0);
  }
}

TEST_F(GrownStruct, IsRefusedBelowTheFirstSizeAndInsideAField) {
  EXPECT_TRUE(testing::refuses([&] { read_at_size(kFirst - 8); }, {"query has size 32"}));
  EXPECT_TRUE(testing::refuses([&] { read_at_size(kFirst + 4); }, {"query has size 44"}));
}

}  // namespace
}  // namespace tiletune
