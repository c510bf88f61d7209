#pragma once

#include <fmt/format.h>
#include <gtest/gtest.h>

#include <string>
#include <vector>

#include "db/store/store.hpp"
#include "schemas/ops/gemm.hpp"
#include "tests/support/files.hpp"

// Invented measurements of an invented kernel set, for the tests of the store and the selector.
namespace tiletune::testing {

inline Problem gemm(int64_t m, int64_t n = 64, DataType type = DataType::f16) {
  return GemmProblem{.a_type = type, .b_type = type, .out_type = type, .m = m, .n = n, .k = 64};
}

inline DeviceKey big_gpu() { return {"gfx942", 304, 8, "big"}; }

inline Setup on_build(const std::string& build, const DeviceKey& device = big_gpu(),
                      const std::string& kernels = "mine") {
  return {.kernels = kernels, .build = build, .device = device, .method = "cold"};
}

inline Origin sweep_origin(const std::string& id, const std::string& host = "node1") {
  return {.source = id, .host = host};
}
inline Origin import_origin(const std::string& id) { return {.kind = OriginKind::import, .source = id}; }

inline Measurement timed(const Problem& problem, const std::string& perfconfig, double nanoseconds,
                         Role role = Role::candidate) {
  return {.problem = problem, .perfconfig = perfconfig, .role = role, .nanoseconds = nanoseconds};
}

inline Measurement won(const Problem& problem, const std::string& perfconfig, double nanoseconds) {
  return timed(problem, perfconfig, nanoseconds, Role::winner);
}

inline Measurement went_wrong(const Problem& problem, const std::string& perfconfig) {
  return {.problem = problem,
          .perfconfig = perfconfig,
          .status = Status::wrong,
          .reason = "half of C is unwritten"};
}

// Everything that a user can learn from the store, free of row IDs.
inline std::string dump(Store& store) {
  std::string text;
  const auto catalog = store.catalog();
  for (const History& history : catalog->histories) {
    for (const Build& build : history.builds) {
      text += fmt::format("{} {} {} build {}\n", history.kernels, to_string(history.op), history.device.name,
                          build.name);
      for (const Series& series : build.series) {
        text += fmt::format(" {} {} {}\n", series.setup.method, to_string(series.kind),
                            store.size_of(series).measurements);
        store.for_each_measurement(series, [&](const Origin& origin, const Measurement& row) {
          text += fmt::format("  {} {} {} {} {} {} {} {} {}\n", origin.source, origin.host,
                              to_string(row.problem), row.perfconfig, row.stamp, to_string(row.status),
                              row.nanoseconds.value_or(0), row.reason, row.perfconfig_spelling);
        });
        for (const Winner& winner : store.winners(series))
          text += fmt::format("  {} is won by {}\n", winner.problem, winner.perfconfig);
      }
    }
  }
  return text;
}

template <class Error, class Action>
std::string message_of(Action action) {
  try {
    action();
  } catch (const Error& error) {
    return error.what();
  }
  return "nothing was thrown";
}

#define EXPECT_MENTIONS(text, part)                                                               \
  EXPECT_PRED2([](const std::string& whole,                                                       \
                  const std::string& wanted) { return whole.find(wanted) != std::string::npos; }, \
               text, part)

class WithStore : public ::testing::Test {
 protected:
  int64_t add(const tiletune::Setup& setup, const Origin& origin, const std::vector<Measurement>& rows) {
    return store.add(setup, origin, rows);
  }

  std::string winner_on(const tiletune::Setup& setup, const Problem& problem,
                        OriginKind kind = OriginKind::sweep) {
    const auto catalog = store.catalog();
    const Series* series = catalog->find(setup, op_of(problem), kind);
    const auto winner = series != nullptr ? store.winner(*series, problem) : std::nullopt;
    return winner ? winner->perfconfig : "none";
  }

  TemporaryDirectory folder;
  Store store{folder / "test.db"};
};

}  // namespace tiletune::testing
