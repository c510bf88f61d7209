#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "base/text.hpp"
#include "server/routes/rates.hpp"
#include "server/service/costly_reads.hpp"
#include "server/service/json.hpp"
#include "server/service/route.hpp"
#include "server/sweep/runners/locks.hpp"
#include "server/sweep/savings.hpp"
#include "server/sweep/schedule/outcome_counts.hpp"
#include "server/sweep/schedule/scheduler.hpp"

namespace tiletune {
namespace {

using nlohmann::json;
using sweep::Scheduler;

constexpr double kMicrosecond = 1e-6;

// Corrects the stored row with live state: a failure that could not be stored, or a sweep whose process died.
SweepRow as_it_stands(Service& service, SweepRow row) {
  if (has_ended(row.state)) return row;
  if (const auto failure = service.part<Scheduler>().unstored_failure(row.id)) {
    row.state = SweepState::failed;
    row.error = *failure;
  } else if (row.state == SweepState::running && !sweep::is_claimed(service.options().database, row.id)) {
    row = sweep::find_sweep(service, row.id);  // It may have ended just now.
    if (!has_ended(row.state)) row.state = SweepState::queued;
  }
  if (const auto pause = service.part<Scheduler>().why_paused(); pause && !has_ended(row.state))
    row.warnings.push_back(*pause);
  return row;
}

json outcomes_of(Service& service, Store& store, const SweepRow& row) {
  const auto counts = service.part<sweep::OutcomeCounts>().of(store, row);
  json outcomes;
  for (size_t index = 0; index < counts.size(); ++index)
    outcomes[std::string(kProblemOutcomes[index])] = counts[index];
  return outcomes;
}

json summary_of(Service& service, Store& store, const SweepRow& row) {
  const bool is_running = row.state == SweepState::running;
  std::optional<double> seconds;
  if (row.started && (is_running || row.ended)) {
    seconds = (row.ended.value_or(now_microseconds()) - *row.started) * kMicrosecond;
  }
  json activity = json::array();
  double progress = static_cast<double>(row.done - row.done_at_start);
  for (const DeviceActivity& one : SweepQueue(store.connection()).activity(row.id)) {
    if (!is_running) break;
    progress += one.progress;
    activity.push_back(
        {{"device", one.device}, {"problem", or_null(one.problem)}, {"waiting", or_null(one.waiting)}});
  }
  std::optional<double> eta;
  if (is_running && seconds && progress > 0) {
    eta = *seconds * std::max(0.0, row.total - row.done_at_start - progress) / progress;
  }
  return {{"id", row.id},
          {"state", to_string(row.state)},
          {"done", row.done},
          {"total", row.total},
          {"outcomes", outcomes_of(service, store, row)},
          {"measurements", row.measurements},
          {"created", row.created / 1'000'000},
          {"seconds", or_null(seconds)},
          {"eta_seconds", or_null(eta)},
          {"activity", activity},
          {"error", or_null(row.error)},
          {"warnings", row.warnings}};
}

json result_of(const SweepTask& task) {
  const TaskOutcome& outcome = task.outcome;
  std::optional<double> gain;
  if (outcome.nanoseconds && outcome.default_nanoseconds)
    gain = *outcome.default_nanoseconds / *outcome.nanoseconds;
  const Rates rates(stored_problem(task.problem).value_or(Problem()), outcome.work, outcome.nanoseconds);
  json result = with_config(rates.added_to({{"problem", task.problem},
                                            {"device", task.device},
                                            {"state", to_string(outcome.state)},
                                            {"how", or_null(outcome.how)},
                                            {"perfconfig", or_null(outcome.perfconfig)},
                                            {"nanoseconds", or_null(outcome.nanoseconds)},
                                            {"gain", or_null(gain)},
                                            {"tried", outcome.tried},
                                            {"wrong", outcome.wrong},
                                            {"failed", outcome.failed},
                                            {"seconds", outcome.seconds},
                                            {"reason", or_null(outcome.reason)}}),
                            outcome.config, true);
  if (const auto& baseline = outcome.baseline) {
    result.update({{"weight", baseline->weight},
                   {"served_perfconfig", or_null(baseline->perfconfig)},
                   {"served_nanoseconds", or_null(baseline->nanoseconds)}});
  }
  return result;
}

// Writes the summary with one result for each finished problem and lane, holding only a block of it at a
// time.
void write_with_results(Store& store, const json& summary, const Sink& sink) {
  constexpr size_t kBlockBytes = 1 << 16;
  SweepQueue queue(store.connection());
  std::string block = json_response(summary).body;
  block.replace(block.rfind('}'), std::string::npos, R"(,"results":[)");
  const char* separator = "";
  const bool is_whole = summary.at("done") == summary.at("total");
  sweep::Savings savings;
  for (const SweptProblem& problem : queue.problems(summary.at("id").get<std::string>())) {
    // Once all tasks are done, a pending problem is one that the budget postponed.
    const bool has_result = is_whole || problem.outcome != ProblemOutcome::pending;
    const auto task = has_result ? queue.task(problem.task) : std::nullopt;
    if (!task) continue;
    const json result = result_of(*task);
    savings.add(result);
    block.append(std::exchange(separator, ",")).append(trimmed(json_response(result).body));
    if (block.size() >= kBlockBytes) sink(std::exchange(block, {}));
  }
  block += ']';
  if (is_whole && !savings.empty())
    block.append(R"(,"savings":)").append(trimmed(json_response(savings.to_json()).body));
  sink(block + "}\n");
}

bool is_long(const json& summary) {
  constexpr int64_t kMostUnstreamed = 1000;
  int64_t problems = 0;
  for (const json& count : summary.at("outcomes")) problems += count.get<int64_t>();
  return problems > kMostUnstreamed;
}

Response show_sweep(Service& service, const Request& request) {
  const SweepRow row = as_it_stands(service, sweep::find_sweep(service, request.params.required("id")));
  const json summary = summary_of(service, *service.store(), row);
  if (!request.params.flag("results", has_ended(row.state))) return json_response(summary);
  const auto write = [&service, summary](const Sink& sink) {
    write_with_results(*service.store(), summary, sink);
  };
  // A cancellation has happened by now, and must not be reported as refused.
  if (is_long(summary) && request.method == "DELETE") return {.stream = write};
  if (is_long(summary))
    return costly_read(service, request, Cost::listing, [&] { return Response{.stream = write}; });
  Response response;
  write([&](std::string_view text) { response.body += text; });
  return response;
}

std::optional<ProblemOutcome> read_outcome(const Params& params) {
  const auto name = params.text("outcome");
  if (!name) return std::nullopt;
  const auto found = std::ranges::find(kProblemOutcomes, *name);
  if (found != kProblemOutcomes.end()) return static_cast<ProblemOutcome>(found - kProblemOutcomes.begin());
  throw InputError(
      fmt::format("outcome: {} is not one of {}", excerpt(*name), fmt::join(kProblemOutcomes, ", ")));
}

Response list_swept_problems(Service& service, const Request& request) {
  const auto outcome = read_outcome(request.params);
  const int64_t offset = request.params.integer("offset", 0, INT32_MAX).value_or(0);
  const int64_t limit = request.params.integer("limit", 1, 1000).value_or(100);
  const std::string id = sweep::find_sweep(service, request.params.required("id")).id;
  const StoreLease store = service.store();
  const sql::Snapshot one_state(store->connection());
  SweepQueue queue(store->connection());
  std::vector<SweptProblem> problems = queue.problems(id);
  if (outcome) std::erase_if(problems, [&](const SweptProblem& each) { return each.outcome != outcome; });
  json page = json::array();
  for (int64_t index = offset; index < std::min<int64_t>(offset + limit, std::ssize(problems)); ++index) {
    const SweepTask task = queue.task(problems[index].task).value();
    const auto [kernels, device] = sweep::kind_of_lane(task.lane);
    page.push_back({{"outcome", kProblemOutcomes.at(static_cast<size_t>(problems[index].outcome))},
                    {"kernels", kernels},
                    {"device", device_json(device)},
                    {"result", result_of(task)}});
  }
  return json_response({{"problems", page}, {"total", problems.size()}});
}

Response newest_sweeps(Service& service, int64_t limit) {
  const StoreLease store = service.store_if_any();
  json sweeps = json::array();
  for (const SweepRow& row :
       store ? SweepQueue(store->connection()).newest(limit) : std::vector<SweepRow>()) {
    sweeps.push_back(summary_of(service, *store, as_it_stands(service, row)));
  }
  return json_response({{"sweeps", sweeps}});
}

Response list_sweeps(Service& service, const Request& request) {
  constexpr int64_t kUsualLimit = 100;
  const int64_t limit = request.params.integer("limit", 1, 10'000).value_or(kUsualLimit);
  const auto list = [&] { return newest_sweeps(service, limit); };
  return limit > kUsualLimit ? costly_read(service, request, Cost::listing, list) : list();
}

Response submit_sweep(Service& service, const Request& request) {
  const sweep::SweepOptions options = sweep::read_options(request.body);
  json reply{{"id", service.part<Scheduler>().submit(options)}};
  if (options.note_on_expansions) reply["warnings"] = json::array({*options.note_on_expansions});
  return json_response(reply, 202);
}

Response cancel_sweep(Service& service, const Request& request) {
  service.part<Scheduler>().cancel(request.params.required("id"));
  return show_sweep(service, request);
}

const AddRoute kList(
    {.method = "GET", .path = "/v1/sweeps", .handler = list_sweeps, .parameters = {"limit"}});
const AddRoute kSubmit(
    {.method = "POST", .path = "/v1/sweeps", .handler = submit_sweep, .effect = Effect::writes});
const AddRoute kShow(
    {.method = "GET", .path = "/v1/sweeps/{id}", .handler = show_sweep, .parameters = {"id", "results"}});
const AddRoute kSweptProblems({.method = "GET",
                               .path = "/v1/sweeps/{id}/problems",
                               .handler = costly<Cost::listing, list_swept_problems>,
                               .parameters = {"id", "outcome", "offset", "limit"}});
const AddRoute kCancel({.method = "DELETE",
                        .path = "/v1/sweeps/{id}",
                        .handler = cancel_sweep,
                        .parameters = {"id", "results"},
                        .effect = Effect::writes});
const AddDaemonStart kStart([](Service& service) { service.part<Scheduler>().start_daemon(); });

}  // namespace
}  // namespace tiletune
