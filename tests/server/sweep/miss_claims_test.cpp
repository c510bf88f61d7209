#include "server/sweep/schedule/miss_claims.hpp"

#include <gtest/gtest.h>

#include "base/files.hpp"
#include "server/service/misses.hpp"

namespace tiletune::sweep {
namespace {

TEST(MissClaims, AClaimLapsesUnlessItIsRenewed) {
  const TemporaryFolder folder(std::filesystem::temp_directory_path() / "tiletune-claims");
  Service service({.database = folder / "tiletune.db"});
  const Query query{.kernels = "mine", .device = {.arch = "gfx942"}};
  std::vector<std::string> missed;  // The most wanted first.
  for (int m = 1; m <= 4; ++m) {
    const Problem problem = parse_problem("-t f16 -g 1 -n 64 -k 64 -m " + std::to_string(m));
    for (int times = m; times <= 4; ++times) service.part<Misses>().count(query, problem, std::nullopt);
    missed.push_back(to_string(problem));
  }
  const auto claim = [&, start = Clock::now()](std::chrono::seconds at, ClaimRequest request) {
    request.devices = {{query.kernels, query.device}};
    return service.part<MissClaims>().claim(request, start + at);
  };
  constexpr std::chrono::seconds kSecond{1};

  EXPECT_EQ(claim({}, {.limit = 2}), (std::vector{missed[0], missed[1]}));
  EXPECT_EQ(claim(kClaimTime - kSecond, {.limit = 1, .renewed = {missed[0]}}), std::vector{missed[2]});
  EXPECT_EQ(claim(kClaimTime, {.limit = 1}), std::vector{missed[1]});
  EXPECT_EQ(claim(2 * kClaimTime - kSecond, {.limit = 1}), std::vector{missed[0]});
}

}  // namespace
}  // namespace tiletune::sweep
