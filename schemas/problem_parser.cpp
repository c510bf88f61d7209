#include <fmt/format.h>

#include <algorithm>

#include "base/error.hpp"
#include "base/text.hpp"
#include "schemas/device_key.hpp"
#include "schemas/flag_line.hpp"
#include "schemas/problem.hpp"

namespace tiletune {
namespace {

using enum DataType;
using TypePair = std::pair<DataType, DataType>;

DataType type_of_flag(std::string_view flag, std::string_view text) {
  try {
    return parse_data_type(text);
  } catch (const InputError& error) {
    throw InputError(fmt::format("{}: {}", flag, error.what()));
  }
}

// "f16", or two 8-bit floats as in "fp8_bf8".
TypePair parse_type_pair(std::string_view flag, std::string_view text) {
  const size_t joint = text.find('_');
  const DataType first = type_of_flag(flag, text.substr(0, joint));
  const DataType second =
      joint == std::string_view::npos ? first : type_of_flag(flag, text.substr(joint + 1));
  if (first != second && !(is_fp8(first) && is_fp8(second))) {
    throw InputError(fmt::format("{}: only 8-bit floats can be paired, not {}", flag, excerpt(text)));
  }
  if (first == i32 || first == e8m0)
    throw InputError(fmt::format("{}: {} is no input type", flag, excerpt(text)));
  return {first, second};
}

std::string conv_word(TypePair types) {
  if (types.first == f32) return "conv";
  if (types.first == f16) return "convfp16";
  if (types.first == bf16) return "convbfp16";
  if (types.first == i8) return "convint8";
  if (types.first == types.second) return fmt::format("conv{}", to_string(types.first));
  return fmt::format("conv{}_{}", to_string(types.first), to_string(types.second));
}

// Replaces each problem by one copy per value.
template <class P, class Values, class Setter>
void vary(std::vector<P>& problems, const Values& values, Setter set) {
  std::vector<P> varied;
  for (const P& problem : problems) {
    for (const auto& value : values) {
      varied.push_back(problem);
      set(varied.back(), value);
    }
  }
  problems = std::move(varied);
}

class Parser {
 public:
  Parser(std::string_view line, bool expands, std::string_view arch)
      : line_(line), expands_(expands), arch_(canonical_arch(arch)) {}

  std::vector<Problem> problems() {
    const bool has_image = line_.has("-H");
    if (line_.has("-gemmO")) return finished(has_image ? conv_gemms() : gemm_gemms());
    if (!line_.word().empty() || has_image) return finished(convs());
    if (line_.has("-seq_len_q") || line_.has("-seq_len_k") || line_.has("-transQ"))
      return finished(attentions());
    return finished(gemms());
  }

 private:
  template <class P>
  std::vector<Problem> finished(std::vector<P> problems) {
    const Op op = op_of(problems.at(0));
    const Fusion around = fusion(op);
    for (P& problem : problems) problem.fusion = around;
    line_.finish(to_string(op));
    return {problems.begin(), problems.end()};
  }

