#include "db/select/learned/features.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <tuple>

#include "base/text.hpp"
#include "kernels/space/space.hpp"

namespace tiletune {
namespace {

// A float's exponent and first eight bits of mantissa.
uint16_t coded(double value) {
  return value > 0
             ? static_cast<uint16_t>(std::bit_cast<uint32_t>(static_cast<float>(std::min(value, 1e30))) >> 15)
             : 0;
}

// A config's fields by name, whatever the name's case and underscores.
class NamedValues {
 public:
  NamedValues(const Perfconfig& config, const std::vector<std::string>& runner_fields) : config_(config) {
    if (config.fields != nullptr) return;
    for (const std::string& field : runner_fields) {
      user_names_.push_back(lower_case(field));
      std::erase(user_names_.back(), '_');
    }
    // Most tuners list the tile first. Where they do not, the trees find these features useless.
    if (user_names_.empty()) user_names_ = {"blockm", "blockn", "blockk"};
  }

  double first_of(std::initializer_list<std::string_view> names, double otherwise) const {
    for (const std::string_view name : names) {
      if (const auto value = find(name); value > 0) return static_cast<double>(*value);
    }
    return otherwise;
  }

 private:
  std::optional<int64_t> find(std::string_view name) const {
    if (config_.fields != nullptr) return config_.value_of(name);
    std::string wanted = lower_case(name);
    std::erase(wanted, '_');
    const auto index = static_cast<size_t>(std::ranges::find(user_names_, wanted) - user_names_.begin());
    return index < std::min(user_names_.size(), config_.values.size()) ? std::optional(config_.values[index])
                                                                       : std::nullopt;
  }

