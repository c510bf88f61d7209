#include "db/formats/rocmlir/table_writer.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/text.hpp"
#include "db/formats/io/cells.hpp"
#include "db/formats/rocmlir/debug_columns.hpp"
#include "db/formats/rocmlir/problem_key.hpp"
#include "schemas/flag_line.hpp"
#include "schemas/perfconfig.hpp"

namespace tiletune {
namespace {

// A header and a row that grow together. Each cell is followed by a tab.
struct Columns {
  std::string names;
  std::string cells;

  void add_as_is(std::string_view name, std::string_view cell) {
    names.append(name).push_back('\t');
    cells.append(cell).push_back('\t');
  }
  void add(std::string_view name, std::string_view cell) { add_as_is(name, as_cell(cell)); }
  void add_count(std::string_view name, int count) {
    if (count > 0) add(name, std::to_string(count));
  }
};

std::string as_line(std::string cells) {
  cells.back() = '\n';
  return cells;
}

Columns own_columns(const ExportedProblem& exported) {
  const Setup& setup = exported.series.setup;
  Columns columns;
  if (setup.kernels != kRocmlirKernels && setup.kernels != kRocmlirTritonKernels)
    columns.add("kernels", setup.kernels);
  if (!setup.build.empty()) columns.add("build", setup.build);
  if (!setup.device.name.empty()) columns.add("deviceName", setup.device.name);
  if (!setup.method.empty()) columns.add("timingMethod", setup.method);
  return columns;
}

std::string tflops_cell(const Problem& problem, std::optional<double> nanoseconds) {
  return nanoseconds ? fmt::format("{:.12g}", flops(problem) / *nanoseconds / 1000) : "";
}

// Without brackets, quotes or bars, a spreadsheet finds no call or link in it.
bool is_plain_vector(const std::string& spelling) {
  const auto is_allowed = [](char c) {
    return is_digit(c) || (lower_case(c) >= 'a' && lower_case(c) <= 'z') ||
           std::string_view(" _.,:=-").find(c) != std::string_view::npos;
  };
  return !spelling.empty() && std::ranges::all_of(spelling, is_allowed) && !split_problem_key(spelling);
}

// An imported spelling has the file's letter case in the flags that the canonical text lacks.
std::string in_rocmlirs_case(std::string spelling) {
  const std::string lower = lower_case(spelling);
  for (const std::string_view flag :
       {"-transO", "-transBias", "-transScaleA", "-transScaleB", "-supportsSplitK", "-perf_priority",
        "-current_seq_len", "-last_valid_kv_index", "-sliding_window_look_back"}) {
    if (const size_t at = lower.find(lower_case(flag)); at != std::string::npos)
      spelling.replace(at, flag.size(), flag);
  }
  return spelling;
}

// The test vector to write. Spellings that are compiler keys are skipped, since rocMLIR's scripts don't use
// them. Those scripts take no apostrophe before the first flag, so only a plain spelling is written.
std::string vector_of(const ExportedProblem& exported) {
  std::set<std::string> spellings;
  for (const auto& [name, spelling] : exported.names) {
    if (is_plain_vector(spelling)) spellings.insert(in_rocmlirs_case(spelling));
  }
  if (!spellings.empty()) return *spellings.begin();
  return to_string(with_rocmlir_types(exported.problem, exported.series.setup.device.arch));
}

// Imported repeats get a row each. A sweep's are combined into one, since its final rounds outweigh
// screening.
std::vector<std::pair<Status, std::optional<double>>> rows_of(const ExportedConfig& config, OriginKind kind) {
  const ConfigResult& result = config.result;
  if (kind == OriginKind::sweep || result.role != Role::candidate) {
    if (result.status == Status::ok && !result.nanoseconds) return {};
    return {{result.status, result.nanoseconds}};
  }
  std::vector<std::pair<Status, std::optional<double>>> rows;
  rows.reserve(config.repeats.size());
  for (const Measurement& repeat : config.repeats) {
    rows.emplace_back(repeat.status, repeat.status == Status::ok ? repeat.nanoseconds : std::nullopt);
  }
  std::ranges::sort(rows);
  return rows;
}

}  // namespace

void TableWriter::write_header(const std::string& header) {
  if (header != header_) sink_(as_line(header_ = header));
}

void TableWriter::write_winner(const ExportedProblem& exported) {
  if (!exported.has_winner) return;
  const DeviceKey& device = exported.series.setup.device;
  const Columns own = own_columns(exported);
  const ExportedConfig& winner = exported.configs.front();
  Columns columns;
  columns.add("# arch", exported.fullest_target_name());
  // rocMLIR tells layouts apart by counting cells, and only its three-cell layout lacks the CUs.
  const bool has_three =
      device.cus == 0 && device.chiplets == 0 && !winner.result.nanoseconds && own.names.empty();
  if (!has_three) columns.add("numCUs", std::to_string(device.cus));
  columns.add_count("numChiplets", device.chiplets);
  const bool has_name = is_named(exported.series.op);
  // A named problem's values may hold any character, so it needs the guard against formulas.
  columns.add_as_is("testVector", has_name ? as_cell(to_string(exported.problem)) : vector_of(exported));
  columns.add("perfConfig (tiletune)", winner.spelling);
  const std::optional<double> time = winner.result.nanoseconds;
  if (has_name) {
    columns.add("nanoseconds", time ? fmt::format("{:.12g}", *time) : "nan");
  } else if (!has_three) {
    columns.add("TFlops", time ? tflops_cell(exported.problem, time) : "nan");
  }
  write_header(columns.names + own.names);
  sink_(as_line(columns.cells + own.cells));
}

void TableWriter::expect(const Problem& problem) {
  const std::vector<std::string> cells = cells_of_problem(problem);
  for (size_t index = 0; index < cells.size(); ++index) {
    if (!cells[index].empty()) needed_columns_.emplace(op_of(problem), index);
  }
}

void TableWriter::expect_spelling(Op op, std::string_view spelling) {
  const auto columns = debug_columns(op);
  for (size_t index = 0; index < columns.size(); ++index) {
    if (marks_newer_compiler(op, columns[index]) && spells_flag(spelling, columns[index].flag))
      needed_columns_.emplace(op, index);
  }
}

void TableWriter::write_measurements(const ExportedProblem& exported) {
  const DeviceKey& device = exported.series.setup.device;
  const Op op = exported.series.op;
  expect(exported.problem);
  const std::vector<std::string> cells = cells_of_problem(with_rocmlir_types(exported.problem, device.arch));
  Columns columns;
  bool has_device = false;
  for (size_t index = 0; index < cells.size(); ++index) {
    const DebugColumn& column = debug_columns(op)[index];
    if (!has_device && !column.name.ends_with("DataType") && column.name != "Direction") {
      has_device = true;
      columns.add("Chip", device.arch);
      columns.add("numCU", std::to_string(device.cus));
      columns.add_count("numChiplets", device.chiplets);
    }
    if (needed_columns_.contains({op, index}))
      columns.add(column.name, cells[index].empty() ? column.if_omitted : cells[index]);
  }
  const Fusion fusion = fusion_of(exported.problem);
  for (const auto& [name, value] : fusion.carried_flags)
    columns.add(std::string(kCarriedFlagPrefix.substr(1)) + name, value);
  const Columns own = own_columns(exported);
  const bool has_status = !own.names.empty();
  write_header(columns.names + "PerfConfig\tTFlops\t" + own.names + (has_status ? "tuningStatus\t" : ""));
  for (const ExportedConfig& config : exported.configs) {
    for (const auto& [status, nanoseconds] : rows_of(config, exported.series.kind)) {
      sink_(as_line(fmt::format("{}{}\t{}\t{}{}", columns.cells, as_cell(config.spelling),
                                tflops_cell(exported.problem, nanoseconds), own.cells,
                                has_status ? fmt::format("{}\t", to_string(status)) : "")));
    }
  }
}

}  // namespace tiletune
