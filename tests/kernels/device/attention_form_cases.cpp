#include <fmt/format.h>

#include <limits>

#include "tests/kernels/device/cases.hpp"

namespace tiletune::testing {
namespace {

using Lengths = std::vector<SequenceLength>;

struct Scenario {
  std::string name;
  AttentionProblem problem;
  AttentionSetup setup;
};

// Makes one form's scenarios. All are aligned, so that they share their kernels.
class Scenarios {
 public:
  Scenarios(const AttentionProblem& form, int64_t longest, Dice& dice)
      : form_(form), longest_(static_cast<int32_t>(longest)), dice_(dice) {
    if (!form.packed) {
      add_dense();
      return;
    }
    add_samples();
    add_lengths();
    add_neighbours();
    add_out_of_range();
    add_grown();
  }

  const std::vector<Scenario>& all() const { return all_; }

 private:
  int32_t upto(int64_t most) { return static_cast<int32_t>(dice_.between(1, most)); }
  uint64_t seed() { return upto(1'000'000); }

  // Prefill, decoding and their mixtures.
  Lengths mixed() {
    const int32_t prompt = longest_ / 2 + upto(longest_ / 2);
    return {{0, upto(40)},  {prompt, prompt}, {1, upto(2 * longest_)},         {0, 0}, {upto(20), 0},
            {35, upto(30)}, {2, 256},         {upto(70), 70 + upto(longest_)}, {1, 1}, {0, 0}};
  }
  Lengths decoding(int64_t count, int64_t most_keys) {
    const int32_t queries = dice_.among({1, 1, 2, 4});
    Lengths lengths(count);
    for (SequenceLength& length : lengths) length = {queries, upto(most_keys)};
    return lengths;
  }
  Lengths mixed_or_decoding() { return dice_.one_in(2) ? mixed() : decoding(10, longest_); }

  Scenario& add(std::string name, const Lengths& lengths) {
    AttentionProblem problem = form_;
    problem.g = std::ssize(lengths);
    const SequenceBounds totals = bounds_for({}, lengths);
    problem =
        sized(problem, ceil_div(totals.query_tokens, problem.g), ceil_div(totals.key_tokens, problem.g));
    const Padding padding = dice_.among({Padding::none, Padding::aligned});
    return all_.emplace_back(std::move(name), problem, random_setup(problem, lengths, padding, seed()));
  }

  void add_samples() {
    AttentionProblem problem = form_;
    problem.g = 3;
    const int64_t mean = longest_ / 4 + upto(longest_ / 4);
    all_.push_back({"sampled prefill", sized(problem, mean, mean), {.seed = seed()}});
    for (const int64_t queries : {1, 2})
      all_.push_back(
          {"sampled decoding", sized(problem, queries, longest_ + upto(longest_)), {.seed = seed()}});
  }

  void add_lengths() {
    add("mixed", mixed());
    add("all empty", Lengths(3));
    add("one sequence", {{upto(longest_), longest_}});
    // Its mean lengths are those of a decoding step, so it meets the configs for those.
    Lengths step = decoding(32 + upto(8), longest_ / 2);
    step.at(upto(31)) = {67, 70};
    add("over 32 sequences", step);
    Lengths many(128 + upto(8));
    for (SequenceLength& length : many) length = {upto(longest_ / 16 + 2) - 1, upto(longest_ / 8)};
    add("over 100 sequences", many);
    Lengths uneven(9);
    for (SequenceLength& length : uneven) length = {upto(9), 8 + upto(20)};
    uneven.at(upto(8)) = {2 * longest_ + 3, 2 * longest_ + 3};
    add("one long prompt", uneven);
    uneven = decoding(9, 40);
    uneven.at(upto(8)).keys = 12 * longest_ + 5;
    add("one long context", uneven);
  }

