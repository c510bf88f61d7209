// Training the models that rank configs, and reporting how good they and the lists are.

#include <spdlog/spdlog.h>

#include <condition_variable>
#include <mutex>
#include <nlohmann/json.hpp>
#include <thread>

#include "base/interruption.hpp"
#include "db/store/lock_wait.hpp"
#include "db/train/report.hpp"
#include "db/train/train.hpp"
#include "schemas/ops/named.hpp"
#include "server/routes/asked_op.hpp"
#include "server/routes/series_filter.hpp"
#include "server/service/costly_reads.hpp"
#include "server/service/json.hpp"
#include "server/service/route.hpp"
#include "server/service/service.hpp"

namespace tiletune {
namespace {

using nlohmann::json;

class Trainer final : public ServicePart {
 public:
  explicit Trainer(Service& service) : service_(service) {}

  Training train(TrainOptions options) {
    const std::lock_guard lock(training_);
    options.is_cancelled = [this] { return service_.stopping().stop_requested(); };
    return train_models(*service_.store(), options);
  }

  void watch() {
    thread_ = std::thread([this] { train_when_idle(); });
  }

  void stop() override {
    if (thread_.joinable()) thread_.join();
  }

 private:
  // Training takes a core, which would disturb a sweep's timing, so it waits until nothing new arrives.
  void train_when_idle() {
    constexpr std::chrono::seconds kQuietTime{10};
    int64_t seen = -1;
    int64_t trained = -1;
    const std::stop_token stop = service_.stopping();
    const sql::PatientUntil patience(stop);
    const Interruptible until_stopped(stop);
    std::mutex unshared;
    std::unique_lock lock(unshared);
    while (!std::condition_variable_any().wait_for(lock, stop, kQuietTime,
                                                   [&] { return stop.stop_requested(); })) {
      try {
        const int64_t count = service_.store()->revision()->sum;  // Measurements and weights change it.
        if (std::exchange(seen, count) == count && std::exchange(trained, count) != count)
          train({.least_growth = 0});
      } catch (const Interrupted&) {
        return;
      } catch (const std::exception& error) {
        spdlog::warn("no model was trained, so near shapes will predict: {}", error.what());
      }
    }
  }

  Service& service_;
  std::mutex training_;
  std::thread thread_;
};

json series_json(const Series& series) {
  return {{"kernels", series.setup.kernels},
          {"build", series.setup.build},
          {"device", device_json(series.setup.device)},
          {"op", to_string(series.op)}};
}

Response post_train(Service& service, const Request& request) {
  const Params& params = request.params;
  const auto percent = params.real("if_grown", 0, 1000);
  const Training training =
      service.part<Trainer>().train({.kernels = params.text("kernels").value_or(""),
                                     .least_growth = percent ? std::optional(*percent / 100) : std::nullopt,
                                     .largest = params.integer("largest", 0, INT64_MAX),
                                     .also_unmerged = params.flag("no_merge")});
  json models = json::array();
  for (const TrainedModel& model : training.models) {
    models.push_back(series_json(model.series));
    models.back().update({{"types", model.types}, {"problems", model.problems}});
  }
  return json_response({{"models", models}, {"too_large", training.too_large}});
}

json summary_json(const EfficiencySummary& summary) {
  if (summary.problems == 0) return {};
  json reply{{"problems", summary.problems}, {"mean", summary.mean}, {"worst", summary.worst}};
  if (summary.measured) reply["measured"] = *summary.measured;
  return reply;
}

json score_json(const HeldOutScore& score) {
  return {{"list", summary_json(score.list)}, {"ranked", summary_json(score.ranked)}};
}

json group_json(Store& store, const Series& series, const TypesReport& group) {
  json lengths = json::array();
  for (const LengthScore& score : group.held_out.lengths) {
    json& length = lengths.emplace_back(score_json(score));
    length["length"] = score.length;
    if (score.plain) length["plain"] = score_json(*score.plain);
    if (score.variants) length["variants"] = score_json(*score.variants);
  }
  json list = json::array();
  for (const ListEntryReport& entry : group.list) {
    list.push_back(with_config({{"perfconfig", entry.perfconfig},
                                {"serves", entry.serves},
                                {"up_to_here", summary_json(entry.up_to_here)}},
                               store, series.setup, series.op, group.types.front(), false));
  }
  return {{"types", to_string(group.types)},
          {"problems", group.problems},
          {"measurements", group.measurements},
          {"held_out",
           {{"folds", group.held_out.folds},
            {"lengths", lengths},
            {"first_choice_measured", group.held_out.first_choice_measured}}},
          {"list", list},
          {"twin_winner", summary_json(group.twin_winner)},
          {"default_config", summary_json(group.default_config)}};
}

json report_json(Store& store, const SeriesReport& report) {
  json reply = series_json(report.series);
  reply.update({{"groups", json::array()},
                {"failures", json::array()},
                {"problems_without_winner", report.problems_without_winner}});
  for (const TypesReport& group : report.groups)
    reply["groups"].push_back(group_json(store, report.series, group));
  for (const FailureReport& failure : report.failures) {
    reply["failures"].push_back(with_config({{"status", to_string(failure.status)},
                                             {"reason", failure.reason},
                                             {"count", failure.count},
                                             {"problem", failure.problem},
                                             {"perfconfig", failure.perfconfig}},
                                            store, report.series.setup, report.series.op,
                                            input_type(parse_problem(failure.problem)), false));
  }
  return reply;
}

Response get_report(Service& service, const Request& request) {
  constexpr int kMostFolds = 10;
  const Params& params = request.params;
  params.required("arch");
  ReportOptions options{.merge = !params.flag("no_merge")};
  options.folds = params.integer("folds", 0, kMostFolds).value_or(options.folds);
  const StoreLease store = service.store_if_any();
  if (const auto type = params.text("dtype")) {
    const std::optional<Op> op = read_stored_op(params, store.get());
    options.type = op && is_named(*op) ? named_type(*type) : parse_data_type(*type);
  }
  const SeriesFilter filter = read_series_filter(store.get(), params, {kBuiltinKernels, kOnlyKernels});

  static std::mutex one_report;
  const std::unique_lock lock(one_report, std::try_to_lock);
  if (!lock)
    throw ServiceError(
        503, "another report is being made, which takes seconds of a core; ask again when it is done");
  json reports = json::array();
  for (const auto& series : find_series(*store, filter))
    reports.push_back(
        report_json(*store, report_series(*store, service.selector(), series.front(), options)));
  return json_response({{"reports", reports}});
}

const AddRoute kTrain({.method = "POST",
                       .path = "/v1/train",
                       .handler = post_train,
                       .parameters = {"kernels", "no_merge", "if_grown", "largest"},
                       .effect = Effect::writes});
const AddRoute kReport({.method = "GET",
                        .path = "/v1/report",
                        .handler = costly<Cost::computation, get_report>,
                        .parameters = device_and({"kernels", "build", "no_merge", "op", "dtype", "folds"})});
const AddDaemonStart kTrainWhenIdle([](Service& service) {
  if (!service.options().read_only) service.part<Trainer>().watch();
});

}  // namespace
}  // namespace tiletune
