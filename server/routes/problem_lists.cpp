// The problems that were measured, and those that were asked for in vain.

#include <nlohmann/json.hpp>

#include "db/select/sources.hpp"
#include "db/store/problem_summary.hpp"
#include "db/store/stated_work.hpp"
#include "server/routes/listing.hpp"
#include "server/routes/rates.hpp"
#include "server/service/attached_devices.hpp"
#include "server/service/costly_reads.hpp"
#include "server/service/json.hpp"
#include "server/service/misses.hpp"

namespace tiletune {
namespace {

using nlohmann::json;

constexpr int64_t kMicrosecondsInSecond = 1'000'000;

// A history, and the series that answer for its device.
struct ListedHistory {
  const History* history;
  std::vector<SourceList> sources;
};

struct ListedProblem {
  const ListedHistory* from;
  std::string text;
  SortKey sort_key;
};

struct ListedSummary : ProblemSummary {
  const Series* series;
};

// From the series that `best` would answer from, or else the first that has tried the problem.
std::optional<ListedSummary> listed_summary(Store& store, const ListedProblem& row) {
  std::optional<ListedSummary> summary;
  any_source(row.from->sources, [&](const SourceList& /*sources*/, const Source& source) {
    const auto found = summarize_problem(store, *source.series, row.text);
    if (found && (!summary || found->has_winner)) summary = {*found, source.series};
    return summary && summary->has_winner;
  });
  return summary;
}

SortKey winner_sort_key(Store& store, const ListedProblem& row, std::string_view column) {
  if (column.empty()) return {};
  if (column == "problem") return row.text;
  if (column == "device") return device_sort_key(row.from->history->device);
  const auto summary = listed_summary(store, row);
  if (summary && column == "measured") return static_cast<double>(summary->measured);
  if (!summary || !summary->nanoseconds) return {};
  if (column == "nanoseconds") return *summary->nanoseconds;
  const auto problem = stored_problem(row.text);
  if (!problem) return {};
  const Rates rates(*problem, stated_work(store, summary->series->setup, *problem), summary->nanoseconds);
  return rates.tflops ? SortKey(*rates.tflops) : SortKey();
}

json winner_json(Service& service, Store& store, const ListedProblem& row) {
  const Problem problem = parse_problem(row.text);
  const History& history = *row.from->history;
  const Answer answer = service.selector()
                            .best(&store, {.kernels = history.kernels, .device = history.device}, problem)
                            .value_or(Answer{});
  const bool is_exact = answer.from.match == Match::exact;
  const auto summary = listed_summary(store, row);
  const Rates rates(problem,
                    stated_work(store, {history.kernels, answer.from.build, answer.from.device}, problem),
                    answer.nanoseconds);
  return with_config(
      rates.added_to({{"problem", row.text},
                      {"kernels", history.kernels},
                      {"device", device_json(history.device)},
                      {"op", to_string(history.op)},
                      {"dtype", to_string(input_type(problem))},
                      {"perfconfig", is_exact ? json(answer.perfconfig) : json()},
                      {"nanoseconds", or_null(answer.nanoseconds)},
                      {"measured", summary ? json(summary->measured / kMicrosecondsInSecond) : json()},
                      {"stale", is_exact && answer.from.stale}}),
      config_json(answer.fields), answer.applies);
}

Response get_winners(Service& service, const Request& request) {
  const ProblemSearch search(request.params);
  const Listing listing(request.params, {"measured", "problem", "device", "nanoseconds", "tflops"}, 100,
                        10'000);
  const StoreLease store = service.store_if_any();
  if (!store) return json_response({{"winners", json::array()}, {"total", 0}});

  const auto catalog = store->catalog();
  std::vector<ListedHistory> histories;
  for (const History& history : catalog->histories) {
    const Query query{.kernels = history.kernels, .device = history.device};
    histories.push_back({&history, own_sources(*store, *catalog, query, history.op)});
  }
  std::vector<ListedProblem> rows;
  for (const ListedHistory& from : histories) {
    const History& history = *from.history;
    const sql::Snapshot snapshot(store->connection());  // Or each row's query would take its own lock.
    for (std::string& text : store->problems(history)) {
      if (!search.finds(text, history.op, history.kernels, history.device)) continue;
      ListedProblem& row = rows.emplace_back(ListedProblem{.from = &from, .text = std::move(text)});
      row.sort_key = winner_sort_key(*store, row, listing.column());
    }
  }
  listing.sort(rows);
  // Drops a later release's problems. Parsing is slow, so the rows past the page are only counted.
  size_t readable = 0;
  std::erase_if(rows, [&](const ListedProblem& row) {
    if (readable == listing.page_end()) return false;
    if (!stored_problem(row.text, row.from->history->op)) return true;
    ++readable;
    return false;
  });
  json winners = json::array();
  for (const ListedProblem& row : listing.page_of(rows)) winners.push_back(winner_json(service, *store, row));
  return json_response({{"winners", winners}, {"total", rows.size()}});
}

struct ListedMiss {
  Miss miss;
  std::vector<std::string> devices;
  SortKey sort_key;
};

SortKey miss_sort_key(const Miss& miss, std::string_view column) {
  const auto& [key, tally] = miss;
  if (column == "count") return static_cast<double>(tally.count);
  if (column == "last_asked") return static_cast<double>(tally.last_asked);
  if (column == "problem") return key.problem;
  if (column == "device") return device_sort_key(key.device);
  return column == "match" ? SortKey(tally.match) : SortKey();
}

Response get_misses(Service& service, const Request& request) {
  const ProblemSearch search(request.params);
  const Listing listing(request.params, {"count", "last_asked", "problem", "device", "match"}, kMostMisses,
                        kMostMisses);
  const auto attached = service.part<AttachedDevices>().all();
  std::vector<ListedMiss> rows;
  int tunable = 0;
  for (const Miss& miss : service.part<Misses>().wanted(kMostMisses)) {
    const MissKey& key = miss.first;
    ListedMiss row{.miss = miss, .sort_key = miss_sort_key(miss, listing.column())};
    for (const auto& [id, device] : attached) {
      if (device.kernels == key.kernels && fits(key.device, device.key)) row.devices.push_back(id);
    }
    tunable += row.devices.empty() ? 0 : 1;
    if (search.finds(key.problem, op_of(parse_problem(key.problem)), key.kernels, key.device))
      rows.push_back(std::move(row));
  }
  listing.sort(rows);
  json misses = json::array();
  for (const ListedMiss& row : listing.page_of(rows)) {
    const auto& [key, tally] = row.miss;
    misses.emplace_back(device_json(key.device))
        .update({{"kernels", key.kernels},
                 {"problem", key.problem},
                 {"match", tally.match},
                 {"count", tally.count},
                 {"last_asked", tally.last_asked / kMicrosecondsInSecond},
                 {"devices", row.devices}});
  }
  return json_response({{"misses", misses}, {"total", rows.size()}, {"tunable", tunable}});
}

const AddRoute kWinners({.method = "GET",
                         .path = "/v1/winners",
                         .handler = costly<Cost::listing, get_winners>,
                         .parameters = {"search", "sort", "offset", "limit"}});
const AddRoute kMisses({.method = "GET",
                        .path = "/v1/misses",
                        .handler = costly<Cost::listing, get_misses>,
                        .parameters = {"search", "sort", "offset", "limit"}});

}  // namespace
}  // namespace tiletune
