#include "db/formats/rocmlir/result_table.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <unordered_map>
#include <utility>

#include "base/text.hpp"
#include "db/formats/io/line_reader.hpp"
#include "db/formats/rocmlir/debug_columns.hpp"
#include "db/formats/rocmlir/earlier_rows.hpp"
#include "db/formats/rocmlir/problem_key.hpp"
#include "db/formats/rocmlir/table_header.hpp"
#include "db/formats/rocmlir/unknown_columns.hpp"
#include "schemas/perfconfig.hpp"
#include "schemas/workload.hpp"

namespace tiletune {
namespace {

constexpr int kMostTitleLines = 20;
constexpr std::string_view kCutHint =
    " (the file ends in this row without a line break, so it may be cut off)";

bool is_comment_or_blank(std::string_view line) {
  const size_t start = line.find_first_not_of(" \t,;\"");
  return start == std::string_view::npos || (line[start] == '#' && !line.substr(start).starts_with("#N/A"));
}

// A line above the first header is skipped as a title, unless it looks like a data row.
bool is_title(std::string_view line) {
  int numbers_in_a_row = 0;
  for (const auto part : split(line, ',')) {
    numbers_in_a_row = to_integer(part) ? numbers_in_a_row + 1 : 0;
    if (numbers_in_a_row == 4) return false;
  }
  return line.find(" -g ") == std::string_view::npos;
}

// The test vector as the file spells it, with spacing and case normalized. Empty if that equals `canonical`.
std::string spelling_of(std::string_view vector, const std::string& canonical) {
  const auto known = split_words(canonical);
  std::string spelling;
  for (const auto word : split_words(vector)) {
    auto found = std::ranges::find(known, word);
    if (found == known.end())
      found = std::ranges::find_if(known, [&](auto each) { return same_letters(each, word); });
    spelling += spelling.empty() ? "" : " ";
    spelling +=
        found != known.end() ? *found : (word.starts_with('-') ? std::string(word) : lower_case(word));
  }
  return spelling == canonical ? "" : spelling;
}

// A .debug row has no test vector, so its spelling is a note of the flags that only newer compilers have
// columns for. Exports then follow those compilers.
std::string newer_columns_note(const TableHeader& header) {
  std::string flags;
  for (size_t index = 0; index < header.problem_columns.size(); ++index) {
    const DebugColumn& column = debug_columns(header.op)[index];
    if (header.problem_columns[index] != TableHeader::kAbsent && marks_newer_compiler(header.op, column))
      flags.append(" ").append(column.flag);
  }
  return flags.empty() ? flags : kNoteMark + flags;
}

class TableReader {
 public:
  TableReader(const Input& input, const ResultLabels& labels, const ResultVisitor& visitor)
      : lines_(input), labels_(labels), visitor_(visitor), unknown_columns_(labels.unknown_names) {}

  void read() {
    while (const auto line = lines_.next()) {
      Content content = Content::nothing;
      try {
        content = read_line(*line);
      } catch (const InputError& error) {
        context_key_.clear();
        visitor_.bad_row(
            lines_.located(fmt::format("{}{}", error.what(), lines_.had_line_ending() ? "" : kCutHint)));
      }
      if (content == Content::empty_row) visitor_.empty_row();
      if (content == Content::result) take_result();
    }
    for (const std::string& warning : unknown_columns_.warnings())
      visitor_.warning(lines_.name() + ": " + warning);
    for (const std::string& build : builds_) {
      for (const auto& [key, winner] : winners_) {
        if (winner.setup.build == build) visitor_.row(winner);
      }
    }
  }

 private:
  struct KnownConfig {
    std::string kernels;
    std::string perfconfig;
    std::string spelling;
  };

  enum class Content { nothing, empty_row, result };

  // A result is left in `row_`.
  Content read_line(std::string_view line) {
    bool is_split = header_ && cells_.split(line, header_->delimiter);
    // Fast path: a line with a number in the speed column is a data row, so don't try to parse it as a
    // header.
    const std::string_view speed = is_split ? cells_[header_->speed] : "";
    if (speed.empty() || !is_digit(speed[0])) {
      if (take_header(line)) return Content::nothing;
    }
    if (is_comment_or_blank(line)) return Content::nothing;
    if (!header_ || header_->is_guessed) {
      header_ = guess_header(line);
      if (!header_ && !has_rows_ && is_title(line)) return Content::nothing;
      if (!header_)
        throw InputError("the row has no header above it, and is not arch, CUs, test vector, perfconfig");
      is_split = cells_.split(line, header_->delimiter);
    }
    has_rows_ = true;
    if (!is_split) throw InputError("a quote is not closed");
    if (cells_.size() > header_->width) {
      throw InputError(fmt::format("the row has {} cells, and its header {}", cells_.size(), header_->width));
    }
    const bool has_result = header_->kind == TableKind::debug ? read_measurement() : read_winner(line);
    if (!lines_.had_line_ending()) check_is_whole();
    earlier_rows_.add(cells_, *header_);
    return has_result ? Content::result : Content::empty_row;
  }