  void add_neighbours() {
    add("NaN neighbour", mixed()).setup.nan_sequence = dice_.among({1, 2, 7});
    add("NaN neighbour", decoding(3, longest_)).setup.nan_sequence = 1;
    if (!form_.is_paged()) return;
    // The second has the first's prefix, and the third reads all of its pages, but not to their end.
    const auto page = static_cast<int32_t>(form_.page_size);
    AttentionSetup& setup = add("shared pages", {{1, 3 * page}, {2, 2 * page + 5}, {1, 3 * page - 7}}).setup;
    const auto row = [&](int index) {
      return setup.batch->block_table.begin() + index * setup.layout->sequences.table_stride;
    };
    std::copy_n(row(0), 2, row(1));
    std::copy_n(row(0), 3, row(2));
  }

  void add_out_of_range() {
    constexpr int32_t kHuge = std::numeric_limits<int32_t>::max();
    const auto spoil = [this](std::vector<int32_t>& numbers, int64_t limit) {
      for (int32_t& number : numbers) {
        if (dice_.one_in(3))
          number = dice_.among({-1, -kHuge - 1, kHuge, upto(limit), upto(limit) + upto(limit)});
      }
    };
    const auto spoil_keys = [&](AttentionSetup& setup) {
      spoil(setup.batch->key_starts, setup.layout->sequences.key_tokens);
      spoil(setup.batch->key_lengths, setup.layout->sequences.most_keys);
      spoil(setup.batch->block_table, setup.layout->sequences.key_tokens);
    };
    AttentionSetup* setup = &add("keys out of range", mixed_or_decoding()).setup;
    setup->batch->query_starts.front() = -5;
    setup->batch->query_starts.back() = kHuge;
    spoil_keys(*setup);

    setup = &add("all out of range", mixed_or_decoding()).setup;
    spoil(setup->batch->query_starts, setup->layout->sequences.query_tokens);
    spoil_keys(*setup);

    // Servers pad a batch to the size of a captured graph.
    setup = &add("padded batch", mixed_or_decoding()).setup;
    std::fill(setup->batch->query_starts.end() - 3, setup->batch->query_starts.end(), dice_.among({0, -1}));

    SequenceBounds& bounds = add("longer than the bounds", mixed()).setup.layout->sequences;
    bounds.most_queries = ceil_div(bounds.most_queries, 3);
    bounds.most_keys = ceil_div(bounds.most_keys, 3);
  }

  // Fewer queries than the launcher was prepared for, and more keys.
  void add_grown() {
    Scenario& scenario = add("other extent", mixed_or_decoding());
    scenario.setup.extent = {.seq_k = scenario.problem.seq_k, .layout = *scenario.setup.layout};
    SequenceBounds bounds = scenario.setup.layout->sequences;
    bounds.most_queries += upto(bounds.most_queries);
    bounds.query_tokens += bounds.most_queries + upto(bounds.query_tokens);
    bounds.key_tokens = ceil_div(bounds.key_tokens, 2);
    bounds.most_keys = ceil_div(bounds.most_keys, 2);
    if (form_.is_paged()) bounds.table_stride = ceil_div(bounds.most_keys, form_.page_size);
    scenario.setup.layout = dense_layout(scenario.problem);
    scenario.setup.layout->sequences = bounds;
  }