  std::string operations(std::string_view flag) {
    std::string names = lower_case(line_.text(flag).value_or(""));
    if (names.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789_.,") != std::string::npos)
      throw InputError(fmt::format("{} must be names such as relu,add, not {}", flag, excerpt(names)));
    return names;
  }

  Fusion fusion(Op op) {
    Fusion around{.inputs = operations("-inputFusions"),
                  .outputs = operations("-outputFusions"),
                  .allows_split_k = line_.boolean("-supportsSplitK").value_or(true) || op == Op::attention};
    if (op == Op::attention) {
      around.shares_scale_and_bias = line_.boolean("-share-attn-scale-bias").value_or(false);
      around.dequantization_inputs = line_.size("-num_dequant_inputs", 0, 0);
    }
    return around;
  }

  std::optional<DataType> optional_type(std::string_view flag) {
    const auto text = line_.text(flag);
    return text ? std::optional(type_of_flag(flag, *text)) : std::nullopt;
  }

  std::vector<TypePair> input_types(const std::vector<DataType>& every) {
    if (const auto text = line_.text("-t")) return {parse_type_pair("-t", *text)};
    if (!expands_) line_.note_missing("-t");
    std::vector<TypePair> pairs;
    pairs.reserve(every.size());
    for (const DataType type : every) pairs.emplace_back(type, type);
    return pairs;
  }

  std::vector<bool> transposes(std::string_view flag, bool usual = false) {
    if (const auto given = line_.boolean(flag)) return {*given};
    return expands_ ? std::vector{false, true} : std::vector{usual};
  }

  template <class P>
  void vary_transpose(std::vector<P>& problems, std::string_view flag, bool P::* member, bool usual = false) {
    vary(problems, transposes(flag, usual), [&](P& problem, bool value) { problem.*member = value; });
  }

  bool arch_has_fp8() const {
    return arch_ != "gfx908" && arch_ != "gfx90a" && arch_ != "gfx942" && arch_ != "gfx1030" &&
           arch_ != "gfx1101";
  }

  std::vector<DataType> gemm_types(bool only_fp8, bool scaled) const {
    if (only_fp8) return {fp8};
    std::vector types{f32, f16, bf16, i8};
    if (arch_has_fp8()) types.push_back(fp8);
    if (arch_ == "gfx950" || (scaled && arch_.empty())) types.push_back(f4);
    return types;
  }

  void vary_block_scaling(std::vector<GemmProblem>& problems, bool scaled) {
    const BlockScaling base{.trans_a = line_.boolean("-transScaleA").value_or(false),
                            .trans_b = line_.boolean("-transScaleB").value_or(false)};
    const auto a_type = optional_type("-scale_a_dtype");
    const auto b_type = optional_type("-scale_b_dtype");
    if (!scaled) {
      if (a_type || b_type || base.trans_a || base.trans_b) throw InputError("scale flags need -scaledGemm");
      return;
    }
    const auto types = [&](std::optional<DataType> given) {
      return given || !expands_ ? std::vector{given.value_or(f32)} : std::vector{f32, e8m0};
    };
    for (GemmProblem& gemm : problems) gemm.block_scaling = base;
    vary(problems, types(a_type),
         [](GemmProblem& gemm, DataType type) { gemm.block_scaling->a_type = type; });
    vary(problems, types(b_type),
         [](GemmProblem& gemm, DataType type) { gemm.block_scaling->b_type = type; });
  }

  std::vector<GemmProblem> gemms() {
    std::vector problems{
        GemmProblem{.trans_out = line_.boolean("-transO").value_or(false),
                    .g = line_.size("-g"),
                    .m = line_.size("-m"),
                    .n = line_.size("-n"),
                    .k = line_.size("-k"),
                    .fast_accum = line_.boolean("-fast_accum").value_or(false),
                    .scales = static_cast<Scales>(line_.choice("-scales", {"tensor", "row"}))}};
    const bool only_fp8 = problems[0].fast_accum || problems[0].scales == Scales::row;
    const bool scaled = line_.boolean("-scaledGemm").value_or(false);
    const auto out_type = optional_type("-out_datatype");
    vary(problems, input_types(gemm_types(only_fp8, scaled)), [&](GemmProblem& gemm, TypePair types) {
      if (only_fp8 && !is_fp8(types.first)) {
        throw InputError("-fast_accum true and -scales row are for 8-bit floats only");
      }
      std::tie(gemm.a_type, gemm.b_type) = types;
      gemm.out_type = out_type.value_or(usual_output(Op::gemm, types.first));
    });
    vary_transpose(problems, "-transA", &GemmProblem::trans_a);
    vary_transpose(problems, "-transB", &GemmProblem::trans_b);
    vary_block_scaling(problems, scaled);
    return problems;
  }

  AttentionProblem attention_shape() {
    AttentionProblem shape{
        .causal = line_.boolean("-causal").value_or(false),
        .causal_align = static_cast<CausalAlign>(line_.choice("-causal_align", {"top", "bottom"})),
        .return_lse = line_.boolean("-return_lse").value_or(false),
        .split_kv = line_.size("-split_kv", 1),
        .g = line_.size("-g"),
        .seq_q = line_.size("-seq_len_q"),
        .seq_k = line_.size("-seq_len_k"),
        .heads_q = line_.size("-num_heads_q", 1),
        .heads_kv = line_.size("-num_heads_kv", 1),
        .dim_qk = line_.size("-head_dim_qk"),
        .dim_v = line_.size("-head_dim_v"),
        .with_scale = line_.boolean("-with-attn-scale").value_or(false),
        .with_bias = line_.boolean("-with-attn-bias").value_or(false),
        .trans_bias = line_.boolean("-transBias").value_or(false),
        .sliding_window = line_.size("-sliding_window_size", 0, 0)};
    line_.text("-current_seq_len");  // Run-time input, and no part of the problem.
    if (!shape.causal && shape.sliding_window == 0) shape.causal_align = CausalAlign::top;
    if (shape.split_kv > 1 && !shape.return_lse) throw InputError("-split_kv above 1 needs -return_lse true");
    if (shape.trans_bias && !shape.with_bias) throw InputError("-transBias true needs -with-attn-bias true");
    return shape;
  }

  std::vector<AttentionProblem> attentions() {
    std::vector problems{attention_shape()};
    const auto out_type = optional_type("-out_datatype");
    const auto every =
        arch_.starts_with("gfx1") ? std::vector{i8, f16, bf16} : std::vector{i8, f32, f16, bf16};
    vary(problems, input_types(every), [&](AttentionProblem& attention, TypePair types) {
      if (types.first != types.second) throw InputError("-t: attention takes one input type, not a pair");
      attention.type = types.first;
      attention.out_type = out_type.value_or(usual_output(Op::attention, types.first));
    });
    vary_transpose(problems, "-transQ", &AttentionProblem::trans_q);
    vary_transpose(problems, "-transK", &AttentionProblem::trans_k, true);
    vary_transpose(problems, "-transV", &AttentionProblem::trans_v);
    vary_transpose(problems, "-transO", &AttentionProblem::trans_out);
    return problems;
  }

  using Carried = std::vector<CarriedProblem>;

  static void add_flag(Carried& problems, std::string_view flag, const std::vector<std::string>& values) {
    vary(problems, values,
         [&](CarriedProblem& each, const std::string& value) { each.flags.emplace_back(flag, value); });
  }

  void add_transposes(Carried& problems, std::initializer_list<std::string_view> flags) {
    for (const auto flag : flags) {
      vary(problems, transposes(flag), [&](CarriedProblem& each, bool value) {
        each.flags.emplace_back(flag, value ? "true" : "false");
      });
    }
  }

  void add_sizes(Carried& problems, std::initializer_list<std::string_view> flags,
                 std::optional<int64_t> if_omitted = std::nullopt) {
    for (const auto flag : flags) {
      add_flag(problems, flag, {std::to_string(line_.size(flag, if_omitted, if_omitted.value_or(1)))});
    }
  }

  void add_layouts(Carried& problems, std::initializer_list<std::string_view> flags) {
    for (const auto flag : flags) {
      const auto given = line_.text(flag);
      if (!given && !expands_) line_.note_missing(flag);
      std::string layout = upper_case(given.value_or("NCHW"));
      // Some files name a filter's axes K, C, Y, X and an output's channels K.
      std::ranges::replace(layout, 'K', flag == "-f" ? 'N' : 'C');
      std::ranges::replace(layout, 'Y', 'H');
      std::ranges::replace(layout, 'X', 'W');
      if (layout.size() < 4 || layout.size() > 6 ||
          layout.find_first_not_of("NGCHWD012") != std::string::npos) {
        throw InputError(
            fmt::format("{} must be a layout such as NCHW or NGC01, not {}", flag, excerpt(*given)));
      }
      add_flag(problems, flag, given ? std::vector{layout} : std::vector<std::string>{"NHWC", "NCHW"});
    }
  }

  void add_conv_sizes(Carried& problems) {
    add_sizes(problems, {"-n", "-c", "-H", "-W", "-k", "-y", "-x"});
    add_sizes(problems, {"-p", "-q"}, 0);
    add_sizes(problems, {"-u", "-v", "-l", "-j", "-g"}, 1);
  }

  Carried typed_pairs(Op op) {
    if (!line_.word().empty())
      throw InputError(fmt::format("a {} problem gives its type by -t", to_string(op)));
    Carried problems{{.op = op}};
    vary(problems, input_types({f32, f16, bf16}),
         [](CarriedProblem& each, TypePair types) { each.type = types.first; });
    return problems;
  }

  Carried gemm_gemms() {
    Carried problems = typed_pairs(Op::gemm_gemm);
    add_transposes(problems, {"-transA", "-transB", "-transC", "-transO"});
    add_sizes(problems, {"-g", "-m", "-k", "-n", "-gemmO"});
    return problems;
  }

  Carried conv_gemms() {
    line_.respect_case();
    Carried problems = typed_pairs(Op::conv_gemm);
    add_layouts(problems, {"-f", "-I"});
    add_transposes(problems, {"-transC", "-transO"});
    add_conv_sizes(problems);
    add_sizes(problems, {"-gemmO"});
    return problems;
  }

  std::vector<TypePair> conv_types() {
    const std::string_view word = line_.word();
    if (!word.empty())
      return {word.size() == 4 ? TypePair{f32, f32} : parse_type_pair("conv", word.substr(4))};
    if (!expands_) line_.note_missing("a leading word such as convfp16");
    std::vector<TypePair> types{{f32, f32}, {f16, f16}, {bf16, bf16}, {i8, i8}};
    if (arch_has_fp8()) types.emplace_back(fp8, fp8);
    return types;
  }

  Carried convs() {
    line_.respect_case();
    line_.choice("-m", {"conv"});  // MIOpenDriver's mode and timing switch.
    line_.choice("-t", {"1", "0"});
    Carried problems{{.op = Op::conv}};
    vary(problems, conv_types(), [](CarriedProblem& each, TypePair types) {
      each.type = types.first;
      each.word = conv_word(types);
    });
    if (line_.has("-F") || !expands_) {
      add_flag(problems, "-F", {std::to_string(1 << line_.choice("-F", {"1", "2", "4"}))});
    } else {
      add_flag(problems, "-F", {"1", "2", "4"});
      // 8-bit convolutions run forward only.
      std::erase_if(problems,
                    [](const auto& each) { return size_of(each.type) == 1 && each.flags[0].second != "1"; });
    }
    add_layouts(problems, {"-f", "-I", "-O"});
    add_conv_sizes(problems);
    return problems;
  }

  FlagLine line_;
  bool expands_;
  std::string arch_;
};

}  // namespace

Problem parse_problem(std::string_view line) { return Parser(line, false, {}).problems().front(); }

std::vector<Problem> expand_problem(std::string_view line, std::string_view arch) {
  return Parser(line, true, arch).problems();
}

}  // namespace tiletune