  void check_is_whole() const {
    if (const auto sign = earlier_rows_.sign_of_cut(cells_, *header_)) throw InputError(*sign);
    visitor_.warning(lines_.located("the last row has no line ending, so check that its last cell is whole"));
  }

  void take_result() {
    // This refuses the file and not the row, since the earlier rows may be the ones of another problem.
    if (const auto conflict = unknown_columns_.find_conflict(cells_, row_))
      throw InputError(lines_.located(*conflict));
    if (header_->kind == TableKind::debug) return visitor_.row(row_);
    if (std::ranges::count(builds_, row_.setup.build) == 0) builds_.push_back(row_.setup.build);
    winners_.insert_or_assign({row_.setup, on_arch(row_.measurement.problem, row_.setup.device.arch)}, row_);
  }

  bool take_header(std::string_view line) {
    auto header = parse_header(line);
    if (!header) return false;
    header_ = std::move(header);
    earlier_rows_ = {};
    unknown_columns_.take_header(*header_);
    context_key_.clear();
    const TableHeader& h = *header_;
    context_columns_ = h.problem_columns;
    context_columns_.insert(context_columns_.end(), {h.arch, h.cus, h.chiplets, h.kernels, h.build,
                                                     h.device_name, h.method, h.priority});
    std::erase(context_columns_, TableHeader::kAbsent);
    return true;
  }

  int count(std::string_view name, size_t column) const {
    return column == TableHeader::kAbsent ? 0 : parse_count(name, as_whole_number(cells_[column]));
  }

  void read_setup() {
    const auto product = product_named(cells_[header_->arch]);
    set_target(row_, product ? product->arch : cells_[header_->arch]);
    row_.setup.device.cus = count("numCU", header_->cus);
    row_.setup.device.chiplets = count("numChiplets", header_->chiplets);
    row_.setup.device.name = labels_.device_name.value_or(std::string(cells_[header_->device_name]));
    // Two products of one arch stay two devices.
    if (product && row_.setup.device.name.empty()) row_.setup.device.name = upper_case(product->name);
    row_.setup.build = labels_.build.value_or(std::string(cells_[header_->build]));
    row_.setup.method = cells_[header_->method];
    row_.weight = parse_weight("PerfPriority", cells_[header_->priority], header_->delimiter);
    named_kernels_ = labels_.kernels.value_or(kernel_set_named(cells_[header_->kernels]));
  }

  // Returns nullopt for a speed that is zero or negative, or that gives no finite time.
  std::optional<double> nanoseconds(std::optional<double> speed) const {
    const double time = header_->speed_is_time ? speed.value_or(0) : flops_ / (speed.value_or(0) * 1000);
    return std::isnormal(time) && time > 0 ? std::optional(time) : std::nullopt;
  }

  // This and read_measurement return whether the row has a result.
  bool read_winner(std::string_view line) {
    const std::string_view vector = cells_[header_->vector];
    const std::string_view perfconfig = cells_[header_->perfconfig];
    if (perfconfig.empty() &&
        std::cmp_less(std::ranges::count(line, header_->delimiter), header_->perfconfig)) {
      throw InputError("the row ends before its perfConfig");
    }
    read_setup();
    const std::string carried = unknown_columns_.carried_flags(cells_);
    row_.measurement = {.problem = parse_problem(carried + labels_.unknown_names.applied_to(vector)),
                        .role = Role::winner};
    if (row_.weight == 1) row_.weight = weight_of_line(vector);
    const auto speed = parse_number(header_->speed_is_time ? "nanoseconds" : "TFlops", cells_[header_->speed],
                                    header_->delimiter);
    if (is_nothing(perfconfig)) return false;
    const bool has_name = is_named(op_of(row_.measurement.problem));
    if (has_name && named_kernels_.empty())
      throw InputError("a named problem needs its kernel set, in a kernels column or as --kernels");
    if (has_name && speed && !header_->speed_is_time)
      throw InputError("a named problem's time goes in a nanoseconds column, in place of TFlops");
    set_perfconfig(row_, perfconfig, named_kernels_);
    flops_ = flops(row_.measurement.problem);
    row_.measurement.nanoseconds = nanoseconds(speed);
    if (speed && !row_.measurement.nanoseconds) return false;
    if (carried.empty() && !has_name)
      row_.measurement.problem_spelling = spelling_of(vector, to_string(row_.measurement.problem));
    return true;
  }

