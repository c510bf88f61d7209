#include "schemas/problem.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>

#include "base/error.hpp"
#include "base/text.hpp"

namespace tiletune {
namespace {

constexpr std::array<std::string_view, 5> kOpNames{"gemm", "attention", "conv", "gemm_gemm", "conv_gemm"};

std::string text_of(const GemmProblem& gemm) {
  std::string type(to_string(gemm.a_type));
  if (gemm.b_type != gemm.a_type) type += fmt::format("_{}", to_string(gemm.b_type));
  std::string text = fmt::format("-t {} -out_datatype {} -transA {} -transB {} {}-g {} -m {} -n {} -k {}",
                                 type, to_string(gemm.out_type), gemm.trans_a, gemm.trans_b,
                                 gemm.trans_out ? "-transO true " : "", gemm.g, gemm.m, gemm.n, gemm.k);
  if (const auto& scaling = gemm.block_scaling) {
    text += fmt::format(" -scaledGemm -scale_a_dtype {} -scale_b_dtype {}", to_string(scaling->a_type),
                        to_string(scaling->b_type));
    if (scaling->trans_a) text += " -transScaleA true";
    if (scaling->trans_b) text += " -transScaleB true";
  }
  if (gemm.fast_accum) text += " -fast_accum true";
  if (gemm.scales == Scales::row) text += " -scales row";
  return text;
}

std::string text_of(const AttentionProblem& attention) {
  std::string text = fmt::format("-t {} ", to_string(attention.type));
  if (attention.out_type != usual_output(Op::attention, attention.type)) {
    text += fmt::format("-out_datatype {} ", to_string(attention.out_type));
  }
  text += fmt::format("-transQ {} -transK {} -transV {} -transO {} -causal {} -return_lse {} -split_kv {} ",
                      attention.trans_q, attention.trans_k, attention.trans_v, attention.trans_out,
                      attention.causal, attention.return_lse, attention.split_kv);
  text += fmt::format("-g {} -seq_len_q {} -seq_len_k {} -num_heads_q {} -num_heads_kv {} ", attention.g,
                      attention.seq_q, attention.seq_k, attention.heads_q, attention.heads_kv);
  text += fmt::format("-head_dim_qk {} -head_dim_v {} -with-attn-scale {} -with-attn-bias {}",
                      attention.dim_qk, attention.dim_v, attention.with_scale, attention.with_bias);
  if (attention.trans_bias) text += " -transBias true";
  if (attention.sliding_window != 0)
    text += fmt::format(" -sliding_window_size {}", attention.sliding_window);
  if (attention.causal_align == CausalAlign::bottom) text += " -causal_align bottom";
  return text;
}

std::string text_of(const CarriedProblem& carried) {
  std::string text = carried.word.empty() ? fmt::format("-t {}", to_string(carried.type)) : carried.word;
  for (const auto& [flag, value] : carried.flags) text += fmt::format(" {} {}", flag, value);
  return text;
}

std::string text_of(const Fusion& fusion) {
  std::string text;
  if (fusion.shares_scale_and_bias) text += " -share-attn-scale-bias true";
  if (fusion.dequantization_inputs != 0)
    text += fmt::format(" -num_dequant_inputs {}", fusion.dequantization_inputs);
  if (!fusion.inputs.empty()) text += " -inputFusions=" + fusion.inputs;
  if (!fusion.outputs.empty()) text += " -outputFusions=" + fusion.outputs;
  if (!fusion.allows_split_k) text += " -supportsSplitK false";
  return text;
}

double product(std::initializer_list<int64_t> sizes) {
  double result = 1;
  for (const int64_t size : sizes) result *= static_cast<double>(size);
  return result;
}

int64_t capped_product(std::initializer_list<int64_t> sizes) {
  return static_cast<int64_t>(std::clamp(product(sizes), 1.0, 0x1p53));
}

// Applies the function to each of the problem's input and output types.
template <class Function>
void for_each_type(Problem& problem, Function visit) {
  if (auto* gemm = std::get_if<GemmProblem>(&problem)) {
    for (DataType* type : {&gemm->a_type, &gemm->b_type, &gemm->out_type}) visit(*type);
  } else if (auto* attention = std::get_if<AttentionProblem>(&problem)) {
    for (DataType* type : {&attention->type, &attention->out_type}) visit(*type);
  } else {
    visit(std::get<CarriedProblem>(problem).type);
  }
}

}  // namespace

std::string_view to_string(Op op) { return kOpNames.at(static_cast<size_t>(op)); }

Op parse_op(std::string_view text) {
  std::string name = lower_case(trimmed(text));
  std::ranges::replace(name, '-', '_');
  const auto* found = std::ranges::find(kOpNames, name);
  if (found != kOpNames.end()) return static_cast<Op>(found - kOpNames.begin());
  throw InputError(
      fmt::format("{} is not an operation; use one of {}", excerpt(text), fmt::join(kOpNames, ", ")));
}

std::string to_string(const Problem& problem) {
  return std::visit([](const auto& each) { return text_of(each) + text_of(each.fusion); }, problem);
}

Op op_of(const Problem& problem) {
  if (const auto* carried = std::get_if<CarriedProblem>(&problem)) return carried->op;
  return std::holds_alternative<GemmProblem>(problem) ? Op::gemm : Op::attention;
}

DataType input_type(const Problem& problem) {
  if (const auto* gemm = std::get_if<GemmProblem>(&problem)) return gemm->a_type;
  if (const auto* attention = std::get_if<AttentionProblem>(&problem)) return attention->type;
  return std::get<CarriedProblem>(problem).type;
}

const Fusion& fusion_of(const Problem& problem) {
  return std::visit([](const auto& each) -> const Fusion& { return each.fusion; }, problem);
}

DataType usual_output(Op op, DataType input) {
  if (size_of(input) > 1) return input;
  if (op == Op::attention) return input == DataType::i8 ? DataType::f16 : DataType::bf16;
  return input == DataType::i8 ? DataType::i32 : DataType::f32;
}

int64_t size_of(const CarriedProblem& problem, std::string_view flag) {
  for (const auto& [name, value] : problem.flags) {
    if (name == flag) return to_integer(value).value_or(1);
  }
  return 1;
}

GemmProblem implied_gemm(const CarriedProblem& problem) {
  const auto size = [&](std::string_view flag) { return size_of(problem, flag); };
  GemmProblem gemm{.a_type = problem.type,
                   .b_type = problem.type,
                   .out_type = usual_output(Op::gemm, problem.type),
                   .g = size("-g"),
                   .m = size("-m"),
                   .n = size("-n"),
                   .k = size("-k")};
  if (problem.op == Op::gemm_gemm) return gemm;
  const auto positions = [&](auto image, auto filter, auto padding, auto stride, auto dilation) {
    const int64_t reach = (size(filter) - 1) * size(dilation) + 1;
    return std::max<int64_t>(1, (size(image) + 2 * size(padding) - reach) / size(stride) + 1);
  };
  gemm.m = std::max<int64_t>(1, size("-k") / gemm.g);
  gemm.n = capped_product(
      {size("-n"), positions("-H", "-y", "-p", "-u", "-l"), positions("-W", "-x", "-q", "-v", "-j")});
  gemm.k = capped_product({size("-c") / gemm.g, size("-y"), size("-x")});
  if (size("-F") == 2) std::swap(gemm.m, gemm.k);
  if (size("-F") == 4) std::swap(gemm.n, gemm.k);
  return gemm;
}

double flops(const Problem& problem) {
  if (const auto* gemm = std::get_if<GemmProblem>(&problem))
    return product({2, gemm->g, gemm->m, gemm->n, gemm->k});
  if (const auto* attention = std::get_if<AttentionProblem>(&problem)) {
    return product({2, attention->g, std::max(attention->heads_q, attention->heads_kv), attention->seq_q,
                    attention->seq_k, attention->dim_qk + attention->dim_v});
  }
  const auto& carried = std::get<CarriedProblem>(problem);
  const GemmProblem first = implied_gemm(carried);
  const int64_t second_width = carried.op == Op::conv ? 0 : size_of(carried, "-gemmO");
  return product({2, first.g, first.m, first.n, first.k + second_width});
}

Problem on_arch(Problem problem, std::string_view arch) {
  for_each_type(problem, [&](DataType& type) { type = on_arch(type, arch); });
  return problem;
}

std::optional<Problem> merge_twin(const Problem& problem) {
  Problem twin = problem;
  for_each_type(twin, [](DataType& type) {
    if (size_of(type) == 2) type = type == DataType::f16 ? DataType::bf16 : DataType::f16;
  });
  if (twin == problem) return std::nullopt;
  if (auto* conv = std::get_if<CarriedProblem>(&twin); conv != nullptr && conv->op == Op::conv) {
    conv->word = conv->type == DataType::f16 ? "convfp16" : "convbfp16";
  }
  return twin;
}

}  // namespace tiletune
