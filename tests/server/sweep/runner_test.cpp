#include <gtest/gtest.h>

#include "schemas/ops/attention.hpp"
#include "schemas/ops/gemm.hpp"
#include "server/sweep/runners/protocol.hpp"

namespace tiletune::sweep {
namespace {

using protocol::BadReply;

TEST(Protocol, FailsAConfigWhoseTimesAreNoTimes) {
  for (const char* times :
       {"[]", "[0]", "[5, -1]", "[\"5\"]", "null", "{\"a\": 5}", "[[5]]", "[1e300]", "[true]"}) {
    const std::string line = std::string(R"({"status": "ok", "nanoseconds": )") + times + "}";
    const Reading reading = protocol::read_measurement(line).reading;
    EXPECT_EQ(reading.status, Status::failed) << times;
    EXPECT_TRUE(reading.nanoseconds.empty()) << times;
  }

  EXPECT_EQ(
      protocol::read_measurement("{\"status\": \"ok\", \"nanoseconds\": [5, 0.5]}\r").reading.nanoseconds,
      (std::vector{5.0, 0.5}));
}

TEST(Protocol, RefusesALineThatIsNoReply) {
  for (const std::string& line :
       {std::string("compiling..."), std::string("[1]"), std::string(R"({"log": "compiling"})"),
        std::string("{\"status\": "), std::string(R"({"status": "ok", "nanoseconds": [Nope]})"),
        std::string(100'000, '[')}) {
    EXPECT_THROW(protocol::read_measurement(line), BadReply) << line.substr(0, 50);
  }
}

TEST(Protocol, TakesPythonsNonNumbers) {
  const Reading wrong =
      protocol::read_measurement(R"({"status": "wrong", "error": NaN, "reason": "\\\" NaN"})").reading;
  EXPECT_EQ(wrong.status, Status::wrong);
  EXPECT_EQ(wrong.reason, R"(\" NaN)");
  EXPECT_EQ(protocol::read_measurement(R"({"status": "ok", "nanoseconds": [-Infinity]})").reading.status,
            Status::failed);
}

TEST(Protocol, ReadsADescription) {
  const RunnerInfo info = protocol::read_description(R"({"kernels": "mine", "build": 7, "fields": ["m"],
      "device": {"arch": "gfx942:sramecc+:xnack-", "cus": 304}, "ops": {"attention": {"build": "8"}}})");
  EXPECT_EQ(info.device, (DeviceKey{"gfx942", 304}));
  EXPECT_EQ(info.target_name, "gfx942:sramecc+:xnack-");
  EXPECT_EQ(info.of(gemm_op()), (OpBuild{"7", {"m"}}));
  EXPECT_EQ(info.of(attention_op()), (OpBuild{"8", {"m"}}));
  for (const char* line : {R"({"status": "unknown"})", R"({"kernels": "mine", "device": "gfx942"})",
                           R"({"kernels": "a\nb", "device": {"arch": "gfx942"}})",
                           R"({"kernels": "mine", "device": {"arch": "gfx942", "cus": -1}})",
                           R"({"kernels": "mine", "device": {"arch": "gfx942"}, "ops": {"an fft": {}}})"}) {
    EXPECT_THROW(protocol::read_description(line), BadReply) << line;
  }
}

TEST(Protocol, SpeaksOfLoadOnlyWhereItIsOffered) {
  const std::string start = R"({"kernels": "mine", "device": {"arch": "gfx942"})";
  EXPECT_FALSE(protocol::read_description(start + "}").sustains);
  EXPECT_TRUE(protocol::read_description(start + R"(, "sustains": true})").sustains);
  EXPECT_EQ(protocol::measure_ask("p", "c", {.samples = 3}),
            R"({"ask":"measure","perfconfig":"c","problem":"p","samples":3})");
  EXPECT_EQ(protocol::measure_ask("p", "c", {.samples = 3, .sustain = Seconds(0.25)}),
            R"({"ask":"measure","perfconfig":"c","problem":"p","samples":3,"sustain":0.25})");
}

TEST(Protocol, DropsRepeatsFromASpace) {
  EXPECT_EQ(protocol::read_space(R"({"perfconfigs": ["v1:2", "v1:1", "v1:2"]})").configs,
            (std::vector<std::string>{"v1:2", "v1:1"}));
  EXPECT_THROW(protocol::read_space(R"({"perfconfigs": ["v1:2", 5]})"), BadReply);
}

}  // namespace
}  // namespace tiletune::sweep