  // Rows come in long runs of one problem, which is parsed once.
  void read_context() {
    const std::string carried = unknown_columns_.carried_flags(cells_);
    key_ = carried;
    for (const size_t column : context_columns_) key_.append(cells_[column]).push_back('\t');
    if (key_ == context_key_) return;
    read_setup();
    std::vector<std::string_view> problem_cells;
    for (const size_t column : header_->problem_columns) {
      const bool is_missing = column != TableHeader::kAbsent && column >= cells_.size();
      problem_cells.push_back(is_missing ? "" : cells_[column]);
    }
    row_.measurement = {.problem = problem_from_cells(header_->op, problem_cells, carried),
                        .problem_spelling = newer_columns_note(*header_)};
    flops_ = flops(row_.measurement.problem);
    config_context_ = fmt::format("{}\t{}\t{}\t{}\t", named_kernels_, row_.setup.device.arch,
                                  to_string(header_->op), to_string(input_type(row_.measurement.problem)));
    context_key_ = key_;
  }

  void read_perfconfig(std::string_view text) {
    constexpr size_t kMostKnown = 100'000;
    key_.assign(config_context_).append(text);
    if (const auto known = configs_.find(key_); known != configs_.end()) {
      row_.setup.kernels = known->second.kernels;
      row_.measurement.perfconfig = known->second.perfconfig;
      row_.measurement.perfconfig_spelling = known->second.spelling;
      return;
    }
    set_perfconfig(row_, text, named_kernels_);
    if (configs_.size() == kMostKnown) configs_.clear();
    configs_[key_] = {row_.setup.kernels, row_.measurement.perfconfig, row_.measurement.perfconfig_spelling};
  }

  bool read_measurement() {
    read_context();
    read_perfconfig(cells_[header_->perfconfig]);
    const auto tflops = parse_number("TFlops", cells_[header_->speed], header_->delimiter);
    Measurement& measurement = row_.measurement;
    measurement.nanoseconds = nanoseconds(tflops);
    measurement.status = tflops ? Status::ok : Status::inapplicable;
    if (const auto status = cells_[header_->status]; !status.empty())
      measurement.status = parse_status(lower_case(status));
    measurement.stamp = ++measurement_count_;
    return measurement.status != Status::ok || measurement.nanoseconds;
  }

  LineReader lines_;
  const ResultLabels& labels_;
  const ResultVisitor& visitor_;
  std::optional<TableHeader> header_;
  UnknownColumns unknown_columns_;
  EarlierRows earlier_rows_;
  bool has_rows_ = false;
  Cells cells_;
  ResultRow row_;
  std::string named_kernels_;
  double flops_ = 0;
  int64_t measurement_count_ = 0;

  std::vector<size_t> context_columns_;  // The columns that describe the problem or the setup.
  std::string context_key_;
  std::string config_context_;
  std::string key_;
  std::unordered_map<std::string, KnownConfig> configs_;
  std::map<std::pair<Setup, Problem>, ResultRow> winners_;  // A later row replaces an earlier one.
  std::vector<std::string> builds_;  // In file order, which the store takes to be oldest first.
};

}  // namespace

std::optional<TableKind> recognize_table(const Input& input) {
  LineReader lines(input);
  for (int others = 0; others < kMostTitleLines;) {
    const auto line = lines.next();
    if (!line) break;
    try {
      if (const auto header = parse_header(*line)) return header->kind;
    } catch (const InputError& error) {
      throw InputError(lines.located(error.what()));
    }
    if (guess_header(*line)) return TableKind::winners;
    if (!is_comment_or_blank(*line)) ++others;
  }
  return std::nullopt;
}

void read_result_table(const Input& input, const ResultLabels& labels, const ResultVisitor& visitor) {
  TableReader(input, labels, visitor).read();
}

}  // namespace tiletune
