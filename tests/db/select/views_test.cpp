// What a selector keeps between queries must never change an answer.

#include <algorithm>
#include <future>
#include <random>
#include <thread>

#include "db/select/greedy_list.hpp"
#include "db/select/select.hpp"
#include "db/select/shape_index.hpp"
#include "db/store/forget.hpp"
#include "db/store/measurement_writer.hpp"
#include "schemas/similarity.hpp"
#include "tests/db/store/sample_data.hpp"

namespace tiletune::testing {
namespace {

Problem random_gemm(std::mt19937& random) {
  return GemmProblem{.trans_a = random() % 4 == 0,
                     .g = 1 + static_cast<int64_t>(random() % 2),
                     .m = int64_t{1} << random() % 8,
                     .n = 1 + static_cast<int64_t>(random() % 40),
                     .k = 64};
}

std::vector<std::string> nearest_by_scan(const std::set<Problem>& problems, const Problem& asked, size_t most,
                                         double farthest, bool only_wider) {
  std::vector<std::pair<double, std::string>> all;
  for (const Problem& problem : problems) {
    const double distance = DistanceFrom(asked).to(problem);
    if (distance <= farthest && (!only_wider || problem.as<GemmProblem>().n >= asked.as<GemmProblem>().n))
      all.emplace_back(distance, to_string(problem));
  }
  std::ranges::sort(all);
  std::vector<std::string> texts;
  for (size_t index = 0; index < std::min(most, all.size()); ++index) texts.push_back(all[index].second);
  return texts;
}

TEST(ShapeIndex, FindsWhatAScanFindsInEveryVersion) {
  std::mt19937 random(1);  // NOLINT(bugprone-random-generator-seed)
  ShapeIndexWriter writer;
  std::set<Problem> problems;
  std::vector<std::pair<ShapeIndex, std::set<Problem>>> versions;
  for (int step = 0; step < 60; ++step) {
    std::set<Problem> changed;
    for (size_t count = 1 + random() % (step % 10 == 0 ? 400 : 8); changed.size() < count;)
      changed.insert(random_gemm(random));
    for (const Problem& problem : changed) {
      if (problems.erase(problem) > 0) {
        writer.remove(problem);
      } else {
        problems.insert(problem);
        writer.add(std::make_shared<Shape>(problem), attributes_of(problem));
      }
    }
    versions.emplace_back(writer.next_version(), problems);
  }
  for (const auto& [index, held] : versions) {
    for (int turn = 0; turn < 6; ++turn) {
      const Problem asked = random_gemm(random);
      const Attributes attributes = attributes_of(asked);
      const size_t most = 1 + random() % 20;
      const double farthest = turn % 3 == 0 ? 1 : HUGE_VAL;
      std::vector<ShapeIndex::Bound> bounds;
      for (const Attribute& each : turn % 2 == 0 ? attributes : Attributes())
        bounds.push_back(each.name == "n" ? ShapeIndex::Bound::at_least : ShapeIndex::Bound::any);
      std::vector<std::string> found;
      for (const Shape* shape : index.nearest(attributes, most, farthest, bounds))
        found.push_back(to_string(shape->problem));
      ASSERT_EQ(found, nearest_by_scan(held, asked, most, farthest, turn % 2 == 0));
    }
  }
}

class Views : public WithStore {
 protected:
  using Lists = std::vector<std::vector<std::string>>;

  // Sweeps a problem whose space, times and failures are random.
  void sweep_randomly(const std::string& source, const std::string& build) {
    const Problem problem =
        gemm(8 << random() % 6, 8 << random() % 3, random() % 2 == 0 ? DataType::f16 : DataType::bf16);
    MeasurementWriter writer(store);
    std::vector<std::string> space;
    const size_t size = 9 + random() % 3;
    for (size_t index = 0; index < size; ++index) {
      const std::string config = space.emplace_back(fmt::format("v1:{}", index));
      Measurement row =
          timed(problem, config, 100.0 + random() % 50, index == 0 ? Role::winner : Role::finalist);
      if (random() % 200 == 0) row = went_wrong(problem, config);
      if (random() % 20 == 0) row.status = Status::inapplicable;
      writer.add(on_build(build), sweep_origin(source), row);
    }
    if (random() % 4 != 0) writer.add_space(on_build(build), sweep_origin(source), problem, space);
    writer.commit();
  }

  Lists lists(const Selector& selector, Store& from) const {
    Lists all;
    for (const DataType type : {DataType::f16, DataType::bf16}) {
      all.push_back(selector.quick_tune(&from, query, gemm_op(), type).value_or(ConfigList()).perfconfigs);
      for (const int64_t m : {4, 20, 100, 999})
        all.push_back(selector.ranked(&from, query, gemm(m, 20, type)).value_or(ConfigList()).perfconfigs);
    }
    return all;
  }