  void add_dense() {
    const auto add_shape = [this](std::string name, int64_t queries, int64_t keys) -> Scenario& {
      AttentionProblem problem = sized(form_, queries, keys);
      problem.g = 3;
      return all_.emplace_back(std::move(name), problem, random_setup(problem, Padding::aligned, seed()));
    };
    add_shape("prefill", upto(longest_), upto(longest_));
    add_shape("decoding", upto(4), 3 * longest_ + upto(longest_));
    const int64_t round = round_up(longest_ / 2, 16);
    add_shape("contiguous", round, round).setup = {.seed = seed()};
    add_shape("key lengths", round + 1, longest_).setup.key_lengths = {upto(longest_), 0, longest_ + 1};
    add_shape("NaN neighbour", upto(longest_), round + 3).setup.nan_sequence = 1;

    for (const int64_t queries : {int64_t{1}, round - 3}) {
      Scenario& scenario = add_shape("other extent", queries, upto(2 * longest_));
      scenario.setup.extent = {.seq_k = scenario.problem.seq_k, .layout = *scenario.setup.layout};
      scenario.problem.seq_k += upto(4 * longest_);
      scenario.setup.layout = random_setup(scenario.problem, Padding::aligned, scenario.setup.seed).layout;
    }
    if (!form_.with_bias && !form_.with_mask) return;

    const auto add_strides = [&](std::string name, int64_t keys, auto... zeros) -> AttentionSetup& {
      Scenario& scenario = add_shape(std::move(name), round + 7, keys);
      scenario.setup = {.layout = dense_layout(scenario.problem), .seed = seed()};
      ((scenario.setup.layout->bias.*zeros = scenario.setup.layout->mask.*zeros = 0), ...);
      return scenario.setup;
    };
    add_strides("shared by the heads", round, &HeadsLayout::head_stride);
    add_strides("shared by the batch", round, &HeadsLayout::batch_stride).key_lengths = {upto(round), 1, 17};
    add_strides("one row for all", round, &HeadsLayout::head_stride, &HeadsLayout::ld).masking_bias = true;
    add_strides("odd rows", round + 1).masking_bias = true;
    AttentionSetup& lowest = add_strides("lowest finite bias", round, &HeadsLayout::head_stride);
    lowest.masking_bias = lowest.lowest_bias = true;
  }

