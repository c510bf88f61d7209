#include <gtest/gtest.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>

#include "db/store/store.hpp"
#include "kernels/gemm/cpu/family.hpp"
#include "kernels/runtime/runtimes.hpp"
#include "kernels/space/builtin_config.hpp"
#include "tests/client/lib/small_gemm.hpp"
#include "tests/support/files.hpp"

namespace tiletune::testing {
namespace {

// `tiletune serve` on a free port.
class RunningDaemon {
 public:
  explicit RunningDaemon(std::vector<std::string> words) {
    words.insert(words.begin(), {build_dir() / "tiletune", "serve", "--listen", "127.0.0.1:0", "--read-only",
                                 "--log-level", "error"});
    std::vector<char*> arguments(words.size() + 1);
    std::ranges::transform(words, arguments.begin(), [](std::string& word) { return word.data(); });
    std::array<int, 2> ends{};
    if (pipe(ends.data()) != 0) throw std::runtime_error("no pipe");
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, ends[1], STDOUT_FILENO);
    const int error = posix_spawn(&process_, arguments[0], &actions, nullptr, arguments.data(), environ);
    posix_spawn_file_actions_destroy(&actions);
    close(ends[1]);
    for (char letter = 0; read(ends[0], &letter, 1) == 1 && letter != '\n';) url_ += letter;
    close(ends[0]);
    if (error != 0) throw std::runtime_error("cannot start " + words[0]);
  }
  RunningDaemon(const RunningDaemon&) = delete;
  RunningDaemon& operator=(const RunningDaemon&) = delete;
  ~RunningDaemon() {
    kill(process_, SIGKILL);
    waitpid(process_, nullptr, 0);
  }

  const std::string& url() const { return url_; }
  void freeze() const {
    kill(process_, SIGSTOP);
    waitpid(process_, nullptr, WUNTRACED);
  }

 private:
  pid_t process_ = 0;
  std::string url_;
};

class Lookup : public ::testing::Test {
 protected:
  void SetUp() override { TearDown(); }
  void TearDown() override {
    for (const char* name : {"TILETUNE_DB", "TILETUNE_SERVER"}) unsetenv(name);
  }

  // Whatever the lookup finds, the plan must work.
  static Gemm plan() {
    SmallGemm gemm;
    Gemm made(gemm.desc);
    made(gemm.args);
    EXPECT_EQ(gemm.d, SmallGemm::kProduct);
    return made;
  }

  static std::string config(int block_m) {
    return to_string(CpuGemmConfig{
        .block_m = block_m, .block_n = 64, .block_k = 64, .register_rows = 4, .register_vectors = 2});
  }

  std::string database_with(const std::string& winner) {
    const std::filesystem::path path = folder_ / (std::to_string(++databases_) + ".db");
    const Measurement row{
        .problem = parse_problem(problem_), .perfconfig = winner, .role = Role::winner, .nanoseconds = 100};
    Store(path).add({.build = "1+test", .device = discover_cpu().devices.at(0).key()}, {.source = "test"},
                    {&row, 1});
    return path;
  }

  BestQuery query() const {
    BestQuery made;
    made.arch = "cpu";
    made.problem = problem_.c_str();
    return made;
  }

  TemporaryDirectory folder_;

