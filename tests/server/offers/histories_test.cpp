// Random histories of several databases, after each step of which every reply must agree with the model.

#include <fmt/format.h>
#include <gtest/gtest.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <ctime>
#include <deque>
#include <random>

#include "db/store/measurement_writer.hpp"
#include "db/store/ranker_store.hpp"
#include "tests/server/offers/audit.hpp"
#include "tests/support/files.hpp"

namespace {
std::atomic<int> clock_skew_seconds = 0;
}  // namespace

// Stands in for the C library's, so that the time of day can jump.
extern "C" int clock_gettime(clockid_t clock, timespec* time) noexcept {
  const auto result = static_cast<int>(syscall(SYS_clock_gettime, clock, time));
  if (clock == CLOCK_REALTIME) time->tv_sec += clock_skew_seconds;
  return result;
}

namespace tiletune::testing {
namespace {

struct ResultFile {
  std::string text;
  std::vector<Fact> facts;
};

class RandomHistory {
 public:
  RandomHistory(const KernelSet& set, unsigned seed, OfferCounts& counts)
      : set_(set), random_(seed), counts_(counts) {
    for (const char* name : {"a.db", "b.db", "c.db"}) sites_.emplace_back(folder_ / name);
  }

  void step() {
    using Step = void (RandomHistory::*)(Site&);
    constexpr std::array<std::tuple<Step, std::string_view, int>, 8> kSteps{
        {{&RandomHistory::sweep, "sweep", 8},
         {&RandomHistory::import, "import", 2},
         {&RandomHistory::merge, "merge", 4},
         {&RandomHistory::forget, "forget", 2},
         {&RandomHistory::prune, "prune", 2},
         {&RandomHistory::pin, "pin", 1},
         {&RandomHistory::train, "train", 2},
         {&RandomHistory::restart, "restart", 1}}};
    std::vector<size_t> weighted;
    for (size_t index = 0; index < kSteps.size(); ++index)
      weighted.insert(weighted.end(), std::get<int>(kSteps[index]), index);
    const auto& [action, name, weight] = kSteps[pick(weighted)];
    SCOPED_TRACE(name);
    clock_skew_seconds = pick(std::array{0, 0, 3600, -3600, 86'400, -86'400});
    Site& site = one_in(2) ? sites_.front() : sites_[below(sites_.size())];
    (this->*action)(site);
    clock_skew_seconds = 0;
    audit(site);
  }

 private:
  // The standard's distributions differ between libraries, and a seed must give one history everywhere.
  size_t below(size_t limit) { return random_() % limit; }
  bool one_in(size_t count) { return below(count) == 0; }
  template <class Range>
  typename Range::value_type pick(const Range& range) {
    return *std::next(range.begin(), below(range.size()));
  }

  // A machine runs a build that its database has, or a later release than it has ever seen.
  int some_build(Site& site, const DeviceKey& device) {
    const std::vector<int> known = listed_builds(site)[device];
    if (known.empty() || one_in(4)) return site.highest_build_seen[device] += 1 + static_cast<int>(below(2));
    return one_in(4) ? pick(known) : known.front();
  }

  Status some_status(const DeviceKey& device, const Shape& shape, const std::string& config) {
    if (!set_.can_run(device, shape, config)) return Status::inapplicable;
    if (one_in(set_.is_builtin() ? 2 : 14)) return Status::wrong;
    return one_in(10) ? Status::failed : Status::ok;
  }

  // Results for a few problems. Each problem's configs are a part of its space, in a random order.
  std::vector<Fact> some_facts(const Results& in, const Run& run, std::vector<ListedSpace>& spaces) {
    std::vector<Fact> facts;
    for (const Shape& shape : std::set{pick(set_.measured_shapes), pick(set_.measured_shapes)}) {
      ListedSpace& space = spaces.emplace_back(ListedSpace{in, shape, run, 1, {set_.configs.front()}});
      std::map<size_t, std::string> tried;
      for (const std::string& config : set_.configs) {
        if (!set_.has_varying_spaces || !one_in(5)) space.configs.insert(config);
        if (space.configs.contains(config) && (tried.empty() || !one_in(3))) tried.emplace(random_(), config);
      }
      for (const auto& [place, config] : tried)
        facts.push_back({in, shape, config, run, some_status(in.device, shape, config)});
    }
    return facts;
  }

