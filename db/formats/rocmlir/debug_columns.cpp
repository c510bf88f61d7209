#include "db/formats/rocmlir/debug_columns.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <map>

#include "base/error.hpp"
#include "base/text.hpp"
#include "db/formats/io/cells.hpp"
#include "schemas/flag_line.hpp"
#include "schemas/ops/attention.hpp"
#include "schemas/ops/carried.hpp"
#include "schemas/ops/gemm.hpp"
#include "schemas/ops/gemm_gemm.hpp"

namespace tiletune {
namespace {

// clang-format off
constexpr auto kGemmColumns = std::to_array<DebugColumn>({
    {"DataType", "-t"}, {"OutDataType", "-out_datatype"},
    {"TransA", "-transA"}, {"TransB", "-transB"}, {"TransO", "-transO", "False"},
    {"G", "-g"}, {"M", "-m"}, {"K", "-k"}, {"N", "-n"},
    {"ScaledGemm", "-scaledGemm", "False"},
    {"ScaleADtype", "-scale_a_dtype", "None"}, {"ScaleBDtype", "-scale_b_dtype", "None"},
    {"TransScaleA", "-transScaleA", "False"}, {"TransScaleB", "-transScaleB", "False"},
    {"FastAccum", "-fast_accum", "False"}, {"Scales", "-scales", "tensor"},
    {"InputFusions", "-inputFusions", "None"}, {"OutputFusions", "-outputFusions", "None"},
    {"SupportsSplitK", "-supportsSplitK", "True"}});

constexpr auto kAttentionColumns = std::to_array<DebugColumn>({
    {"DataType", "-t"}, {"OutDataType", "-out_datatype", "None"},
    {"TransQ", "-transQ"}, {"TransK", "-transK"}, {"TransV", "-transV"}, {"TransO", "-transO"},
    {"Causal", "-causal"}, {"ReturnLSE", "-return_lse"}, {"SplitKV", "-split_kv"},
    {"SlidingWindowLookBack", "-sliding_window_look_back", "-1"},
    {"WithAttnScale", "-with-attn-scale"}, {"WithAttnBias", "-with-attn-bias"},
    {"TransBias", "-transBias", "False"},
    {"G", "-g"}, {"SeqLenQ", "-seq_len_q"}, {"SeqLenK", "-seq_len_k"},
    {"NumHeadsQ", "-num_heads_q"}, {"NumHeadsKV", "-num_heads_kv"},
    {"HeadDimQK", "-head_dim_qk"}, {"HeadDimV", "-head_dim_v"},
    {"SlidingWindowSize", "-sliding_window_size", "0"}, {"CausalAlign", "-causal_align", "top"},
    {"ShareAttnScaleBias", "-share-attn-scale-bias", "False"}, {"NumDequantInputs", "-num_dequant_inputs", "0"},
    {"InputFusions", "-inputFusions", "None"}, {"OutputFusions", "-outputFusions", "None"}});

constexpr auto kConvColumns = std::to_array<DebugColumn>({
    {"Direction", "-F"}, {"DataType", "-t"},
    {"FilterLayout", "-f"}, {"InputLayout", "-I"}, {"OutputLayout", "-O"},
    {"N", "-n"}, {"C", "-c"}, {"H", "-H"}, {"W", "-W"}, {"K", "-k"}, {"Y", "-y"}, {"X", "-x"},
    {"DilationH", "-l"}, {"DilationW", "-j"}, {"StrideH", "-u"}, {"StrideW", "-v"},
    {"PaddingH", "-p"}, {"PaddingW", "-q"}, {"Group", "-g", "1"},
    {"InputFusions", "-inputFusions", "None"}, {"OutputFusions", "-outputFusions", "None"},
    {"SupportsSplitK", "-supportsSplitK", "True"}});

constexpr auto kGemmGemmColumns = std::to_array<DebugColumn>({
    {"DataType", "-t"},
    {"TransA", "-transA"}, {"TransB", "-transB"}, {"TransC", "-transC"}, {"TransO", "-transO"},
    {"G", "-g"}, {"M", "-m"}, {"K", "-k"}, {"N", "-n"}, {"O", "-gemmO"},
    {"InputFusions", "-inputFusions", "None"}, {"OutputFusions", "-outputFusions", "None"},
    {"SupportsSplitK", "-supportsSplitK", "True"}});

constexpr auto kConvGemmColumns = std::to_array<DebugColumn>({
    {"DataType", "-t"},
    {"FilterLayout", "-f"}, {"InputLayout", "-I"}, {"TransC", "-transC"}, {"TransO", "-transO"},
    {"N", "-n"}, {"C", "-c"}, {"H", "-H"}, {"W", "-W"}, {"K", "-k"}, {"Y", "-y"}, {"X", "-x"},
    {"DilationH", "-l"}, {"DilationW", "-j"}, {"StrideH", "-u"}, {"StrideW", "-v"},
    {"PaddingH", "-p"}, {"PaddingW", "-q"}, {"O", "-gemmO"}, {"Group", "-g", "1"},
    {"InputFusions", "-inputFusions", "None"}, {"OutputFusions", "-outputFusions", "None"},
    {"SupportsSplitK", "-supportsSplitK", "True"}});
// clang-format on

constexpr std::array<std::pair<std::string_view, std::string_view>, 4> kDirections{
    {{"fwd", "1"}, {"bwd", "2"}, {"wrw", "4"}, {"backward_data", "2"}}};

std::string flag_value(const DebugColumn& column, std::string_view cell) {
  if (is_nothing(cell)) throw InputError(fmt::format("{} is empty", column.name));
  if (std::ranges::any_of(cell, is_blank) || cell.starts_with('#')) {
    throw InputError(fmt::format("{} is {}, which is not one value", column.name, excerpt(cell)));
  }
  for (const auto& [name, number] : kDirections) {
    if (column.flag == "-F" && same_letters(cell, name)) return std::string(number);
  }
  return as_whole_number(cell);
}

// rocMLIR's tables name a filter's axes k, c, y, x and an output's channels k.
std::string table_layout(std::string_view flag, std::string_view layout) {
  std::string text = lower_case(layout);
  if (flag == "-O") std::ranges::replace(text, 'c', 'k');
  if (flag != "-f") return text;
  for (const auto& [from, to] : {std::pair{'n', 'k'}, {'h', 'y'}, {'w', 'x'}})
    std::ranges::replace(text, from, to);
  return text;
}

std::string cell_of(const DebugColumn& column, std::string_view value) {
  if (value == "true" || value == "false") return value == "true" ? "True" : "False";
  if (column.name.ends_with("Layout")) return table_layout(column.flag, value);
  for (const auto& [name, number] : kDirections) {
    if (column.flag == "-F" && value == number) return std::string(name);
  }
  return value == column.if_omitted ? "" : std::string(value);
}

}  // namespace

std::span<const DebugColumn> debug_columns(Op op) {
  static const std::map<Op, std::span<const DebugColumn>> by_op{{gemm_op(), kGemmColumns},
                                                                {attention_op(), kAttentionColumns},
                                                                {conv_op(), kConvColumns},
                                                                {gemm_gemm_op(), kGemmGemmColumns},
                                                                {conv_gemm_op(), kConvGemmColumns}};
  const auto found = by_op.find(op);
  if (found == by_op.end())
    throw InputError(fmt::format("a .debug file cannot hold {} problems; name another operation, or use tsv",
                                 to_string(op)));
  return found->second;
}

bool marks_newer_compiler(Op op, const DebugColumn& column) {
  return op == gemm_op() ? column.flag == "-transO"
                         : column.flag == "-transBias" || column.flag == "-sliding_window_look_back";
}

Problem problem_from_cells(Op op, std::span<const std::string_view> cells, std::string_view carried_flags) {
  const auto columns = debug_columns(op);
  std::string line(carried_flags);
  bool scaled = false;
  for (size_t index = 0; index < columns.size(); ++index) {
    const DebugColumn& column = columns[index];
    // A line may omit -g, but a table that lost the column must not store its times under a batch of one.
    if (cells[index].data() == nullptr && column.name == "G") throw InputError("the column G is missing");
    if (cells[index].data() == nullptr || (!column.if_omitted.empty() && is_nothing(cells[index]))) continue;
    const std::string value = flag_value(column, cells[index]);
    if (column.flag == "-scaledGemm") scaled = to_boolean(value).value_or(false);
    if (column.flag.starts_with("-scale_") && !scaled) continue;
    if (op == conv_op() && column.flag == "-t") {
      line.insert(0, fmt::format("conv{} ", value));
    } else {
      line += fmt::format(" {} {}", column.flag, value);
    }
  }
  return parse_problem(line);
}

std::vector<std::string> cells_of_problem(const Problem& problem) {
  const std::string text = to_string(problem);
  FlagLine line(text);
  line.respect_case();
  std::vector<std::string> cells;
  for (const DebugColumn& column : debug_columns(op_of(problem))) {
    cells.push_back(cell_of(column, line.text(column.flag).value_or("")));
    if (column.flag != "-t" || line.word().empty()) continue;
    cells.back() = is_fp8(input_type(problem)) ? line.word().substr(4) : to_string(input_type(problem));
  }
  line.carried_flags();
  if (const auto flag = line.unread_flag())
    throw InputError(fmt::format("a .debug file has no column for {}; use tsv", *flag));
  return cells;
}

}  // namespace tiletune
