#include "db/formats/snapshot/snapshot.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <iterator>
#include <map>
#include <ranges>
#include <set>

#include "base/text.hpp"
#include "db/formats/exported_problem.hpp"
#include "db/formats/file_format.hpp"
#include "db/formats/io/cells.hpp"
#include "db/formats/io/line_reader.hpp"
#include "db/formats/rocmlir/problem_key.hpp"
#include "kernels/space/perfconfig.hpp"

namespace tiletune {
namespace {

constexpr std::string_view kVersion = "v1";
constexpr std::string_view kWeightLine = "#weight";
constexpr std::string_view kUnderLoadLine = "#under_load";

Dataset read_series(const Cells& cells) {
  if (cells.size() != 9 || cells[1].empty()) {
    throw InputError("a series needs kernels, build, arch, CUs, chiplets, name, method and operation");
  }
  ResultRow row;
  set_target(row, cells[3]);
  const DeviceKey device{row.setup.device.arch, parse_count("CUs", as_whole_number(cells[4])),
                         parse_count("chiplets", as_whole_number(cells[5])), std::string(cells[6])};
  return {.setup = {std::string(cells[1]), std::string(cells[2]), device, std::string(cells[7])},
          .op = parse_op(cells[8])};
}

MeasuredConfig read_result(std::string_view cell, size_t config_count) {
  const size_t equals = cell.find('=');
  const auto config = to_integer(cell.substr(0, equals));
  if (equals == std::string_view::npos || !config || *config < 0 ||
      *config >= static_cast<int64_t>(config_count)) {
    throw InputError(
        fmt::format("the result {} does not start with a config's number and '='", excerpt(cell)));
  }
  const std::string_view value = cell.substr(equals + 1);
  MeasuredConfig result{.config = static_cast<uint32_t>(*config)};
  if (value.empty() || !is_digit(value[0])) {
    result.status = parse_status(value);
    return result;
  }
  result.nanoseconds = parse_number("a time", value, '\t').value_or(0);
  if (result.nanoseconds <= 0) throw InputError(fmt::format("the time in {} is not positive", excerpt(cell)));
  return result;
}

// A perfconfig's meaning may depend on the problem's type, so it is parsed where it is first used.
void read_problem(const Cells& cells, Dataset& dataset) {
  MeasuredProblem measured{.problem = on_arch(parse_problem(cells[1]), dataset.setup.device.arch),
                           .has_winner = cells[0] == "problem"};
  if (op_of(measured.problem) != dataset.op)
    throw InputError(fmt::format("the series is of {} problems", to_string(dataset.op)));
  const ConfigContext context =
      context_of(dataset.setup.kernels, dataset.setup.device.arch, measured.problem);
  std::set<uint32_t> seen;
  std::set<std::string_view> seen_texts;
  for (size_t index = 2; index < cells.size(); ++index) {
    const MeasuredConfig& result =
        measured.results.emplace_back(read_result(cells[index], dataset.configs.size()));
    if (!seen.insert(result.config).second)
      throw InputError(fmt::format("config {} has two results", result.config));
    DatasetConfig& config = dataset.configs[result.config];
    if (config.text.empty()) config.text = canonical_perfconfig(config.spelling, context);
    if (context.kernels == kBuiltinKernels && !seen_texts.insert(config.text).second)
      throw InputError(fmt::format("{} has two results, under two spellings", config.text));
  }
  if (measured.has_winner && (measured.results.empty() || measured.results[0].status != Status::ok)) {
    throw InputError("the problem's first result must be its winner");
  }
  dataset.problems.push_back(std::move(measured));
}

void read_times_under_load(const Cells& cells, size_t config_count, MeasuredProblem& measured) {
  for (size_t index = 1; index < cells.size(); ++index) {
    const MeasuredConfig time = read_result(cells[index], config_count);
    const auto own = std::ranges::find(measured.results, time.config, &MeasuredConfig::config);
    if (time.nanoseconds == 0 || own == measured.results.end() || own->nanoseconds == 0) {
      throw InputError(fmt::format("{} is not the time of a config that has a time on the problem above",
                                   excerpt(cells[index])));
    }
    own->nanoseconds_under_load = time.nanoseconds;
  }
}

// Any other line that starts with '#' is a comment.
void read_remark(const Cells& cells, std::vector<Dataset>& datasets) {
  // A weight that was typed in may follow a space, and must not pass for a comment.
  const std::vector<std::string_view> words = split_words(cells[0]);
  const bool has_space = words.size() == 2 && to_real(words[1]);
  const bool is_weight = same_letters(has_space ? words[0] : cells[0], kWeightLine);
  if (!is_weight && !same_letters(cells[0], kUnderLoadLine)) return;
  if (datasets.empty() || datasets.back().problems.empty())
    throw InputError(fmt::format("{} must follow its problem's line", cells[0]));
  MeasuredProblem& measured = datasets.back().problems.back();
  if (!is_weight) return read_times_under_load(cells, datasets.back().configs.size(), measured);
  if (cells.size() != (has_space ? 1 : 2)) throw InputError(fmt::format("{} needs one number", kWeightLine));
  measured.weight = parse_weight("the weight", has_space ? words[1] : cells[1], '\t');
}

void read_record(const Cells& cells, std::vector<Dataset>& datasets) {
  const std::string_view kind = cells[0];
  if (kind == "series") return datasets.push_back(read_series(cells));
  if (datasets.empty()) throw InputError("a series line must come first");
  Dataset& dataset = datasets.back();
  if (kind == "fields") {
    for (size_t index = 1; index < cells.size(); ++index) dataset.fields.emplace_back(cells[index]);
  } else if (kind == "config") {
    DatasetConfig& config = dataset.configs.emplace_back(DatasetConfig{.spelling = std::string(cells[1])});
    config.was_wrong_elsewhere = cells.size() > 2 && same_letters(cells[2], to_string(Status::wrong));
    // A built-in table also ranks configs that no result uses.
    if (config.was_wrong_elsewhere && dataset.setup.kernels == kBuiltinKernels)
      config.text = canonical_perfconfig(config.spelling, {.op = dataset.op});
  } else if (kind == "problem" || kind == "unsettled") {
    read_problem(cells, dataset);
  } else {
    throw InputError(fmt::format("{} is not series, fields, config, problem or unsettled", excerpt(kind)));
  }
}

// A built-in config may be listed in two versions. Both then name one config, in its oldest version.
void join_builtin_spellings(Dataset& dataset) {
  if (dataset.setup.kernels != kBuiltinKernels) return;
  std::vector<DatasetConfig> distinct;
  std::vector<uint32_t> new_numbers;
  std::map<std::string, uint32_t> numbers;
  for (DatasetConfig& config : dataset.configs) {
    if (!config.text.empty() && !keeps_spelling(config.spelling, kBuiltinKernels))
      config.spelling = config.text;
    const auto [entry, is_new] = numbers.try_emplace(config.text, distinct.size());
    // A config that no result uses has no text.
    const bool is_kept = is_new || config.text.empty();
    new_numbers.push_back(is_kept ? distinct.size() : entry->second);
    if (is_kept) distinct.push_back(std::move(config));
  }
  dataset.configs = std::move(distinct);
  for (MeasuredProblem& measured : dataset.problems) {
    for (MeasuredConfig& result : measured.results) result.config = new_numbers[result.config];
  }
}

// A file may hold several snapshots, one after another.
std::vector<std::vector<Dataset>> read_joined_snapshots(const Input& input) {
  LineReader lines(input);
  if (!trimmed(lines.head()).starts_with(kSnapshotTitle))
    throw InputError(input.name + ": is not a tiletune snapshot");
  std::vector<std::vector<Dataset>> parts(1);
  Cells cells;
  while (const auto line = lines.next()) {
    try {
      const std::string_view text = trimmed(*line);
      if (text.starts_with(kSnapshotTitle) && text.substr(kSnapshotTitle.size()) != kVersion) {
        throw InputError(fmt::format("snapshot version {} is unknown; the newest is {}",
                                     excerpt(text.substr(kSnapshotTitle.size())), kVersion));
      }
      if (text.starts_with(kSnapshotTitle)) parts.emplace_back();
      if (!cells.split(text, '\t')) {
        if (!text.starts_with('#')) throw InputError("a quote is not closed");
      } else if (cells[0].starts_with('#')) {
        read_remark(cells, parts.back());
      } else if (cells.size() > 0) {
        read_record(cells, parts.back());
      }
    } catch (const InputError& error) {
      throw InputError(lines.located(error.what()));
    }
  }
  for (Dataset& dataset : parts | std::views::join) join_builtin_spellings(dataset);
  return parts;
}

bool is_snapshot(const Input& input) { return trimmed(LineReader(input).head()).starts_with(kSnapshotTitle); }

Setup labelled(Setup setup, const ResultLabels& labels) {
  setup.kernels = labels.kernels.value_or(setup.kernels);
  setup.build = labels.build.value_or(setup.build);
  setup.device.name = labels.device_name.value_or(setup.device.name);
  return setup;
}

void read_dataset_rows(const std::vector<Dataset>& datasets, const ResultLabels& labels,
                       const ResultVisitor& visitor) {
  // A snapshot lists the newest build first, and a database takes the one that it sees last as the newest.
  for (const Dataset& dataset : std::views::reverse(datasets)) {
    if (!dataset.problems.empty() || !dataset.fields.empty())
      visitor.fields(labelled(dataset.setup, labels), dataset.op, dataset.fields);
  }
  for (const Dataset& dataset : datasets) {
    ResultRow row{.setup = labelled(dataset.setup, labels), .target_name = dataset.setup.device.arch};
    for (const MeasuredProblem& measured : dataset.problems) {
      row.measurement.problem = measured.problem;
      row.weight = measured.weight;
      for (const MeasuredConfig& result : measured.results) {
        const DatasetConfig& config = dataset.configs[result.config];
        Measurement& measurement = row.measurement;
        measurement.perfconfig = config.text;
        measurement.perfconfig_spelling = config.spelling == config.text ? "" : config.spelling;
        measurement.status = result.status;
        measurement.nanoseconds = result.nanoseconds > 0 ? std::optional(result.nanoseconds) : std::nullopt;
        measurement.nanoseconds_under_load =
            result.nanoseconds_under_load > 0 ? std::optional(result.nanoseconds_under_load) : std::nullopt;
        const bool is_untimed = result.status == Status::ok && !measurement.nanoseconds;
        const bool has_verdict = measured.has_winner && &result == &measured.results.front();
        measurement.role = is_untimed ? Role::winner : has_verdict ? Role::finalist : Role::candidate;
        visitor.row(row);
      }
    }
  }
}

void read_snapshot_rows(const Input& input, const ResultLabels& labels, const ResultVisitor& visitor) {
  for (const std::vector<Dataset>& datasets : read_joined_snapshots(input))
    read_dataset_rows(datasets, labels, visitor);
}

Dataset offered_dataset(Store& store, const Series& series, const std::string& build) {
  Dataset dataset = load_dataset(store, series);
  ExportRule rule(store, series, build);
  for (MeasuredProblem& measured : dataset.problems) {
    rule.ask_about(measured.problem);
    std::erase_if(measured.results, [&](const MeasuredConfig& result) {
      return result.status == Status::ok && !rule.allows(dataset.configs[result.config].text);
    });
    measured.has_winner =
        measured.has_winner && !measured.results.empty() && measured.results[0].status == Status::ok;
  }
  return dataset;
}

void write_datasets(Store& store, std::span<const Series> series, const std::string& build,
                    const TextSink& sink) {
  std::vector<Dataset> datasets;
  std::set<Problem> answered;
  for (const Series& each : series) {
    Dataset dataset = offered_dataset(store, each, build);
    std::erase_if(dataset.problems,
                  [&](const MeasuredProblem& measured) { return answered.contains(measured.problem); });
    for (const MeasuredProblem& measured : dataset.problems) {
      if (measured.has_winner) answered.insert(measured.problem);
    }
    if (!dataset.problems.empty()) datasets.push_back(std::move(dataset));
  }
  // Tables are made from snapshots, so these name the wrong configs that their results do not show.
  std::set<std::string> unseen = ExportRule(store, series.front(), build).wrong_configs();
  for (const Dataset& dataset : datasets) {
    for (const std::string& perfconfig : wrong_configs_in(dataset)) unseen.erase(perfconfig);
  }
  for (Dataset& dataset : datasets) {
    mark_wrong_elsewhere(unseen, dataset);
    sink(snapshot_text(dataset));
  }
}

Omissions write_snapshot(Store& store, const ExportOptions& options, const TextSink& sink) {
  sink(snapshot_header());
  for (const auto& series : find_series(store, options.filter))
    write_datasets(store, std::span(series).first(options.with_earlier_builds ? series.size() : 1),
                   options.filter.build, sink);
  return {};
}

std::string remarks_on(const MeasuredProblem& measured) {
  std::string times;
  for (const MeasuredConfig& result : measured.results) {
    if (result.nanoseconds_under_load > 0)
      times += fmt::format("\t{}={:.7g}", result.config, result.nanoseconds_under_load);
  }
  return (measured.weight == 1 ? "" : fmt::format("{}\t{}\n", kWeightLine, measured.weight)) +
         (times.empty() ? "" : fmt::format("{}{}\n", kUnderLoadLine, times));
}

}  // namespace

std::string snapshot_header() { return fmt::format("{}{}\n", kSnapshotTitle, kVersion); }

std::string snapshot_text(const Dataset& dataset) {
  const Setup& setup = dataset.setup;
  std::string text =
      fmt::format("series\t{}\t{}\t{}\t{}\t{}\t{}\t{}\t{}\n", as_cell(setup.kernels), as_cell(setup.build),
                  as_cell(setup.device.arch), setup.device.cus, setup.device.chiplets,
                  as_cell(setup.device.name), as_cell(setup.method), to_string(dataset.op));
  const auto out = std::back_inserter(text);
  if (!dataset.fields.empty()) {
    text += "fields";
    for (const std::string& field : dataset.fields) text += '\t' + as_cell(field);
    text += '\n';
  }
  for (const DatasetConfig& config : dataset.configs)
    fmt::format_to(out, "config\t{}{}\n", as_cell(config.spelling),
                   config.was_wrong_elsewhere ? "\twrong" : "");
  for (const MeasuredProblem& measured : dataset.problems) {
    fmt::format_to(out, "{}\t{}", measured.has_winner ? "problem" : "unsettled", to_string(measured.problem));
    for (const MeasuredConfig& result : measured.results) {
      if (result.nanoseconds > 0) {
        fmt::format_to(out, "\t{}={:.7g}", result.config, result.nanoseconds);
      } else {
        fmt::format_to(out, "\t{}={}", result.config, to_string(result.status));
      }
    }
    text += '\n' + remarks_on(measured);
  }
  return text;
}

std::vector<Dataset> read_snapshot(const Input& input) {
  std::vector<Dataset> datasets;
  for (std::vector<Dataset>& part : read_joined_snapshots(input))
    std::ranges::move(part, std::back_inserter(datasets));
  return datasets;
}

FileFormat snapshot_format() {
  return {.name = "snapshot",
          .description = "a snapshot",
          .recognize = is_snapshot,
          .read_results = read_snapshot_rows,
          .write = write_snapshot,
          .takes_max_version = false,
          .holds_variants = [](std::string_view) { return true; },
          .holds_named_problems = [](std::string_view) { return true; }};
}

}  // namespace tiletune