  // Writes what a sweep's recorder would. The first correct config of a problem wins.
  void sweep(Site& site) {
    const DeviceKey device = pick(set_.measured_devices);
    const Results in{device, some_build(site, device)};
    const Run run{fmt::format("s{}", ++sweeps_), one_in(2) ? "node1" : "node2"};
    const tiletune::Setup setup{set_.name, std::to_string(in.build), device, "invented"};
    const Origin origin{.source = run.id, .host = run.host};
    std::vector<ListedSpace> spaces;
    std::map<Shape, std::string> winners;
    const StoreLease store = site.service->store();
    MeasurementWriter writer(*store);
    for (const Fact& fact : some_facts(in, run, spaces)) {
      Measurement row{.problem = problem_of(fact.shape), .perfconfig = fact.config, .status = fact.status};
      if (fact.status == Status::ok) {
        row.role = winners.emplace(fact.shape, fact.config).second ? Role::winner : Role::candidate;
        row.nanoseconds = row.role == Role::winner ? 1000 : 1001 + below(1000);
      }
      writer.add(setup, origin, row);
      site.model.measure(fact);
    }
    for (const ListedSpace& space : spaces) {
      writer.add_space(setup, origin, problem_of(space.shape), {space.configs.begin(), space.configs.end()});
      if (!set_.is_builtin()) site.model.list_space(space);
    }
    writer.commit();
    for (const auto& [shape, config] : winners) expect_an_exact_answer(site, in, shape, config);
  }

  void expect_an_exact_answer(const Site& site, const Results& in, const Shape& shape,
                              const std::string& winner) {
    if (site.model.status(in, shape, winner) != Status::ok) return;
    const nlohmann::json reply = site.ask({.path = "/v1/best",
                                           .params = {{"kernels", set_.name},
                                                      {"arch", in.device.arch},
                                                      {"cus", std::to_string(in.device.cus)},
                                                      {"build", std::to_string(in.build)},
                                                      {"problem", to_string(problem_of(shape))}}});
    EXPECT_TRUE(!reply.is_null() && reply.at("match") == "exact" && reply.at("stale") == false)
        << winner << ": " << reply;
  }

  ResultFile new_file(Site& site) {
    const DeviceKey device = pick(set_.measured_devices);
    const Results in{device, one_in(2) ? 0 : some_build(site, device), OriginKind::import};
    std::vector<ListedSpace> unused;
    ResultFile file{.facts = some_facts(in, {}, unused)};
    Dataset dataset{.setup = {set_.name, in.build == 0 ? "" : std::to_string(in.build), device, "invented"},
                    .op = gemm_op()};
    for (const std::string& config : set_.configs) dataset.configs.push_back({config, config});
    for (const Fact& fact : file.facts) {
      if (dataset.problems.empty() || dataset.problems.back().problem != problem_of(fact.shape))
        dataset.problems.push_back({problem_of(fact.shape)});
      const auto config =
          static_cast<uint32_t>(std::ranges::find(set_.configs, fact.config) - set_.configs.begin());
      dataset.problems.back().results.push_back(
          {config, fact.status, fact.status == Status::ok ? 1000.0 + below(1000) : 0});
    }
    file.text = snapshot_header() + snapshot_text(dataset);
    return file;
  }

  // A file without a build may be imported again anywhere, also after it was forgotten.
  void import(Site& site) {
    const ResultFile file = files_.empty() || one_in(2) ? new_file(site) : pick(files_);
    if (file.facts.front().in.build == 0) files_.push_back(file);
    const std::string id = site.ask({.method = "POST", .path = "/v1/results", .body = file.text}).at("id");
    for (Fact fact : file.facts) {
      fact.run.id = id;
      site.model.measure(fact);
    }
  }

  void merge(Site& site) {
    const Site& other = sites_[below(sites_.size())];
    other.service->store()->connection().copy_to(folder_ / "copy.db");
    site.ask({.method = "POST", .path = "/v1/results", .body_file = folder_ / "copy.db"});
    site.model.merge(ModelDatabase(other.model));
    for (const auto& [device, build] : other.highest_build_seen)
      site.highest_build_seen[device] = std::max(site.highest_build_seen[device], build);
  }

  void forget(Site& site) {
    const std::set<Run> runs = site.model.runs();
    if (runs.empty()) return;
    const Run chosen = pick(runs);
    const bool by_host = !chosen.host.empty() && one_in(4);
    const char* field = by_host ? "host" : chosen.host.empty() ? "import" : "sweep";
    site.ask(
        {.method = "POST", .path = "/v1/forget", .params = {{field, by_host ? chosen.host : chosen.id}}});
    for (const Run& run : runs) {
      if (by_host ? run.host == chosen.host : run == chosen) site.model.forget(run);
    }
  }

  // The model takes from the database which rows went, once it has checked that each of them may go.
  void prune(Site& site) {
    site.ask({.method = "POST", .path = "/v1/prune", .params = {{"keep", "1"}}});
    std::map<DeviceKey, int> newest;
    for (const auto& [fact, failures] : site.model.facts)
      newest[fact.in.device] = std::max(newest[fact.in.device], fact.in.build);
    const std::set<Fact> stored = stored_facts(site);
    const auto is_repeated = [&](const Fact& wrong) {
      return std::ranges::any_of(stored, [&](const Fact& other) {
        return other.in.build > wrong.in.build &&
               std::tie(other.in.device, other.shape, other.config, other.status) ==
                   std::tie(wrong.in.device, wrong.shape, wrong.config, wrong.status);
      });
    };
    counts_["pruned"] += std::erase_if(site.model.facts, [&](const auto& entry) {
      const Fact& fact = entry.first;
      return !stored.contains(fact) && (fact.status != Status::wrong || is_repeated(fact)) &&
             fact.in.build != 0 && fact.in.build != site.pinned && fact.in.build != newest[fact.in.device];
    });
    site.model.drop_unmeasured();
  }

