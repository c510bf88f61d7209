// The commands `best`, `list` and `devices`. Only the answer goes to standard output, so scripts can use it.

#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "base/error.hpp"
#include "base/text.hpp"
#include "client/cli/command.hpp"
#include "client/cli/table.hpp"
#include "db/formats/io/line_reader.hpp"

namespace tiletune {
namespace {

using nlohmann::json;

std::string describe_source(const json& reply) {
  const json& device = reply.at("device");
  std::string text = fmt::format("{}{} for {}", reply.at("stale") == true ? "stale, " : "",
                                 reply.value("match", ""), device.value("arch", ""));
  if (reply.at("match") == "fallback")
    text = fmt::format("{}fallback from {}", reply.at("stale") == true ? "stale, " : "",
                       device.value("arch", ""));
  if (device.at("cus") != 0) text += fmt::format(", {} CUs", device.value("cus", 0));
  if (!device.value("name", "").empty()) text += ", " + device.value("name", "");
  if (reply.at("build").is_string()) text += ", build " + reply.value("build", "");
  if (reply.value("omitted", 0) > 0)
    text += fmt::format("; {} too new for --max-version", reply.value("omitted", 0));
  return printable(text);
}

// One perfconfig a line. A spreadsheet saves such a column in quotes, or followed by empty cells.
json read_candidates(const std::string& path) {
  json candidates = json::array();
  const Input input = file_input(path);
  LineReader lines(input);
  while (const auto line = lines.next()) {
    std::string_view text = trimmed(line->substr(0, line->find_last_not_of(",; \t") + 1));
    if (text.size() >= 2 && text.front() == '"' && text.back() == '"')
      text = trimmed(text.substr(1, text.size() - 2));
    if (!text.empty() && !text.starts_with('#')) candidates.push_back(text);
  }
  if (candidates.empty()) throw InputError(input.name + ": it has no perfconfig; give one a line");
  return candidates;
}

// Candidates do not fit in a URL, so they make the request a POST, with the other members of `body`.
Request with_candidates(const Invocation& invocation, Request request, json body = json::object()) {
  const auto path = invocation.value("--candidates");
  if (!path) return request;
  request.method = "POST";
  request.params.erase("candidates");
  body["candidates"] = read_candidates(*path);
  request.body = body.dump(-1, ' ', false, json::error_handler_t::replace);
  return request;
}

Response ask_best(Invocation& invocation) {
  Request request{.path = "/v1/best", .params = invocation.params()};
  if (!invocation.has("--candidates")) return invocation.call(request);
  const json body{{"problems", json::array({request.params.required("problem")})}};
  request.params.erase("problem");
  const json result =
      json::parse(invocation.call(with_candidates(invocation, request, body)).body).at("results").at(0);
  if (result.at("perfconfig").is_null()) throw ServiceError(404, result.value("detail", ""));
  return {.body = result.dump() + '\n'};
}

int run_best(Invocation& invocation) {
  const Response response = ask_best(invocation);
  if (invocation.print_if_json(response)) return 0;
  const json reply = json::parse(response.body);
  std::string speed;
  if (reply.at("nanoseconds").is_number()) speed += format_duration(reply.value("nanoseconds", 0.0)) + ", ";
  if (reply.at("tflops").is_number()) speed += fmt::format("{:.4g} TFLOP/s, ", reply.value("tflops", 0.0));
  if (reply.contains("gigabytes_per_second"))
    speed += fmt::format("{:.4g} GB/s, ", reply.value("gigabytes_per_second", 0.0));
  fmt::print("{}\n", printable(reply.value("perfconfig", "")));
  std::fflush(stdout);
  fmt::print(stderr, "{}{}\n", speed, describe_source(reply));
  return 0;
}

int run_list(Invocation& invocation) {
  const Response response =
      invocation.call(with_candidates(invocation, {.path = "/v1/quick-tune", .params = invocation.params()}));
  if (invocation.print_if_json(response)) return 0;
  const json reply = json::parse(response.body);
  for (const json& perfconfig : reply.at("perfconfigs"))
    fmt::print("{}\n", printable(perfconfig.get<std::string>()));
  std::fflush(stdout);
  fmt::print(stderr, "{}\n", describe_source(reply));
  return 0;
}

int run_devices(Invocation& invocation) {
  const Response response = invocation.call({.path = "/v1/devices"});
  if (invocation.print_if_json(response)) return 0;
  const json reply = json::parse(response.body);
  std::vector<std::vector<std::string>> rows{{"device", "arch", "CUs", "memory", "name"}};
  for (const json& device : reply.at("devices")) {
    const double gibibytes = device.value("memory_bytes", 0.0) / (1 << 30);
    rows.push_back({device.value("id", ""), device.value("arch", ""), std::to_string(device.value("cus", 0)),
                    gibibytes > 0 ? fmt::format("{:.0f} GiB", gibibytes) : "", device.value("name", "")});
  }
  fmt::print("{}", format_table(rows));
  for (const json& runtime : reply.at("unusable")) {
    fmt::print("{} is unusable: {}\n", runtime.value("runtime", ""), printable(runtime.value("reason", "")));
  }
  return 0;
}

constexpr Option kMaxVersion{"--max-version", "N",
                             "spell configs for a compiler that knows versions up to N"};
constexpr Option kCandidates{"--candidates", "FILE", "offer only these perfconfigs, one a line"};
constexpr Option kNoSplitK{"--no-splitk", "", "leave out configs that split K"};

const AddCommand kBest({
    .name = "best",
    .summary = "Print the best config for a problem",
    .examples = {"tiletune best --arch sm_90 --problem '-t f16 -transB true -g 1 -m 512 -n 4096 -k 4096'",
                 "tiletune best --arch gfx942 --cus 304 --kernels rocmlir --json --problem \"$LINE\""},
    .groups = kQueryOptions,
    .options = {{"--problem", "LINE", "the problem, in rocMLIR's syntax or as -op NAME -key value ...", true},
                kCandidates,
                kMaxVersion,
                kNoSplitK},
    .run = run_best,
});

const AddCommand kList({
    .name = "list",
    .summary = "Print the quick-tune list: the few configs worth trying, the best first",
    .examples = {"tiletune list --arch sm_90 --op gemm --dtype f16 --size 8",
                 "tiletune list --arch sm_90 --size 4 --problem '-t f16 -g 1 -m 48 -n 4096 -k 4096'",
                 "tiletune list --arch gfx942 --kernels rocmlir --op gemm --dtype f16 --cover 0.93"},
    .groups = kQueryOptions,
    .options = {op_option(),
                {"--dtype", "TYPE", "the input type, such as f16"},
                {"--problem", "LINE", "rank for this problem, in place of --op and --dtype"},
                {"--size", "N", "the most configs (default 30)"},
                {"--cover", "FRACTION", "the smallest list that reaches this much of every problem's best"},
                kCandidates,
                kMaxVersion,
                kNoSplitK},
    .run = run_list,
});

const AddCommand kDevices({
    .name = "devices",
    .summary = "List devices, and say why a GPU runtime is unusable",
    .examples = {"tiletune devices", "tiletune devices --server http://tuner:7433"},
    .groups = kServiceOptions | kJsonOption,
    .run = run_devices,
});

}  // namespace
}  // namespace tiletune
