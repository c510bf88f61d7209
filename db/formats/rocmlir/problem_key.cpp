#include "db/formats/rocmlir/problem_key.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/error.hpp"
#include "base/text.hpp"
#include "schemas/ops/attention.hpp"
#include "schemas/ops/carried.hpp"
#include "schemas/ops/gemm.hpp"
#include "schemas/ops/gemm_gemm.hpp"
#include "schemas/perfconfig.hpp"

namespace tiletune {
namespace {

void remove(std::string& text, std::string_view part) {
  if (const size_t at = text.find(part); at != std::string::npos) text.erase(at, part.size());
}

// Moves the flags from `first` up to `end` in front of `before`.
void move_flags(std::string& text, std::string_view first, std::string_view end, std::string_view before) {
  const size_t start = text.find(first);
  if (start == std::string::npos) return;
  const size_t stop = text.find(end, start);
  const auto at = [&](size_t index) { return text.begin() + static_cast<std::ptrdiff_t>(index); };
  std::rotate(at(text.find(before)), at(start), at(stop));
}

void respell_attention(std::string& text, const AttentionProblem& attention, const KeyStyle& style) {
  move_flags(text, " -num_heads_q ", " -head_dim_qk ", " -g ");
  if (!style.has_score_flags && attention.look_back == 0)
    return remove(text, " -with-attn-scale false -with-attn-bias false");
  const std::string window = attention.look_back > 0
                                 ? fmt::format(" -sliding_window_look_back {}", attention.look_back)
                                 : fmt::format(" -sliding_window_size {}", attention.sliding_window);
  if (attention.look_back > 0 || attention.sliding_window > 0) {
    remove(text, window);
    text.insert(text.find(" -num_heads_q "), window);
  }
  const std::string bias = fmt::format(" -with-attn-bias {}", attention.with_bias);
  if (!attention.trans_bias) text.insert(text.find(bias) + bias.size(), " -transBias false");
}

void respell_gemm(std::string& text, const GemmProblem& gemm, const KeyStyle& style) {
  if (style.has_trans_out && !gemm.trans_out) text.insert(text.find(" -g "), " -transO false");
  if (!gemm.block_scaling) return;
  const BlockScaling& scaling = *gemm.block_scaling;
  std::string flags = fmt::format(" -scaledGemm -scale_a_dtype {} -scale_b_dtype {}",
                                  to_string(scaling.a_type), to_string(scaling.b_type));
  remove(text, flags);
  for (const auto& [flag, is_set] :
       {std::pair{"-transScaleA", scaling.trans_a}, {"-transScaleB", scaling.trans_b}}) {
    remove(text, fmt::format(" {} true", flag));
    if (is_set || style.has_scale_transposes) flags += fmt::format(" {} {}", flag, is_set);
  }
  text.insert(text.find(" -g "), flags);
}

std::string compiler_vector(const Problem& problem, const KeyStyle& style) {
  std::string text = to_string(problem);
  const DataType type = input_type(problem);
  const size_t type_end = text.find(' ', 3);
  if (is_fp8(type) && text.find('_') > type_end) text.insert(type_end, fmt::format("_{}", to_string(type)));
  const bool is_attention = op_of(problem) == attention_op();
  if (is_attention) {
    respell_attention(text, problem.as<AttentionProblem>(), style);
  } else if (op_of(problem) == gemm_op()) {
    respell_gemm(text, problem.as<GemmProblem>(), style);
  } else if (op_of(problem) == gemm_gemm_op()) {
    move_flags(text, " -n ", " -gemmO ", " -k ");
  }
  // A problem that forbids split-K already says so.
  if (style.supports_split_k && fusion_of(problem).allows_split_k)
    text += fmt::format(" -supportsSplitK {}", !is_attention || *style.supports_split_k);
  return text;
}

}  // namespace

bool is_target_name(std::string_view text) {
  const std::string name = lower_case(trimmed(text));
  if (name.find_first_not_of("0123456789abcdefghijklmnopqrstuvwxyz_:+-") != std::string::npos) return false;
  const std::string arch = canonical_arch(name);
  return arch == "cpu" || (arch_named(arch).vendor && arch.size() > 3 && is_digit(arch[3]));
}

int parse_count(std::string_view what, std::string_view text) {
  constexpr int kMost = 1 << 20;
  const auto count = to_integer(text);
  if (count && *count >= 0 && *count <= kMost) return static_cast<int>(*count);
  throw InputError(fmt::format("{} must be a whole number up to {}, not {}", what, kMost, excerpt(text)));
}

std::optional<ProblemKey> split_problem_key(std::string_view text) {
  const auto words = split_words(text);
  if (words.size() < 2 || !is_target_name(words[0])) return std::nullopt;
  ProblemKey key{.target_name = lower_case(words[0]), .device = {.arch = canonical_arch(words[0])}};
  size_t next = 1;
  for (int* count : {&key.device.cus, &key.device.chiplets}) {
    if (next + 1 < words.size() && is_digit(words[next][0]))
      *count = parse_count("a count of CUs or chiplets", words[next++]);
  }
  key.vector = trimmed(text.substr(words[next].data() - text.data()));
  return key;
}

Problem with_rocmlir_types(const Problem& problem, std::string_view arch) {
  return with_types(problem, [arch](DataType type) {
    for (const DataType own : {DataType::fp8, DataType::bf8}) {
      if (type == on_arch(own, arch)) return own;
    }
    return type;
  });
}

bool spells_flag(std::string_view spelling, std::string_view flag) {
  return std::ranges::any_of(split_words(spelling), [&](std::string_view word) {
    return same_letters(word.substr(0, word.find('=')), flag);
  });
}

KeyStyle style_of(std::string_view spelling) {
  const auto has = [&](std::string_view flag) { return spells_flag(spelling, flag); };
  KeyStyle style{.has_trans_out = has("-transO"),
                 .has_scale_transposes = has("-transO") || has("-transScaleA"),
                 .has_score_flags = has("-transBias") || has("-sliding_window_look_back")};
  if (has("-supportsSplitK"))
    style.supports_split_k = lower_case(spelling).find("-supportssplitk false") == std::string::npos;
  return style;
}

std::vector<KeyStyle> newest_styles(std::string_view kernels) {
  if (kernels != kRocmlirTritonKernels) return {{.has_scale_transposes = true, .has_score_flags = true}};
  return {{true, true, true, std::nullopt}, {true, true, true, true}, {true, true, true, false}};
}

std::string compiler_key(std::string_view target_name, const DeviceKey& device, const Problem& problem,
                         const KeyStyle& style) {
  return compiler_key(target_name, device,
                      compiler_vector(as_compiler_spells(with_rocmlir_types(problem, device.arch)), style));
}

std::string compiler_key(std::string_view target_name, const DeviceKey& device, std::string_view vector) {
  // Older compilers omit the chiplet or CU count, as their tuning files do, so omit any count that is
  // unknown.
  const auto cell = [](int count) { return count > 0 ? fmt::format("{}\t", count) : ""; };
  return fmt::format("{}\t{}{}{}", target_name, cell(device.cus), cell(device.cus > 0 ? device.chiplets : 0),
                     vector);
}

}  // namespace tiletune