  void pin(Site& site) {
    site.ask({.method = "DELETE", .path = "/v1/pin"});
    const std::vector<int> known = listed_builds(site)[pick(set_.measured_devices)];
    site.pinned = known.empty() || site.pinned != 0 ? 0 : pick(known);
    if (site.pinned != 0)
      site.ask({.method = "POST", .path = "/v1/pin", .params = {{"build", std::to_string(site.pinned)}}});
  }

  // Stores rankers without trees, which need no more than these few problems.
  void train(Site& site) {
    const StoreLease store = site.service->store();
    for (const Series& series : all_series(*store)) {
      const Dataset dataset = load_dataset(*store, series);
      std::map<std::string, std::string> texts;
      for (const TypeGroup& types : type_groups(dataset, true))
        texts[to_string(types)] = ranker_text(make_ranker(efficiency_matrix(dataset, types), {}));
      replace_rankers(*store, series, store->size_of(series), kRankerFormat, texts);
    }
  }

  void restart(Site& site) { site.restart(); }

  static std::vector<Series> all_series(Store& store) {
    std::vector<Series> all;
    const auto catalog = store.catalog();
    for (const History& history : catalog->histories) {
      for (const Build& build : history.builds)
        all.insert(all.end(), build.series.begin(), build.series.end());
    }
    return all;
  }

  static std::set<Fact> stored_facts(const Site& site) {
    std::set<Fact> facts;
    const StoreLease store = site.service->store();
    for (const Series& series : all_series(*store)) {
      const Results in{series.setup.device, build_number(series.setup.build), series.kind};
      store->for_each_measurement(series, [&](const Origin& origin, const Measurement& row) {
        facts.insert({in, shape_of(row.problem), row.perfconfig, {origin.source, origin.host}, row.status});
      });
    }
    return facts;
  }

  void audit(const Site& site) {
    std::set<Fact> expected;
    for (const auto& [fact, failures] : site.model.facts) expected.insert(fact);
    const std::set<Fact> stored = stored_facts(site);
    ASSERT_TRUE(stored == expected) << stored.size() << " measurements are stored, and the model has "
                                    << expected.size();

    const int build = !expected.empty() && one_in(4) ? pick(expected).in.build : 0;
    std::vector<std::string> candidates;
    if (one_in(5)) candidates = {pick(set_.configs), pick(set_.configs), pick(set_.configs)};
    Audit replies(site, set_, build, counts_);
    replies.check_answers(candidates);
    replies.check_lists(candidates, false);
    replies.check_winners();
    replies.check_report(pick(set_.measured_devices));
    replies.check_export(pick(std::array{"tsv", "debug", "migraphx", "snapshot"}));
    if (set_.is_builtin()) return;
    if (one_in(3)) replies.check_lists(candidates, true);
    if (one_in(2)) replies.check_inc();
    if (one_in(2)) replies.check_tables(one_in(2));
  }

  const KernelSet& set_;
  std::mt19937 random_;
  OfferCounts& counts_;
  TemporaryDirectory folder_;
  std::deque<Site> sites_;
  std::vector<ResultFile> files_;
  int sweeps_ = 0;
};

// `kinds` are those of reply that the histories must reach, or else the test would prove nothing of them.
void play(const KernelSet& set, unsigned histories, int steps, const std::vector<std::string>& kinds) {
  OfferCounts counts;
  for (unsigned seed = 1; seed <= histories; ++seed) {
    RandomHistory history(set, seed, counts);
    for (int step = 0; step < steps; ++step) {
      SCOPED_TRACE(fmt::format("seed {}, step {}", seed, step));
      history.step();
      if (::testing::Test::HasFailure()) return;
    }
  }
  for (const std::string& kind : kinds) EXPECT_GT(counts[kind], 0) << kind;
}

std::vector<std::string> every_kind() {
  return {"best exact", "best merged", "best predicted", "best fallback", "ranked",     "list",
          "cover",      "winners",     "report",         "tsv",           "debug",      "migraphx",
          "snapshot",   "inc",         "table",          "table exact",   "table list", "pruned"};
}

TEST(RandomHistories, OfAUsersKernelsOfferOnlyWhatTheModelAllows) {
  play(users_kernels(), 3, 50, every_kind());
}

TEST(RandomHistories, OfRocmlirsKernelsOfferOnlyWhatTheModelAllows) {
  play(rocmlir_kernels(), 2, 40, every_kind());
}

TEST(RandomHistories, OfTheBuiltInKernelsOfferOnlyWhatTheModelAllows) {
  play(builtin_kernels(), 2, 12, {"best exact", "best predicted", "best fallback", "best default", "list"});
}

}  // namespace
}  // namespace tiletune::testing
