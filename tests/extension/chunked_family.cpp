#include <algorithm>
#include <array>

#include "tests/extension/row_sum.hpp"

namespace tiletune::toy {
namespace {

using Config = ChunkedFamily::Config;

constexpr auto kFields = std::to_array<Field<Config>>({
    {&Config::block_rows, {"block_rows", "rows that are summed together", FieldRole::tile_rows, "block_m"}},
    {&Config::chunk, {"chunk", "columns in one step", FieldRole::tile_depth, "block_k"}},
#ifdef LATER_RELEASE
    {&Config::backwards, {.name = "backwards", .meaning = "1 starts at the last chunk", .if_absent = 0}},
#endif
});

std::vector<Config> candidates(const Target& /*target*/, const RowSumProblem& /*problem*/) {
  std::vector<Config> configs;
  for (const int block_rows : {4, 1}) {
    for (const int chunk : {64, 16}) {
      configs.push_back({block_rows, chunk});
#ifdef LATER_RELEASE
      configs.push_back({block_rows, chunk, 1});
#endif
    }
  }
  return configs;
}

class ChunkedSum final : public Launcher<RowSumOperands> {
 public:
  ChunkedSum(const RowSumProblem& problem, const Config& config) : problem_(problem), config_(config) {}

  size_t scratch_bytes() const override { return 0; }

  void launch(const RowSumOperands& operands, const Scratch& /*scratch*/, Stream /*stream*/) const override {
    std::fill_n(operands.sums, problem_.rows, 0.F);
    const int64_t chunks = ceil_div(problem_.width, config_.chunk);
    for (int64_t first = 0; first < problem_.rows; first += config_.block_rows) {
      for (int64_t step = 0; step < chunks; ++step) {
        int64_t chunk = step;
#ifdef LATER_RELEASE
        if (config_.backwards != 0) chunk = chunks - 1 - step;
#endif
        add_tile(operands, first, chunk * config_.chunk);
      }
    }
  }

 private:
  void add_tile(const RowSumOperands& operands, int64_t first_row, int64_t first_column) const {
    for (int64_t row = first_row; row < std::min(first_row + config_.block_rows, problem_.rows); ++row) {
      for (int64_t column = first_column; column < std::min(first_column + config_.chunk, problem_.width);
           ++column) {
        const float value = operands.matrix[row * problem_.width + column];
        operands.sums[row] += problem_.squares ? value * value : value;
      }
    }
  }

  RowSumProblem problem_;
  Config config_;
};

}  // namespace

const FamilySpace<RowSumProblem, Config> ChunkedFamily::space{
    .number = 0,
    .name = "chunked",
    .fields = kFields,
    .is_in_v1 = true,
    .runs_on = [](const Target& target) { return target.vendor == Vendor::cpu; },
    .revision = [](const Target&) { return 1; },
    .why_not = [](const Target&, const RowSumProblem&, const Config& config) -> std::optional<std::string> {
      if (std::min(config.block_rows, config.chunk) < 1) return "block_rows and chunk must be positive";
      return std::nullopt;
    },
    .candidates = candidates,
    .universal = [](const Target&, DataType) { return Config{4, 64}; }};

const RowSumPlan<Config> ChunkedFamily::plan{
    .sources = [](const Target&, const RowSumProblem&, const Config&,
                  const RowSumLayout&) { return std::vector<KernelSource>(); },
    .prepare = [](Device&, const RowSumProblem& problem, const Config& config,
                  const RowSumLayout&) -> std::unique_ptr<Launcher<RowSumOperands>> {
      return std::make_unique<ChunkedSum>(problem, config);
    }};

}  // namespace tiletune::toy