 private:
  std::string problem_ = "-t f32 -g 1 -m 2 -n 2 -k 3";
  int databases_ = 0;
};

#define EXPECT_HOLDS(text, part) EXPECT_PRED_FORMAT2(::testing::IsSubstring, part, text)

TEST_F(Lookup, TheDatabaseAnswersIfOneIsNamed) {
  EXPECT_NE(plan().match(), "exact");
  setenv("TILETUNE_DB", database_with(config(12)).c_str(), 1);
  EXPECT_EQ(plan().perfconfig(), config(12));
  EXPECT_EQ(plan().match(), "exact");
  EXPECT_EQ(plan().warning(), "");
}

TEST_F(Lookup, BestRemembersEachQuestionApart) {
  const std::string database = database_with(config(12));
  BestQuery of_another_set = query();
  of_another_set.kernels = "mine";
  BestQuery of_another_size = query();
  of_another_size.cus = 9999;
  for (int round = 0; round < 2; ++round) {
    unsetenv("TILETUNE_DB");
    EXPECT_EQ(Best(query()).match, "default");
    setenv("TILETUNE_DB", database.c_str(), 1);
    EXPECT_EQ(Best(query()).perfconfig, config(12));
    EXPECT_EQ(Best(query()).match, "exact");
    EXPECT_EQ(Best(of_another_size).match, "fallback");
    const tiletune_answer* answer = nullptr;
    EXPECT_EQ(tiletune_best(&of_another_set, &answer), TILETUNE_NOT_FOUND);
    EXPECT_HOLDS(tiletune_last_error(), "mine");
  }
}

TEST_F(Lookup, BestNamesABadField) {
  const auto cause = [&](void (*spoil)(BestQuery&)) -> std::string {
    BestQuery spoiled = query();
    spoil(spoiled);
    const tiletune_answer* answer = nullptr;
    EXPECT_EQ(tiletune_best(&spoiled, &answer), TILETUNE_INVALID_ARGUMENT);
    return tiletune_last_error();
  };
  EXPECT_HOLDS(cause([](BestQuery& bad) { bad.arch = nullptr; }), "arch");
  EXPECT_HOLDS(cause([](BestQuery& bad) { bad.arch = ""; }), "arch");
  EXPECT_HOLDS(cause([](BestQuery& bad) { bad.problem = nullptr; }), "problem");
  EXPECT_HOLDS(cause([](BestQuery& bad) { bad.problem = "-t f32 -m 2"; }), "problem");
  EXPECT_HOLDS(cause([](BestQuery& bad) { bad.cus = -1; }), "cus");
}

TEST_F(Lookup, AReplacedDatabaseIsOpenedAgain) {
  const std::string path = database_with(config(12));
  setenv("TILETUNE_DB", path.c_str(), 1);
  EXPECT_EQ(plan().perfconfig(), config(12));
  for (const char* suffix : {"-wal", "-shm"}) std::filesystem::remove(path + suffix);
  std::filesystem::rename(database_with(config(16)), path);
  EXPECT_EQ(plan().perfconfig(), config(16));
}

TEST_F(Lookup, ADaemonsDefaultDoesNotHideTheDatabase) {
  const RunningDaemon daemon({"--db", folder_ / "empty.db"});
  setenv("TILETUNE_SERVER", daemon.url().c_str(), 1);
  setenv("TILETUNE_DB", database_with(config(12)).c_str(), 1);
  EXPECT_EQ(plan().perfconfig(), config(12));
  EXPECT_EQ(plan().warning(), "");
}

TEST_F(Lookup, AWinnerThatCannotRunIsPassedOver) {
  setenv("TILETUNE_DB", database_with(config(0)).c_str(), 1);
  EXPECT_NE(plan().perfconfig(), config(0));
}

TEST_F(Lookup, ABrokenDatabaseIsAWarningAndIsLeftAlone) {
  const std::string text(4096, 'x');
  setenv("TILETUNE_DB", folder_.write("broken.db", text).c_str(), 1);
  EXPECT_HOLDS(plan().warning(), "broken.db");
  EXPECT_EQ(read_file(folder_ / "broken.db"), text);
}

TEST_F(Lookup, TheDaemonGoesFirstAndTheDatabaseStandsIn) {
  const RunningDaemon daemon({"--db", database_with(config(16))});
  setenv("TILETUNE_SERVER", (daemon.url() + "/elsewhere").c_str(), 1);
  setenv("TILETUNE_DB", database_with(config(12)).c_str(), 1);
  EXPECT_HOLDS(plan().warning(), "404");

  setenv("TILETUNE_SERVER", daemon.url().c_str(), 1);
  EXPECT_EQ(plan().perfconfig(), config(16));
  EXPECT_EQ(plan().warning(), "");
  EXPECT_EQ(Best(query()).perfconfig, config(16));

  daemon.freeze();
  EXPECT_EQ(plan().perfconfig(), config(12));
  EXPECT_HOLDS(plan().warning(), "no reply from the daemon");
}

}  // namespace
}  // namespace tiletune::testing