  const Perfconfig& config_;
  std::vector<std::string> user_names_;
};

void read_gemm_tile(const NamedValues& named, ConfigTraits& traits) {
  traits.tile_m = named.first_of({"block_m", "mPerBlock", "mPerBlockG0", "block_size_m", "tile_m", "bm"}, 0);
  traits.tile_n = named.first_of({"block_n", "nPerBlock", "nPerBlockG0", "block_size_n", "tile_n", "bn"}, 0);
  traits.tile_k = named.first_of({"block_k", "kPerBlock", "block_size_k", "tile_k", "bk"}, 0);
  if (traits.tile_k == 0) traits.tile_k = named.first_of({"kpackPerBlock"}, 0) * named.first_of({"kpack"}, 1);
}

void read_attention_tile(const NamedValues& named, ConfigTraits& traits) {
  traits.tile_m = named.first_of({"block_q", "block_m", "mPerBlockG0", "block_size_m"}, 0);
  traits.tile_k = named.first_of({"block_n", "block_k", "nPerBlockG0", "block_size_n"}, 0);
  traits.tile_n = named.first_of({"block_dv", "nPerBlockG1"}, 0);
  // rocMLIR computes the scores transposed.
  if (named.first_of({"mPerBlockG1"}, 0) > 0) std::swap(traits.tile_m, traits.tile_k);
  traits.packs_heads = named.first_of({"pack_heads"}, 0) > 0;
}

GemmProblem as_gemm(const Problem& problem) {
  const auto* gemm = std::get_if<GemmProblem>(&problem);
  return gemm != nullptr ? *gemm : implied_gemm(std::get<CarriedProblem>(problem));
}

// The largest power of two, up to 64, that divides a row's length.
double alignment(int64_t length) { return static_cast<double>(std::min<int64_t>(length & -length, 64)); }

template <class... Numbers>
std::array<double, sizeof...(Numbers)> doubles(Numbers... numbers) {
  return {static_cast<double>(numbers)...};
}

// A flag is 1 or 2, so that differing in one counts like a size that is twice as large.
std::array<double, 9> extents(const Problem& problem) {
  if (const auto* a = std::get_if<AttentionProblem>(&problem)) {
    return doubles(static_cast<double>(a->g) * static_cast<double>(a->heads_q), a->seq_q, a->seq_k,
                   a->dim_qk * a->dim_qk, a->dim_v * a->dim_v, std::max<int64_t>(a->heads_q / a->heads_kv, 1),
                   1 + int{a->causal}, 1 + int{a->trans_k}, 1 + int{a->trans_v});
  }
  const GemmProblem gemm = as_gemm(problem);
  return doubles(gemm.g, gemm.m, gemm.n, gemm.k, 1 + int{gemm.trans_a}, 1 + int{gemm.trans_b},
                 size_of(gemm.out_type), 1, 1);
}

}  // namespace

ConfigTraits traits_of(const std::string& perfconfig, const ConfigContext& context,
                       const std::vector<std::string>& fields) {
  Perfconfig config = parse_perfconfig(perfconfig, context);
  const NamedValues named(config, fields);
  ConfigTraits traits;
  (context.op == Op::attention ? read_attention_tile : read_gemm_tile)(named, traits);
  traits.parts = named.first_of({"split_k", "split_kv", "splitK", "splitKFactor"}, 1);
  traits.stages = named.first_of({"stages", "numStages"}, 1);
  traits.waves = named.first_of({"waves_m", "waves", "numWaves", "num_warps", "warps"}, 1) *
                 named.first_of({"waves_n"}, 1);
  if (const double wave_area = named.first_of({"mPerWave"}, 0) * named.first_of({"nPerWave"}, 0);
      wave_area > 0) {
    traits.waves = named.first_of({"mPerBlock", "mPerBlockG0"}, 1) *
                   named.first_of({"nPerBlock", "nPerBlockG0"}, 1) / wave_area;
    traits.stages = std::fmod(named.first_of({"schedule"}, 1), 2) == 0 ? 2 : 1;
  }
  traits.cluster_m = named.first_of({"cluster_m", "cluster", "numCTAs"}, 1);
  traits.cluster_n = named.first_of({"cluster_n"}, 1);
  traits.values = std::move(config.values);
  return traits;
}

ProblemFeatures::ProblemFeatures(const Setup& setup, const Problem& problem)
    : problem_(problem), target_(target_for(setup.device)) {
  constexpr int kUsualCus = 128;
  constexpr int kUsualSharedBytes = 64 << 10;
  cus_ = setup.device.cus > 0 ? setup.device.cus : (target_ ? target_->cus : kUsualCus);
  shared_bytes_ = target_ && target_->shared_bytes > 0 ? target_->shared_bytes : kUsualSharedBytes;
  element_bytes_ = size_of(input_type(problem));
  is_fp8_ = is_fp8(input_type(problem));
  if (const auto* attention = std::get_if<AttentionProblem>(&problem)) {
    describe(*attention);
  } else {
    describe(as_gemm(problem));
  }
  if (!target_ || setup.kernels != kBuiltinKernels) return;
  leaders_ = leading_configs(*target_, problem, kLeaderCount);
  if (!leaders_.empty()) least_cycles_ = estimated_cycles(*target_, problem, leaders_.front());
}

std::optional<double> ProblemFeatures::estimated_slowness(const std::string& perfconfig) const {
  if (!target_ || !least_cycles_) return std::nullopt;
  const auto cycles = estimated_cycles(*target_, problem_, perfconfig);
  return cycles ? std::optional(*cycles / *least_cycles_) : std::nullopt;
}

void ProblemFeatures::describe(const GemmProblem& gemm) {
  std::tie(g_, m_, n_, k_) = std::tuple(gemm.g, gemm.m, gemm.n, gemm.k);
  particulars_ = doubles(gemm.trans_a, gemm.trans_b, size_of(gemm.out_type), gemm.fast_accum, gemm.scales,
                         alignment(gemm.trans_a ? gemm.m : gemm.k), alignment(gemm.trans_b ? gemm.k : gemm.n),
                         alignment(gemm.n), gemm.block_scaling.has_value());
}

void ProblemFeatures::describe(const AttentionProblem& attention) {
  g_ = static_cast<double>(attention.g) * static_cast<double>(attention.heads_q);
  std::tie(m_, n_, k_, key_width_) =
      std::tuple(attention.seq_q, attention.dim_v, attention.seq_k, attention.dim_qk);
  shared_heads_ = static_cast<double>(std::max<int64_t>(attention.heads_q / attention.heads_kv, 1));
  particulars_ = doubles(int{attention.trans_q} + 2 * int{attention.trans_out}, attention.trans_k,
                         attention.trans_v, attention.causal, attention.dim_qk, shared_heads_,
                         int{attention.with_bias} + int{attention.with_scale}, attention.split_kv,
                         attention.sliding_window);
}

Features ProblemFeatures::with(const std::string& perfconfig, const ConfigTraits& config) const {
  const double packed = config.packs_heads ? shared_heads_ : 1;
  const double g = g_ / packed;
  const double m = m_ * packed;
  const double tile_m = config.tile_m > 0 ? config.tile_m : m;
  const double tile_n = config.tile_n > 0 ? config.tile_n : n_;
  const double tile_k = config.tile_k > 0 ? config.tile_k : k_;
  const double tiles_m = std::ceil(m / (tile_m * config.cluster_m)) * config.cluster_m;
  const double tiles_n = std::ceil(n_ / (tile_n * config.cluster_n)) * config.cluster_n;
  const double blocks = g * tiles_m * tiles_n * config.parts;
  const double steps = std::ceil(k_ / (tile_k * config.parts));
  const double step_bytes =
      (key_width_ > 0 ? key_width_ + tile_n : tile_m + tile_n) * tile_k * element_bytes_;
  const double shared_share = step_bytes * config.stages / shared_bytes_;
  const double accumulators = tile_m * tile_n / config.waves;
  constexpr double kMostWaves = 32;
  const double resident =
      std::clamp(std::floor(std::min(1 / shared_share, kMostWaves / config.waves)), 1.0, kMostWaves);
  const double rounds = std::ceil(blocks / cus_);
  const double resident_rounds = std::ceil(blocks / (cus_ * resident));
  const double least_bytes =
      (key_width_ > 0 ? (key_width_ + n_) * g_ / shared_heads_ : (m_ + n_) * g_) * k_ * element_bytes_;
  const double work = g_ * m_ * n_ * k_;
  const auto place = std::ranges::find(leaders_, perfconfig) - leaders_.begin();

  const auto derived =
      doubles(g_, m_, n_, k_, g_ * m_ * n_ / cus_, work, work / least_bytes, m_ / n_, blocks / cus_,
              blocks / (rounds * cus_), blocks / (resident_rounds * resident * cus_), resident, steps,
              steps / config.stages, m / (tiles_m * tile_m), n_ / (tiles_n * tile_n),
              k_ / (steps * tile_k * config.parts), tile_m * tile_n / (tile_m + tile_n), accumulators,
              shared_share, blocks * steps * step_bytes / least_bytes,
              // The busiest CU's arithmetic and loads, over the least that they could be.
              rounds * steps * tile_m * tile_n * tile_k * cus_ / work,
              rounds * steps * step_bytes * cus_ / least_bytes, resident_rounds * steps,
              std::min(blocks / cus_, resident) * step_bytes * config.stages,
              (config.parts - 1) * g_ * m_ * n_ / least_bytes, tiles_m, tiles_n,
              static_cast<size_t>(place) < leaders_.size() ? static_cast<size_t>(place) : kLeaderCount);

  Features features{};
  auto* next = std::ranges::transform(derived, features.begin(), coded).out;
  next = std::ranges::transform(particulars_, next, coded).out;
  features.back() = coded(is_fp8_ ? 1.5 : element_bytes_);
  for (size_t index = 0; index < config.values.size() && next != &features.back(); ++index) {
    *next++ = coded(static_cast<double>(config.values[index]) + 1);  // -1 often means "automatic".
  }
  // A built-in config's fields leave these places free. The offset gives ratios near 1 finer steps.
  if (const auto slowness = estimated_slowness(perfconfig)) {
    features[kFeatureCount - 2] = coded(*slowness - 0.9);
    features[kFeatureCount - 3] = coded(least_cycles_.value_or(0));
  }
  return features;
}

double shape_distance(const Problem& left, const Problem& right) {
  const auto from = extents(left);
  const auto to = extents(right);
  double distance = 1;
  for (size_t index = 0; index < from.size(); ++index)
    distance *= std::max(from[index] / to[index], to[index] / from[index]);
  return distance;
}

}  // namespace tiletune