  std::mt19937 random{2};  // NOLINT(bugprone-random-generator-seed)
  const Query query{.kernels = "mine", .device = big_gpu()};
  const Selector kept;
};

TEST_F(Views, FollowWritesAsIfTheyWereReadAnew) {
  std::set<Lists> seen;
  for (int step = 0; step < 150; ++step) {
    sweep_randomly(fmt::format("s{}", step / 5), step < 60 || step % 7 == 0 ? "one" : "two");
    if (step % 25 == 24) forget(store, ForgetBy::sweep, fmt::format("s{}", step / 5 - 2), false);
    if (step % 4 == 3) continue;
    ASSERT_EQ(lists(kept, store), lists(Selector(), store)) << "step " << step;
    seen.insert(lists(kept, store));
  }
  EXPECT_GT(seen.size(), 50U);
}

TEST_F(Views, ServeAReaderOfAnEarlierState) {
  for (int step = 0; step < 10; ++step) sweep_randomly("s1", "one");
  Store reader(folder / "test.db");
  const sql::Snapshot held(reader.connection());
  const Lists before = lists(kept, reader);
  for (int step = 0; step < 10; ++step) sweep_randomly("s2", "one");
  EXPECT_NE(lists(kept, store), before);
  EXPECT_EQ(lists(kept, reader), before);
}

TEST_F(Views, AreSharedByThreadsWhileOneWrites) {
  sweep_randomly("s1", "one");
  const auto read = [&](const std::stop_token& stop) {
    Store own(folder / "test.db");
    while (!stop.stop_requested()) {
      const sql::Snapshot one_state(own.connection());
      EXPECT_EQ(lists(kept, own), lists(Selector(), own));
    }
  };
  const std::array readers{std::jthread(read), std::jthread(read), std::jthread(read)};
  for (int step = 0; step < 60; ++step) {
    sweep_randomly("s1", "one");
    lists(kept, store);
  }
}

TEST_F(Views, NeverOfferFromALaggingListWhatIsWrongOrForgotten) {
  std::vector<Measurement> rows;
  for (int m = 1; m <= 2500; ++m) {
    for (int config = 0; config < 10; ++config) {
      const std::string text = fmt::format("v1:{}", config);
      rows.push_back(config == m % 10 ? won(gemm(m), text, 100) : timed(gemm(m), text, 200));
    }
  }
  add(on_build("one"), sweep_origin("s1"), rows);
  add(on_build("one"), sweep_origin("s2"), {won(gemm(3000), "v1:rare", 100)});
  const Selector lagging(ListAge::may_lag);
  const auto offers = [&](const std::string& perfconfig) {
    return std::ranges::count(lagging.quick_tune(&store, query, gemm_op(), DataType::f16)->perfconfigs,
                              perfconfig) > 0;
  };
  EXPECT_TRUE(offers("v1:3") && offers("v1:rare"));
  add(on_build("one"), sweep_origin("s3"), {went_wrong(gemm(3001), "v1:3")});
  EXPECT_FALSE(offers("v1:3"));
  // More rows are added than forgotten, so the series does not shrink.
  forget(store, ForgetBy::sweep, "s2", false);
  add(on_build("one"), sweep_origin("s3"), {won(gemm(3002), "v1:1", 100), won(gemm(3003), "v1:1", 100)});
  EXPECT_FALSE(offers("v1:rare"));

  add(on_build("one"), sweep_origin("s3"), {won(gemm(3004), "v1:new", 100)});
  for (int turn = 0; turn < 6000 && !offers("v1:new"); ++turn)
    std::this_thread::sleep_for(std::chrono::milliseconds(10));
  EXPECT_TRUE(offers("v1:new"));
}

// Its first reading blocks until it is told to go on.
struct SlowTracker final : Tracker {
  using View = int;
  static inline std::promise<void> has_begun;
  static inline std::promise<void> may_go_on;

  SlowTracker(Store& /*store*/, const Scope& /*scope*/) {
    has_begun.set_value();
    may_go_on.get_future().wait();
  }
  void update(Store& /*store*/, const Additions& /*additions*/) override {}
  std::shared_ptr<const void> make_view() override { return std::make_shared<View>(7); }
  size_t rough_bytes() const override { return 0; }
};

TEST_F(Views, NeedNotBeAwaited) {
  ViewCache views;
  std::jthread first([&] {
    Store own(folder / "test.db");
    EXPECT_EQ(*views.get<SlowTracker>(own, {}, ViewCache::IfBusy::give_null), 7);
  });
  SlowTracker::has_begun.get_future().wait();
  EXPECT_EQ(views.get<SlowTracker>(store, {}, ViewCache::IfBusy::give_null), nullptr);
  SlowTracker::may_go_on.set_value();
  EXPECT_EQ(*views.get<SlowTracker>(store, {}), 7);
}

TEST_F(Views, OfASampleKeepRareTypesAndDropForgottenResults) {
  std::vector<Measurement> rows{won(gemm(1, 64, DataType::bf16), "v1:rare", 100)};
  for (int m = 1; m <= 2000; ++m) rows.push_back(won(gemm(m), fmt::format("v1:{}", m), 100));
  add(on_build("one"), sweep_origin("s1"), rows);
  add(on_build("one"), sweep_origin("s2"), {won(gemm(2, 64, DataType::bf16), "v1:gone", 100)});
  const auto catalog = store.catalog();
  const Scope scope{{catalog->find(on_build("one"), gemm_op(), OriginKind::sweep)},
                    {DataType::f16, DataType::bf16}};
  ViewCache views;
  const std::set<std::string> sampled = views.get<SampledEfficiencyTracker>(store, scope)->working();
  EXPECT_NEAR(sampled.size(), 400, 100);
  EXPECT_TRUE(sampled.contains("v1:rare") && sampled.contains("v1:gone"));
  forget(store, ForgetBy::sweep, "s2", false);
  EXPECT_FALSE(views.get<SampledEfficiencyTracker>(store, scope)->working().contains("v1:gone"));
}

}  // namespace
}  // namespace tiletune::testing