  AttentionProblem form_;
  int32_t longest_;
  Dice& dice_;
  std::vector<Scenario> all_;
};

// One for prefill and one for decoding. Half of them split the keys, where the family can.
std::vector<std::string> draw_configs(const Target& target, Family family, AttentionProblem form,
                                      Dice& dice) {
  std::vector<std::string> drawn;
  form.g = 3;
  for (const AttentionProblem& donor : {sized(form, 1024, 1024), sized(form, 1, 8192)}) {
    std::vector<std::string> configs = family_configs(family, target, donor);
    const auto is_whole = [](const std::string& config) {
      return field_of(attention_op(), config, "split_kv") <= 1;
    };
    if (dice.one_in(2) && !std::ranges::all_of(configs, is_whole)) std::erase_if(configs, is_whole);
    if (!configs.empty()) drawn.push_back(configs.at(dice.between(0, std::ssize(configs) - 1)));
  }
  return drawn;
}

}  // namespace

AttentionProblem attention_from(std::string_view flags) {
  std::string line(flags);
  for (const auto& [flag, value] :
       {std::pair{"-t ", "bf16"}, {"-g ", "1"}, {"-seq_len_q ", "1"}, {"-seq_len_k ", "1"}}) {
    if (line.find(flag) == std::string::npos) line += fmt::format(" {}{}", flag, value);
  }
  return parse_problem(line).as<AttentionProblem>();
}

std::vector<AttentionProblem> attention_forms() {
  std::vector<AttentionProblem> forms;
  const auto add = [&](int heads_q, int heads_kv, int dim, std::string_view flags, int dim_v = 0) {
    forms.push_back(
        attention_from(fmt::format("{} -num_heads_q {} -num_heads_kv {} -head_dim_qk {} -head_dim_v {}",
                                   flags, heads_q, heads_kv, dim, dim_v == 0 ? dim : dim_v)));
  };
  add(8, 2, 128, "-packed true -causal true -return_lse true");
  add(2, 2, 64, "-packed true -t f16");
  add(3, 1, 256, "-packed true -causal true -softcap true");
  add(8, 1, 64, "-packed true -causal true -sliding_window_size 37 -sinks true -return_lse true");
  add(2, 1, 192, "-packed true -causal true", 128);
  add(2, 1, 128, "-packed true -causal true -t fp8");
  add(2, 1, 40, "-packed true -t f32 -softcap true -sinks true -sliding_window_size 50");

  add(8, 2, 128, "-page_size 16 -causal true");
  add(16, 1, 64, "-page_size 32 -causal true -t f16 -sinks true -return_lse true");
  add(2, 2, 256, "-page_size 64 -causal true -sliding_window_size 100 -softcap true");
  add(7, 1, 128, "-page_size 128 -return_lse true");
  add(4, 2, 64, "-page_size 256 -causal true -sliding_window_size 300");
  add(5, 1, 96, "-page_size 16 -causal true -sliding_window_size 21 -t f16");
  add(8, 2, 128, "-page_size 16 -causal true -kv_datatype fp8 -return_lse true");
  add(8, 1, 64, "-page_size 64 -causal true -kv_datatype e5m2 -t f16 -softcap true -sinks true");
  add(2, 1, 256, "-packed true -causal true -kv_datatype fp8");

  add(16, 1, 576, "-page_size 64 -causal true -shared_kv true -return_lse true", 512);
  add(128, 1, 576, "-page_size 64 -causal true -shared_kv true", 512);
  add(16, 1, 576, "-page_size 16 -causal true -shared_kv true -t f16", 512);
  add(12, 2, 320, "-packed true -causal true -shared_kv true -softcap true -sinks true -return_lse true",
      256);
  add(16, 1, 576, "-page_size 32 -shared_kv true -kv_datatype fp8", 512);
  add(16, 1, 576, "-shared_kv true -causal true -causal_align bottom", 512);

  add(4, 2, 128, "-causal true -causal_align bottom -return_lse true");
  add(4, 2, 64, "-causal true -causal_align bottom -softcap true -sinks true -return_lse true");
  add(4, 1, 128, "-kv_datatype fp8");
  add(2, 2, 64, "-with-attn-bias true");
  add(4, 2, 128, "-with-attn-bias true -t f16 -causal true -softcap true -return_lse true");
  add(2, 1, 256, "-with-attn-bias true");
  add(2, 2, 64, "-mask true -t f16 -return_lse true");
  add(4, 2, 128, "-mask true -causal true -causal_align bottom -sinks true");
  add(2, 1, 80, "-mask true -with-attn-bias true -with-attn-scale true -softcap true");
  return forms;
}

std::vector<Case> attention_form_cases(const Target& target, const Spread& spread,
                                       const AttentionProblem& form, std::vector<std::string> configs) {
  uint64_t seed = spread.seed;
  for (const char letter : to_string(Problem(form))) seed = seed * 31 + letter;
  Dice dice(seed);
  const auto resolved = on_arch(Problem(form), target.arch).as<AttentionProblem>();
  if (configs.empty()) configs = draw_configs(target, spread.family, resolved, dice);
  // Many wide heads get shorter sequences, for the same cost.
  constexpr int64_t kWidestAtFullLength = 4096;
  constexpr int64_t kShortest = 16;
  const double shrink = std::sqrt(std::min(1.0, double{kWidestAtFullLength} / (form.heads_q * form.dim_qk)));
  const Scenarios scenarios(resolved, std::max<int64_t>(kShortest, spread.longest * shrink), dice);
  std::vector<Case> cases;
  for (const std::string& config : configs) {
    for (const auto& [name, problem, setup] : scenarios.all()) {
      if (why_inapplicable(target, problem, config) ||
          why_layout_refused(problem, config, setup.layout.value_or(dense_layout(problem))))
        continue;
      // A second launch finds what the first left in the scratch memory.
      const int launches = name == "mixed" ? 2 : 1;
      cases.push_back(attention_case(target, problem, config, setup, launches));
      cases.back().label = name + " | " + cases.back().label;
    }
  }
  return cases;
}

}  // namespace tiletune::testing
