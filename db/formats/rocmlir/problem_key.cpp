#include "db/formats/rocmlir/problem_key.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/error.hpp"
#include "base/text.hpp"
#include "schemas/ops/attention.hpp"
#include "schemas/ops/carried.hpp"
#include "schemas/ops/gemm.hpp"

namespace tiletune {
namespace {

void remove(std::string& text, std::string_view part) {
  if (const size_t at = text.find(part); at != std::string::npos) text.erase(at, part.size());
}

// Moves the flags from `first` up to `end` (or to the end of the text) in front of `before`.
void move_flags(std::string& text, std::string_view first, std::string_view end, std::string_view before) {
  const size_t start = text.find(first);
  if (start == std::string::npos) return;
  const size_t stop = end.empty() ? text.size() : text.find(end, start);
  const auto at = [&](size_t index) { return text.begin() + static_cast<std::ptrdiff_t>(index); };
  std::rotate(at(text.find(before)), at(start), at(stop));
}

std::string compiler_vector(const Problem& problem) {
  std::string text = to_string(problem);
  const DataType type = input_type(problem);
  const size_t type_end = text.find(' ', 3);
  if (is_fp8(type) && text.find('_') > type_end) text.insert(type_end, fmt::format("_{}", to_string(type)));
  if (op_of(problem) == attention_op()) {
    remove(text, " -with-attn-scale false -with-attn-bias false");
    move_flags(text, " -num_heads_q ", " -head_dim_qk ", " -g ");
  } else if (op_of(problem) == gemm_op()) {
    move_flags(text, " -scaledGemm ", "", " -g ");
  } else if (op_of(problem) == gemm_gemm_op()) {
    move_flags(text, " -n ", " -gemmO ", " -k ");
  }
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

std::string compiler_key(std::string_view target_name, const DeviceKey& device, const Problem& problem) {
  // Older compilers omit the chiplet or CU count, as their tuning files do, so omit any count that is
  // unknown.
  const auto cell = [](int count) { return count > 0 ? fmt::format("{}\t", count) : ""; };
  return fmt::format("{}\t{}{}{}", target_name, cell(device.cus), cell(device.cus > 0 ? device.chiplets : 0),
                     compiler_vector(with_rocmlir_types(problem, device.arch)));
}

}  // namespace tiletune
