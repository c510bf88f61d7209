// The commands `report` and `train`.

#include <fmt/format.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "base/error.hpp"
#include "client/cli/command.hpp"
#include "client/cli/compare.hpp"
#include "client/cli/curve_text.hpp"
#include "client/cli/table.hpp"

namespace tiletune {
namespace {

using nlohmann::json;
using Rows = std::vector<std::vector<std::string>>;

std::string series_title(const json& series) {
  const json& device = series.at("device");
  std::string title = fmt::format("{} {} on {}", series.value("kernels", ""), series.value("op", ""),
                                  device.value("arch", ""));
  if (device.at("cus") != 0) title += fmt::format(", {} CUs", device.value("cus", 0));
  if (!device.value("name", "").empty()) title += ", " + device.value("name", "");
  if (!series.value("build", "").empty()) title += ", build " + series.value("build", "");
  return printable(title);
}

std::string efficiency(const json& summary, bool with_share = false) {
  if (summary.is_null()) return "not measured";
  EfficiencySummary figures{.mean = summary.at("mean"), .worst = summary.at("worst")};
  if (with_share && summary.contains("measured")) figures.measured = summary.at("measured").get<double>();
  return format_efficiency(figures);
}

bool is_partly_measured(const json& entries, const char* key) {
  return std::ranges::any_of(entries, [&](const json& entry) {
    return entry.at(key).is_object() && entry.at(key).value("measured", 1.0) < 1;
  });
}

// `part` points into each length's figures.
void print_scores(const json& lengths, const json::json_pointer& part, std::string_view title,
                  bool with_share) {
  if (!lengths.at(0).contains(part / "list")) return;
  const json& first = lengths.at(0).at(part / "list");
  fmt::print("\n{} ({} problems):\n", title, first.is_null() ? 0 : first.value("problems", 0));
  Rows rows{{"configs", "static list", "ranked for the problem"}};
  for (const json& score : lengths)
    rows.push_back({score.at("length").dump(), efficiency(score.at(part / "list"), with_share),
                    efficiency(score.at(part / "ranked"))});
  fmt::print("{}", format_table(rows));
}

void print_held_out(const json& held_out, bool with_share) {
  if (held_out.at("folds") == 0) return;
  const json& lengths = held_out.at("lengths");
  print_scores(lengths, json::json_pointer(),
               fmt::format("On shapes held out, in {} folds", held_out.value("folds", 0)), with_share);
  print_scores(lengths, json::json_pointer("/plain"), "Of those, the plain problems alone", with_share);
  print_scores(lengths, json::json_pointer("/variants"), "The variants alone", with_share);
  // Even if every first config was measured, later ones may not have been.
  fmt::print(
      "The ranked column passes over unmeasured configs. Its first config was measured on {:.0f}% of the "
      "problems.\n",
      100 * held_out.value("first_choice_measured", 1.0));
}

void print_list(const json& list, bool with_share) {
  fmt::print("\nThe list, on the problems that it was made from:\n");
  Rows rows{{"entry", "perfconfig", "list so far", "best for", "needed most by"}};
  for (const json& entry : list) {
    const json& serves = entry.at("serves");
    rows.push_back({std::to_string(rows.size()), entry.value("perfconfig", ""),
                    efficiency(entry.at("up_to_here"), with_share), std::to_string(serves.size()),
                    serves.empty() ? "" : serves[0].get<std::string>()});
  }
  fmt::print("{}", format_table(rows));
}

void print_group(const json& group) {
  fmt::print("\n== {}: {} problems, {} measurements\n", group.value("types", ""), group.value("problems", 0),
             group.value("measurements", 0));
  // Scripts may read this text, so a fully measured list's rows stay as earlier releases printed them.
  const bool with_share = is_partly_measured(group.at("list"), "up_to_here") ||
                          is_partly_measured(group.at("held_out").at("lengths"), "list");
  print_held_out(group.at("held_out"), with_share);
  print_list(group.at("list"), with_share);
  if (with_share) fmt::print("{}{}", kShareLegend, kHowToMeasureMore);
  if (const json& twin = group.at("twin_winner"); !twin.is_null()) {
    fmt::print("\nMerging f16 and bf16: the other type's winner reaches {} on {} problems.\n",
               efficiency(twin), twin.value("problems", 0));
  }
  if (const json& untuned = group.at("default_config"); !untuned.is_null()) {
    fmt::print("\nGain over the default config: {:.2f}x on {} problems, and at most {:.2f}x.\n",
               1 / untuned.value("mean", 1.0), untuned.value("problems", 0), 1 / untuned.value("worst", 1.0));
  }
}

void print_failures(const json& report) {
  Rows rows{{"status", "count", "reason", "for example"}};
  for (const json& failure : report.at("failures")) {
    rows.push_back({failure.value("status", ""), failure.at("count").dump(), failure.value("reason", ""),
                    failure.value("perfconfig", "") + " on " + failure.value("problem", "")});
  }
  fmt::print("\n== Failures\n{}", rows.size() > 1 ? format_table(rows) : "None.\n");
  for (const json& problem : report.at("problems_without_winner"))
    fmt::print("No winner: {}\n", printable(problem.get<std::string>()));
}

int run_report(Invocation& invocation) {
  if (const auto builds = invocation.values("--compare"); !builds.empty()) {
    for (const std::string_view option : {"--dtype", "--folds", "--build", "--no-merge"}) {
      if (invocation.has(option)) throw InputError(fmt::format("{} does not go with --compare", option));
    }
    return run_compare(invocation, builds.at(0), builds.at(1));
  }
  if (invocation.has("--threshold")) throw InputError("--threshold goes with --compare");
  if (!invocation.has("--arch")) throw InputError("--arch is required, unless --compare is given");
  const Response response = invocation.call({.path = "/v1/report", .params = invocation.params()});
  if (invocation.print_if_json(response)) return 0;
  const json reply = json::parse(response.body);
  fmt::print("{}", kEfficiencyLegend);
  for (const json& report : reply.at("reports")) {
    fmt::print("\n=== {}\n", series_title(report));
    for (const json& group : report.at("groups")) print_group(group);
    print_failures(report);
  }
  return 0;
}

int run_train(Invocation& invocation) {
  const Response response =
      invocation.call({.method = "POST", .path = "/v1/train", .params = invocation.params()});
  if (invocation.print_if_json(response)) return 0;
  const json models = json::parse(response.body).at("models");
  for (const json& model : models)
    fmt::print("{}: {} from {} problems\n", series_title(model), model.value("types", ""),
               model.value("problems", 0));
  if (models.empty()) fmt::print(stderr, "There is too little to learn from, so near shapes predict.\n");
  return 0;
}

const AddCommand kReport({
    .name = "report",
    .summary = "Show how good the lists and the ranking are, what tuning gained, and what failed",
    .examples = {"tiletune report --arch sm_90",
                 "tiletune report --arch gfx942 --kernels rocmlir --op gemm --dtype f16 --json"},
    .groups = kServiceOptions | kJsonOption | kKernelsOption | kAnyDeviceOptions | kBuildOption |
              kMergeOption,
    .options = {{"--op", "OP", "only this operation"},
                {"--dtype", "TYPE", "only this input type"},
                {"--folds", "N", "of the cross-validation (default 5); 0 skips it"},
                {"--compare", "OLD NEW", "compare two builds instead, and fail if a problem got slower"},
                {"--threshold", "PERCENT", "with --compare: how much slower counts"}},
    .run = run_report,
});

const AddCommand kTrain({
    .name = "train",
    .summary = "Learn to rank configs for unseen shapes, which sweeps and imports usually do by themselves",
    .examples = {"tiletune train", "tiletune train --kernels rocmlir --no-merge"},
    .groups = kServiceOptions | kJsonOption,
    .options = {{"--kernels", "SET", "only this kernel set"},
                {"--if-grown", "PERCENT",
                 "only where the measurements have grown by this much; 0 is any change"},
                {"--no-merge", "", "also train f16 and bf16 apart, for queries with --no-merge"}},
    .run = run_train,
});

}  // namespace
}  // namespace tiletune
