#include <fmt/format.h>

#include <array>

#include "schemas/ops/attention.hpp"
#include "tests/kernels/device/cases.hpp"

namespace tiletune::testing {
namespace {

using enum DataType;

std::string layout_text(const char* name, const HeadsLayout& layout) {
  return fmt::format(" {}(ld {}, head {}, batch {}, align {})", name, layout.ld, layout.head_stride,
                     layout.batch_stride, layout.alignment);
}

std::string setup_text(const AttentionProblem& problem, const AttentionSetup& setup) {
  static constexpr size_t kMostShown = 12;
  const auto list = [](const char* name, const std::vector<int32_t>& all) {
    const std::span shown(all.data(), std::min(all.size(), kMostShown));
    return all.empty() ? ""
                       : fmt::format(" {} [{}{}]", name, fmt::join(shown, " "),
                                     all.size() > kMostShown ? " ..." : "");
  };
  std::string text = fmt::format("seed {}", setup.seed) + list("key lengths", setup.key_lengths);
  if (setup.batch) {
    text += list("query starts", setup.batch->query_starts) + list("key starts", setup.batch->key_starts) +
            list("key lengths", setup.batch->key_lengths);
  }
  if (setup.masking_bias) text += setup.lowest_bias ? " lowest bias" : " hidden scores";
  if (setup.flat_softmax) text += " flat softmax";
  if (setup.nan_sequence) text += fmt::format(" NaN in {}", *setup.nan_sequence);
  if (setup.extent) text += fmt::format(" launched with {} keys", setup.extent->seq_k);
  if (!setup.layout) return text + " dense";
  const AttentionLayout& layout = setup.extent ? setup.extent->layout : *setup.layout;
  text += layout_text("Q", layout.q) + layout_text("K", layout.k) + layout_text("V", layout.v) +
          layout_text("O", layout.out);
  if (const SequenceBounds& bounds = layout.sequences; problem.packed) {
    text += fmt::format(" tokens {} and {}, at most {} and {}", bounds.query_tokens, bounds.key_tokens,
                        bounds.most_queries, bounds.most_keys);
  }
  if (problem.with_scale) text += layout_text("scale", layout.score_scale);
  if (problem.with_mask) text += layout_text("mask", layout.mask);
  return problem.with_bias ? text + layout_text("bias", layout.bias) : text;
}

// With `heads_inside`, as [batch, sequence, head, dimension], which is what a transformer's projections give.
HeadsLayout heads_layout(Padding padding, bool heads_inside, DataType type, int64_t heads, int64_t rows,
                         int64_t columns) {
  const MatrixLayout one = padded_layout(padding, type, rows, columns);
  const int64_t batch_stride = heads * one.batch_stride;
  return heads_inside ? HeadsLayout{heads * one.ld, one.ld, batch_stride, one.alignment}
                      : HeadsLayout{one.ld, one.batch_stride, batch_stride, one.alignment};
}

// `plain` leaves out what the fast families may not take: transposes, score inputs and odd widths.
AttentionProblem random_features(AttentionProblem p, bool plain, Dice& dice) {
  p.causal = dice.one_in(2);
  if (dice.one_in(4)) p.sliding_window = dice.between(1, 150);
  if ((p.causal || p.sliding_window > 0) && dice.one_in(2)) p.causal_align = CausalAlign::bottom;
  p.return_lse = dice.one_in(2);
  p.g = dice.between(1, 2);
  p.heads_kv = dice.between(1, 2);
  p.heads_q = p.heads_kv * dice.among({1, 1, 3, 4});
  p.dim_qk = dice.among({32, 40, 64, 64, 80, 96, 128, 128, 160, 192, 256});
  p.dim_v = dice.one_in(4) ? dice.among({16, 64, 128}) : p.dim_qk;
  if (plain) return p;
  for (bool* flag : {&p.trans_q, &p.trans_k, &p.trans_v, &p.trans_out, &p.with_scale, &p.with_bias}) {
    if (dice.one_in(3)) *flag = !*flag;
  }
  p.trans_bias = p.with_bias && dice.one_in(3);
  if (dice.one_in(4)) p.dim_qk = dice.among<int64_t>({dice.between(1, 100), 320, 512});
  if (dice.one_in(4)) p.dim_v = dice.among<int64_t>({dice.between(1, 100), 288, 512});
  if (dice.one_in(5)) p.split_kv = 4;
  return p;
}

bool add_variations(const Target& target, const Spread& spread, const AttentionProblem& kind, bool plain,
                    Dice& dice, std::vector<Case>& cases) {
  const AttentionProblem features = random_features(kind, plain, dice);
  const int64_t queries = dice.length(spread.longest);
  const int64_t keys = dice.length(spread.longest);
  const int64_t far = round_up(2 * spread.longest, 16);
  // Enough keys to split, and more queries than keys.
  const std::array shapes{sized(features, queries, keys),
                          sized(features, (queries - 1) % 16 + 1, keys + 2 * far),
                          sized(features, queries + far, keys + far / 32 * 16)};
  const AttentionProblem& fitted = shapes.at(dice.between(0, 2));
  const AttentionProblem donor = dice.among({fitted, sized(fitted, 4096, 4096), sized(fitted, 1, 8192)});
  const auto config = draw_config(spread.family, target, fitted, donor, dice);
  if (!config) return false;
  const Padding padding =
      dice.among({Padding::none, Padding::aligned, plain ? Padding::aligned : Padding::odd});
  const auto seed = static_cast<uint64_t>(dice.between(1, 1'000'000));
  const size_t before = cases.size();
  for (const AttentionProblem& problem : shapes) {
    const AttentionSetup setup = random_setup(problem, padding, seed);
    if (why_inapplicable(target, problem, *config) || why_layout_refused(problem, *config, *setup.layout))
      continue;
    cases.push_back(attention_case(target, problem, *config, setup));
  }
  return cases.size() > before;
}

}  // namespace

std::vector<AttentionProblem> attention_kinds() {
  return {{f16, f16},   {bf16, bf16}, {f32, f32},       {i8, f16},
          {e4m3, bf16}, {e5m2, f16},  {e4m3fnuz, bf16}, {e5m2fnuz, bf16}};
}

AttentionProblem sized(AttentionProblem kind, int64_t queries, int64_t keys) {
  kind.seq_q = queries;
  kind.seq_k = keys;
  return kind;
}

AttentionSetup random_setup(const AttentionProblem& p, Padding padding, uint64_t seed) {
  if (p.packed) return random_setup(p, sample_lengths(p, seed), padding, seed);
  Dice dice(seed);
  const bool heads_inside = padding != Padding::none && dice.one_in(2);
  const auto stored = [&](DataType type, int64_t heads, int64_t rows, int64_t columns, bool transposed) {
    if (transposed) std::swap(rows, columns);
    return heads_layout(padding, heads_inside, type, heads, rows, columns);
  };
  const auto scores = [&](DataType type, bool transposed) {
    HeadsLayout layout = stored(type, p.heads_q, p.seq_q, p.seq_k, transposed);
    for (int64_t* stride : {&layout.ld, &layout.head_stride, &layout.batch_stride}) {
      if (dice.one_in(4)) *stride = 0;
    }
    return layout;
  };
  AttentionSetup setup{
      .layout = AttentionLayout{stored(p.type, p.heads_q, p.seq_q, p.dim_qk, p.trans_q),
                                stored(p.key_type(), p.heads_kv, p.dim_qk, p.seq_k, p.trans_k),
                                stored(p.value_type(), p.heads_kv, p.seq_k, p.dim_v, p.trans_v),
                                stored(p.out_type, p.heads_q, p.seq_q, p.dim_v, p.trans_out),
                                scores(p.out_type, false), scores(p.out_type, p.trans_bias)},
      .input_scales = !dice.one_in(4),
      .masking_bias = (p.with_bias || p.with_mask) && dice.one_in(3),
      .seed = seed};
  if (p.shared_kv) setup.layout->v = setup.layout->k;
  if (p.with_mask) setup.layout->mask = scores(i8, false);
  if (!dice.one_in(3)) return setup;
  for (int64_t batch = 0; batch < p.g; ++batch) {
    const int64_t length =
        dice.one_in(4) ? dice.among<int64_t>({-1, 0, p.seq_k + 5}) : dice.between(1, p.seq_k);
    setup.key_lengths.push_back(static_cast<int32_t>(length));
  }
  return setup;
}

AttentionSetup random_setup(const AttentionProblem& p, std::span<const SequenceLength> lengths,
                            Padding padding, uint64_t seed) {
  Dice dice(seed);
  AttentionSetup setup = packed_setup(p, lengths, seed);
  setup.input_scales = !dice.one_in(4);
  if (padding == Padding::none) return setup;
  AttentionLayout& layout = *setup.layout;
  SequenceBounds& bounds = layout.sequences;
  for (int64_t* bound : {&bounds.query_tokens, &bounds.key_tokens}) *bound += dice.between(0, 3);
  if (p.is_paged()) bounds.table_stride += dice.between(0, 3);
  setup.batch = pack_batch(p, lengths, bounds, seed);
  const auto tokens = [&](DataType type, int64_t heads, int64_t rows, int64_t columns, bool heads_inside) {
    HeadsLayout result = heads_layout(padding, heads_inside, type, heads, rows, columns);
    result.batch_stride = 0;
    return result;
  };
  const bool heads_inside = dice.one_in(2);
  const auto cache = [&](DataType type, int64_t columns) {
    return p.is_paged() ? heads_layout(padding, heads_inside, type, p.heads_kv, p.page_size, columns)
                        : tokens(type, p.heads_kv, bounds.key_tokens, columns, heads_inside);
  };
  layout.q = tokens(p.type, p.heads_q, bounds.query_tokens, p.dim_qk, !dice.one_in(4));
  layout.k = cache(p.key_type(), p.dim_qk);
  layout.v = p.shared_kv ? layout.k : cache(p.value_type(), p.dim_v);
  layout.out = tokens(p.out_type, p.heads_q, bounds.query_tokens, p.dim_v, !dice.one_in(4));
  return setup;
}

Case attention_case(const Target& target, const AttentionProblem& problem, const std::string& config,
                    const AttentionSetup& setup, int launches) {
  return {
      fmt::format("{} | {} | {}", config, to_string(Problem(problem)), setup_text(problem, setup)),
      [=] { return kernel_sources(target, problem, config, setup.layout.value_or(dense_layout(problem))); },
      [=](Workspace& workspace) {
        AttentionVerifier verifier(workspace, problem, setup);
        return verifier.check(verifier.bind(config), launches);
      }};
}

std::vector<Case> attention_spread(const Target& target, const Spread& spread) {
  constexpr int kMostTries = 8;
  Dice dice(spread.seed);
  std::vector<Case> cases;
  for (const AttentionProblem& kind : attention_kinds()) {
    const bool common = size_of(kind.type) == 2 || kind.type == on_arch(fp8, target.arch);
    for (int round = 0; round < (common ? 10 : 4); ++round) {
      for (int tries = 0; tries < kMostTries; ++tries) {
        if (add_variations(target, spread, kind, round % 2 == 0 || tries > 0, dice, cases)) break;
      }
    }
  }
  return cases;
}

std::vector<Case> attention_pitfalls(const Target& target, const Spread& spread) {
  std::vector<Case> cases;
  // The family's default, and the first that splits the keys.
  const auto add = [&](const AttentionProblem& problem, const AttentionSetup& setup = {}, int launches = 1) {
    std::array<bool, 2> added{};
    for (const std::string& config : family_configs(spread.family, target, problem)) {
      bool& done = added.at(field_of(attention_op(), config, "split_kv") > 1 ? 1 : 0);
      if (done) continue;
      cases.push_back(attention_case(target, problem, config, setup, launches));
      done = true;
    }
  };
  AttentionProblem problem{.causal = true,
                           .causal_align = CausalAlign::bottom,
                           .return_lse = true,
                           .g = 2,
                           .heads_q = 4,
                           .heads_kv = 2,
                           .dim_qk = 64,
                           .dim_v = 64};
  add(sized(problem, 130, 2));
  add(sized(problem, 1, 8 * spread.longest), {.key_lengths = {3, 0}}, 10);
  // Several tiles for each block of a persistent kernel.
  problem.g = spread.longest >= 512 ? 40 : 1;
  add(sized(problem, 2 * spread.longest, 2 * spread.longest));
  return cases;
}

}  // namespace tiletune::testing
