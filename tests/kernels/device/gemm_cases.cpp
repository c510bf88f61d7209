#include <fmt/format.h>
#include <fmt/ranges.h>

#include <array>
#include <limits>

#include "schemas/ops/gemm.hpp"
#include "tests/kernels/device/cases.hpp"

namespace tiletune::testing {
namespace {

using enum DataType;

std::string layout_text(const char* name, const MatrixLayout& layout) {
  return fmt::format(" {}(ld {}, batch {}, align {})", name, layout.ld, layout.batch_stride,
                     layout.alignment);
}

std::string setup_text(const GemmSetup& setup) {
  std::string text =
      fmt::format("alpha {} beta {}{}", setup.alpha, setup.beta, setup.c_is_d ? " in place" : "");
  text += fmt::format(" seed {}", setup.seed);
  if (!setup.group_ends.empty()) text += fmt::format(" ends {}", fmt::join(setup.group_ends, ","));
  if (!setup.layout) return text + " dense";
  text += layout_text("A", setup.layout->a) + layout_text("B", setup.layout->b) +
          layout_text("D", setup.layout->d);
  return setup.layout->c ? text + layout_text("C", *setup.layout->c) : text;
}

// Padded, and with either dimension contiguous.
ScaleLayout random_scale_layout(int64_t lines, int64_t depth, Dice& dice) {
  const int64_t batch_stride = dice.one_in(5) ? 0 : (lines + 1) * (depth + 1);
  return dice.one_in(2) ? ScaleLayout{batch_stride, depth + 1, 1} : ScaleLayout{batch_stride, 1, lines + 1};
}

void vary_form_layout(const GemmProblem& p, GemmLayout& layout, Dice& dice) {
  layout.bias_stride = dice.one_in(3) ? 0 : p.n;
  if (p.scales == Scales::tensor && p.is_grouped()) layout.scale_b = ScaleLayout{dice.between(0, 1)};
  if (p.scales == Scales::tensor || dice.one_in(2)) return;
  const int64_t block = p.scales == Scales::block ? kScaleBlock : 1;
  const int64_t depth = p.scales == Scales::block ? ceil_div(p.k, block) : 1;
  layout.scale_a = random_scale_layout(p.m, depth, dice);
  layout.scale_b = random_scale_layout(ceil_div(p.n, block), depth, dice);
}

// The space of a small problem leaves out the large tiles, so other shapes lend theirs.
GemmProblem donor_for(const GemmProblem& problem, Dice& dice) {
  return dice.among({problem, sized(problem, 1, 4096, 4096, 4096), sized(problem, 1, 512, 1024, 4096),
                     sized(problem, 1, 16, 4096, 8192)});
}

void add_variations(const Target& target, const Spread& spread, const GemmProblem& kind, Dice& dice,
                    std::vector<Case>& cases) {
  const int64_t g = dice.among({1, 1, 2, 3});
  const int64_t m = dice.length(spread.longest);
  const int64_t n = dice.length(spread.longest);
  const int64_t k = dice.length(spread.longest);
  const int64_t far = round_up(3 * spread.longest, 16);
  // Many tiles for each block of a persistent kernel, and enough K to split.
  const std::array shapes{sized(kind, g, m, n, k), sized(kind, g, m + far, n + far, k % 64 + 64),
                          sized(kind, g, m % 128 + 16, n, k + 2 * far)};
  const GemmProblem& fitted = shapes.at(dice.between(0, 2));
  auto config = draw_config(spread.family, target, fitted, donor_for(fitted, dice), dice);
  if (!config) config = draw_config(spread.family, target, fitted, fitted, dice);
  if (!config) return;
  const Padding padding = dice.among({Padding::none, Padding::aligned, Padding::aligned, Padding::odd});
  const auto seed = static_cast<uint64_t>(dice.between(1, 1'000'000));
  for (const GemmProblem& problem : shapes) {
    if (why_inapplicable(target, problem, *config)) continue;
    cases.push_back(gemm_case(target, problem, *config, random_setup(problem, padding, seed)));
  }
}

// The family's default, and the first that splits K in each way.
std::vector<std::string> telling_configs(const Target& target, Family family, const GemmProblem& problem) {
  constexpr int kClusterSplit = 3;
  const auto manner = [](const std::string& config) {
    return field_of(gemm_op(), config, "schedule") == kClusterSplit
               ? 2
               : (field_of(gemm_op(), config, "split_k") > 1 ? 1 : 0);
  };
  std::vector<std::string> configs;
  for (const std::string& config : family_configs(family, target, problem)) {
    if (std::ranges::count(configs, manner(config), manner) == 0) {
      configs.push_back(config);
    }
  }
  return configs;
}

}  // namespace

std::vector<GemmProblem> gemm_kinds() {
  return {{f16, f16, f16},
          {f16, f16, f32},
          {bf16, bf16, bf16},
          {bf16, bf16, f32},
          {f32, f32, f32},
          {i8, i8, i32},
          {i8, i8, i8},
          {e4m3, e4m3, bf16},
          {.a_type = e4m3, .b_type = e4m3, .out_type = f16, .fast_accum = true, .scales = Scales::row},
          {.a_type = e4m3, .b_type = e5m2, .out_type = f32, .scales = Scales::row},
          {.a_type = e5m2, .b_type = e4m3, .out_type = bf16, .fast_accum = true},
          {e5m2, e5m2, f16},
          {.a_type = e4m3fnuz, .b_type = e4m3fnuz, .out_type = bf16, .scales = Scales::row},
          {e5m2fnuz, e4m3fnuz, f32},
          {e4m3, e5m2fnuz, f16}};
}

GemmProblem random_gemm_kind(DataType type, int transposes, Dice& dice) {
  GemmProblem kind{type, type, dice.among({type, f32}), (transposes & 2) != 0, (transposes & 1) != 0};
  if (type == i8) kind.out_type = dice.among({i32, i8});
  if (!is_fp8(type)) return kind;
  const auto sibling =
      static_cast<DataType>(static_cast<int>(type) + (type == e4m3 || type == e4m3fnuz ? 1 : -1));
  if (kind.trans_a) kind.a_type = sibling;
  if (kind.trans_b) kind.b_type = sibling;
  kind.out_type = dice.among({f32, f16, bf16});
  kind.scales = dice.among({Scales::tensor, Scales::row});
  kind.fast_accum = dice.one_in(2);
  return kind;
}

GemmProblem sized(GemmProblem kind, int64_t g, int64_t m, int64_t n, int64_t k) {
  kind.g = kind.is_grouped() ? 1 : g;
  kind.m = m;
  kind.n = kind.epilogue.gated ? round_up(n, 2) : n;
  kind.k = k;
  return kind;
}

GemmSetup random_setup(const GemmProblem& p, Padding padding, uint64_t seed) {
  Dice dice(seed);
  const auto stored = [&](DataType type, int64_t rows, int64_t columns, bool transposed) {
    // Kernels choose a route for each matrix, so odd ones come among aligned ones.
    const Padding own = padding == Padding::odd && dice.one_in(3) ? Padding::aligned : padding;
    return padded_layout(own, type, transposed ? columns : rows, transposed ? rows : columns);
  };
  GemmLayout layout{.a = stored(p.a_type, p.m, p.k, p.trans_a),
                    .b = stored(p.b_type, p.k, p.n, p.trans_b),
                    .d = stored(p.out_type, p.m, p.out_columns(), false)};
  if (dice.one_in(6)) (dice.one_in(2) ? layout.a : layout.b).batch_stride = 0;
  GemmSetup setup{.seed = seed};
  const bool whole = p.out_type == i32;
  if (dice.one_in(2)) setup.alpha = whole ? dice.among({-3.0F, 100'001.0F}) : -1.3F;
  if (dice.one_in(3) || p.epilogue.residual) {
    setup.beta = whole ? 2.0F : 0.5F;
    setup.c_is_d = dice.one_in(2);
    layout.c = setup.c_is_d ? layout.d : stored(p.out_type, p.m, p.out_columns() + 16, false);
    if (!setup.c_is_d && Dice(seed + 1).one_in(3)) layout.c->ld = 0;
  }
  if (dice.one_in(5)) setup.scale_a = 0;
  if (dice.one_in(5)) setup.scale_b = 0;
  vary_form_layout(p, layout, dice);
  setup.layout = layout;
  return setup;
}

Case gemm_case(const Target& target, const GemmProblem& problem, const std::string& config,
               const GemmSetup& setup, int launches) {
  return {
      fmt::format("{} | {} | {}", config, to_string(Problem(problem)), setup_text(setup)),
      [=] { return kernel_sources(target, problem, config, setup.layout.value_or(dense_layout(problem))); },
      [=](Workspace& workspace) {
        GemmVerifier verifier(workspace, problem, setup);
        return verifier.check(verifier.bind(config), launches);
      }};
}

std::vector<Case> gemm_spread(const Target& target, const Spread& spread) {
  Dice dice(spread.seed);
  std::vector<Case> cases;
  for (GemmProblem kind : gemm_kinds()) {
    for (const int transposes : {1, 0, 2, 3}) {
      kind.trans_a = (transposes & 2) != 0;
      kind.trans_b = (transposes & 1) != 0;
      add_variations(target, spread, kind, dice, cases);
    }
  }
  return cases;
}

std::vector<GemmProblem> gemm_forms() {
  using enum Activation;
  const auto form = [](DataType type, DataType out, Scales scales, Epilogue epilogue, int64_t groups = 0) {
    return GemmProblem{.a_type = type,
                       .b_type = type,
                       .out_type = out,
                       .trans_b = true,
                       .scales = scales,
                       .epilogue = epilogue,
                       .groups = groups};
  };
  return {
      form(bf16, bf16, Scales::tensor, {.bias = true, .activation = gelu_tanh}),
      form(f16, f16, Scales::tensor, {.bias = true, .residual = true}),
      form(f16, f32, Scales::tensor, {.activation = gelu, .residual = true}),
      form(f32, f32, Scales::tensor, {.bias = true, .activation = gelu_tanh, .gated = true}),
      form(bf16, bf16, Scales::tensor, {.activation = silu, .gated = true}),
      form(f16, f16, Scales::tensor, {.bias = true, .activation = gelu, .gated = true, .residual = true}),
      form(i8, f16, Scales::row, {}),
      form(i8, bf16, Scales::row, {.bias = true, .activation = relu, .gated = true}),
      form(e4m3, bf16, Scales::row, {.bias = true, .activation = silu}),
      form(e4m3, bf16, Scales::block, {}),
      form(e4m3fnuz, f32, Scales::block, {.bias = true, .residual = true}),
      form(e4m3, f32, Scales::block, {.bias = true, .activation = silu, .gated = true}),
      form(bf16, bf16, Scales::tensor, {}, 5),
      form(f16, f16, Scales::tensor, {.bias = true, .activation = silu, .gated = true, .residual = true}, 3),
      form(e4m3, f16, Scales::tensor, {.bias = true}, 70),
      form(e4m3, bf16, Scales::block, {}, 4),
      form(e4m3fnuz, bf16, Scales::block, {.activation = silu, .gated = true}, 3)};
}

std::vector<Case> gemm_form_spread(const Target& target, const Spread& spread) {
  Dice dice(spread.seed);
  std::vector<Case> cases;
  for (GemmProblem kind : gemm_forms()) {
    add_variations(target, spread, kind, dice, cases);
    kind.trans_a = !kind.is_grouped() && dice.one_in(2);
    kind.trans_b = dice.one_in(2);
    add_variations(target, spread, kind, dice, cases);
  }
  return cases;
}

std::vector<Case> gemm_group_edges(const Target& target, const Spread& spread) {
  constexpr int32_t kMost = std::numeric_limits<int32_t>::max();
  const std::vector<std::vector<int32_t>> all_ends{
      {0, 0, 300, 300},    {300, 300, 300, 300}, {1, 1, 130, 131},          {0, 0, 0, 0},
      {64, 128, 256, 300}, {200, 17, -5, 290},   {-kMost - 1, 40, kMost, 7}};
  Dice dice(spread.seed);
  std::vector<Case> cases;
  for (GemmProblem kind : gemm_forms()) {
    if (!kind.is_grouped() || kind.epilogue != Epilogue{}) continue;
    kind.groups = 4;
    const GemmProblem problem = sized(kind, 1, 300, 136, 256);
    for (const GemmProblem& donor : {problem, sized(kind, 1, 4096, 4096, 4096)}) {
      const auto config = draw_config(spread.family, target, problem, donor, dice);
      if (!config) continue;
      for (const auto& ends : all_ends)
        cases.push_back(gemm_case(target, problem, *config, {.group_ends = ends}));
    }
  }
  return cases;
}

std::vector<Case> gemm_pitfalls(const Target& target, const Spread& spread) {
  std::vector<Case> cases;
  const auto add = [&](const GemmProblem& problem, const GemmSetup& setup = {}, int launches = 1) {
    for (const std::string& config : telling_configs(target, spread.family, problem)) {
      cases.push_back(gemm_case(target, problem, config, setup, launches));
    }
  };
  const GemmProblem half{.trans_b = true};
  for (const int64_t k : {384, 1, 255, 257}) add(sized(half, 1, 64, 256, k));

  const GemmProblem tiles = sized(half, 1, 256, 512, 128);
  GemmLayout with_c = dense_layout(tiles);
  with_c.c = with_c.d;
  add(tiles, {.layout = with_c, .alpha = 2, .beta = 0.5F});

  add(sized(half, 1, 64, 64, 32768));
  add(sized(half, 1, 16, 16, 1024), {.all_ones = true}, 100);
  add(sized({bf16, bf16, bf16, false, true}, 1, 64, spread.longest >= 512 ? 4096 : 64, 14336));
  add(sized({i8, i8, i32, false, true}, 1, 33, 40, 8192));
  for (const bool fast : {false, true}) {
    const GemmProblem quarter{
        .a_type = e4m3, .b_type = e4m3, .out_type = f32, .trans_b = true, .fast_accum = fast};
    add(sized(quarter, 1, 64, 128, 4096), {.scale_a = 1e-12F, .scale_b = 1e12F});
  }
  return cases;
}

}  // namespace tiletune::testing
