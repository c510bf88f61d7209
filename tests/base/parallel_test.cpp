#include "base/parallel.hpp"

#include <gtest/gtest.h>

#include <thread>
#include <vector>

#include "base/interruption.hpp"

namespace tiletune {
namespace {

void work_until_interrupted(size_t /*index*/) {
  for (;; std::this_thread::yield()) throw_if_interrupted();
}

TEST(InParallel, DoesEachPieceOnce) {
  std::vector<int> calls(100);
  in_parallel(calls.size(), [&](size_t index) { ++calls[index]; });
  EXPECT_EQ(calls, std::vector<int>(100, 1));
}

TEST(InParallel, AFailureEndsTheOtherPiecesAndIsRethrown) {
  const auto work = [](size_t index) {
    if (index == 0) throw std::out_of_range("as planned");
    work_until_interrupted(index);
  };
  EXPECT_THROW(in_parallel(8, work), std::out_of_range);
}

TEST(InParallel, TheCallersInterruptionReachesThePieces) {
  const std::stop_source stop;
  const Interruptible scope(stop.get_token());
  stop.request_stop();
  EXPECT_THROW(in_parallel(8, work_until_interrupted), Interrupted);
}

}  // namespace
}  // namespace tiletune
