#include "kernels/space/space.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <limits>
#include <set>

#include "kernels/space/family_space.hpp"

namespace tiletune {
namespace {

// Indexed by Family. Later families are faster where they apply, so they supply the default.
constexpr std::array kGemmSpaces{&kCpuGemmSpace, &kPortableGemmSpace, &kHopperGemmSpace};
constexpr std::array kAttentionSpaces{&kCpuAttentionSpace, &kPortableAttentionSpace, &kHopperAttentionSpace};
constexpr std::array<std::string_view, 3> kFamilyNames{"CPU", "portable", "Hopper"};

// Kernels index one dimension with 32 bits, and need room to round it up to a tile.
constexpr int64_t kLongestDimension = std::numeric_limits<int32_t>::max() - 65535;

const auto& spaces_of(const GemmProblem&) { return kGemmSpaces; }
const auto& spaces_of(const AttentionProblem&) { return kAttentionSpaces; }

bool is_plain_float(DataType type) {
  return type == DataType::f32 || type == DataType::f16 || type == DataType::bf16;
}

std::optional<std::string> why_too_long(std::initializer_list<int64_t> sizes) {
  if (std::max(sizes) <= kLongestDimension) return std::nullopt;
  return fmt::format("the built-in kernels take sizes up to {}, not {}", kLongestDimension, std::max(sizes));
}

std::optional<std::string> why_no_kernel(const GemmProblem& gemm) {
  if (gemm.block_scaling) return "the built-in kernels have no block-scaled gemm (-scaledGemm)";
  if (gemm.trans_out) return "the built-in gemm does not write a transposed output (-transO)";
  const bool same_inputs = gemm.a_type == gemm.b_type;
  const bool floats = same_inputs && is_plain_float(gemm.a_type) &&
                      (gemm.out_type == gemm.a_type || gemm.out_type == DataType::f32);
  const bool integers = same_inputs && gemm.a_type == DataType::i8 && is_integer(gemm.out_type);
  const bool fp8 = is_fp8(gemm.a_type) && is_fp8(gemm.b_type) && is_plain_float(gemm.out_type);
  if (!floats && !integers && !fp8) {
    return fmt::format("the built-in kernels have no gemm of {} and {} to {}", to_string(gemm.a_type),
                       to_string(gemm.b_type), to_string(gemm.out_type));
  }
  return why_too_long({gemm.g, gemm.m, gemm.n, gemm.k});
}

std::optional<std::string> why_no_kernel(const AttentionProblem& attention) {
  constexpr int64_t kWidestHead = 512;
  const bool narrow_inputs = attention.type == DataType::i8 || is_fp8(attention.type);
  const bool types_fit = narrow_inputs
                             ? size_of(attention.out_type) == 2
                             : is_plain_float(attention.type) && attention.out_type == attention.type;
  if (!types_fit) {
    return fmt::format("the built-in kernels have no attention of {} to {}", to_string(attention.type),
                       to_string(attention.out_type));
  }
  if (std::max(attention.dim_qk, attention.dim_v) > kWidestHead) {
    return fmt::format("the built-in attention takes head dimensions up to {}", kWidestHead);
  }
  if (attention.heads_q % attention.heads_kv != 0) return "-num_heads_q is not a multiple of -num_heads_kv";
  return why_too_long({attention.g, attention.heads_q, attention.seq_q, attention.seq_k});
}

std::optional<std::string> why_no_kernel(const CarriedProblem& carried) {
  return fmt::format("there is no built-in {} kernel; tune yours with --runner", to_string(carried.op));
}

template <class ProblemType, class Config>
std::optional<std::string> why_not(const Target& target, const ProblemType& problem, const Config& config) {
  if (config.family < kCpuFamily || config.family > kHopperFamily) {
    return fmt::format("there is no kernel family {}", config.family);
  }
  const auto& space = *spaces_of(problem)[config.family];
  if (!space.runs_on(target)) {
    return fmt::format("the {} family does not run on {}", kFamilyNames[config.family], target.arch);
  }
  return space.why_not(target, problem, config);
}

template <class ProblemType, class Config>
std::optional<double> estimate(const Target& target, const ProblemType& problem, const Config& config) {
  if (why_not(target, problem, config)) return std::nullopt;
  const auto model = spaces_of(problem)[config.family]->estimate;
  return model != nullptr ? std::optional(model(target, problem, config)) : std::nullopt;
}

enum class Families { leading, giving_way };

template <class ProblemType>
std::vector<std::string> first_configs(const Target& target, const ProblemType& problem, Families families,
                                       size_t most) {
  std::vector<std::string> configs;
  std::set<std::string> seen;
  const auto& spaces = spaces_of(problem);
  for (auto space = spaces.rbegin(); space != spaces.rend(); ++space) {
    const bool gives_way = (*space)->gives_way != nullptr && (*space)->gives_way(problem);
    if (!(*space)->runs_on(target) || gives_way != (families == Families::giving_way)) continue;
    for (const auto& config : (*space)->candidates(target, problem)) {
      if ((*space)->why_not(target, problem, config)) continue;
      if (auto [text, is_new] = seen.insert(to_string(config)); is_new) configs.push_back(*text);
      if (configs.size() == most) return configs;
    }
  }
  return configs;
}

std::vector<std::string> configs_of(const Target& target, const Problem& problem, Families families,
                                    size_t most = std::numeric_limits<size_t>::max()) {
  if (why_declined(problem)) return {};
  const Problem resolved = on_arch(problem, target.arch);
  if (const auto* gemm = std::get_if<GemmProblem>(&resolved))
    return first_configs(target, *gemm, families, most);
  return first_configs(target, std::get<AttentionProblem>(resolved), families, most);
}

template <class ProblemType>
std::optional<std::string> universal_for(const Target& target, const ProblemType& sample, DataType type) {
  if (why_no_kernel(sample)) return std::nullopt;
  for (const auto* space : spaces_of(sample)) {
    if (space->universal != nullptr && space->runs_on(target))
      return to_string(space->universal(target, type));
  }
  return std::nullopt;
}

}  // namespace

std::optional<std::string> why_declined(const Problem& problem) {
  if (fusion_of(problem) != Fusion()) return "the built-in kernels have none of rocMLIR's fusions";
  return std::visit([](const auto& each) { return why_no_kernel(each); }, problem);
}

std::optional<std::string> why_inapplicable(const Target& target, const Problem& problem,
                                            std::string_view perfconfig) {
  if (auto reason = why_declined(problem)) return reason;
  const Problem resolved = on_arch(problem, target.arch);
  if (const auto* gemm = std::get_if<GemmProblem>(&resolved)) {
    return why_not(target, *gemm, parse_gemm_config(perfconfig));
  }
  return why_not(target, std::get<AttentionProblem>(resolved), parse_attention_config(perfconfig));
}

std::optional<double> estimated_cycles(const Target& target, const Problem& problem,
                                       std::string_view perfconfig) {
  if (why_declined(problem)) return std::nullopt;
  const Problem resolved = on_arch(problem, target.arch);
  if (const auto* gemm = std::get_if<GemmProblem>(&resolved))
    return estimate(target, *gemm, parse_gemm_config(perfconfig));
  return estimate(target, std::get<AttentionProblem>(resolved), parse_attention_config(perfconfig));
}

std::vector<std::string> leading_configs(const Target& target, const Problem& problem, size_t most) {
  return configs_of(target, problem, Families::leading, most);
}

std::vector<std::string> config_space(const Target& target, const Problem& problem) {
  std::vector<std::string> configs = configs_of(target, problem, Families::leading);
  std::ranges::move(configs_of(target, problem, Families::giving_way), std::back_inserter(configs));
  return configs;
}

std::optional<std::string> default_config(const Target& target, const Problem& problem) {
  auto configs = leading_configs(target, problem, 1);
  if (configs.empty()) return std::nullopt;
  return std::move(configs.front());
}

std::optional<std::string> universal_config(const Target& target, Op op, DataType type) {
  type = on_arch(type, target.arch);
  if (op == Op::gemm) {
    const DataType out = type == DataType::i8 ? DataType::i32 : DataType::f32;
    return universal_for(target, GemmProblem{.a_type = type, .b_type = type, .out_type = out}, type);
  }
  if (op == Op::attention) {
    const DataType out = size_of(type) == 1 ? DataType::f16 : type;
    return universal_for(target, AttentionProblem{.type = type, .out_type = out}, type);
  }
  return std::nullopt;
}

int kernel_revision(Op op) {
  constexpr int kGemmRevision = 2;
  constexpr int kAttentionRevision = 2;
  return op == Op::attention ? kAttentionRevision : kGemmRevision;
}

}  // namespace tiletune
