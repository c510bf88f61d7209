#include "schemas/ops/gemm_gemm.hpp"

#include <fmt/format.h>

#include <array>

#include "schemas/operation.hpp"
#include "schemas/ops/carried.hpp"
#include "schemas/ops/fusion.hpp"
#include "schemas/ops/problem_line.hpp"

namespace tiletune {
namespace {

template <class Value>
using PairFlag = std::pair<std::string_view, Value GemmGemmProblem::*>;

// In the order of the canonical text.
constexpr auto kPairTransposes = std::to_array<PairFlag<bool>>({{"-transA", &GemmGemmProblem::trans_a},
                                                                {"-transB", &GemmGemmProblem::trans_b},
                                                                {"-transC", &GemmGemmProblem::trans_c},
                                                                {"-transO", &GemmGemmProblem::trans_out}});
constexpr auto kPairSizes = std::to_array<PairFlag<int64_t>>({{"-g", &GemmGemmProblem::g},
                                                              {"-m", &GemmGemmProblem::m},
                                                              {"-k", &GemmGemmProblem::k},
                                                              {"-n", &GemmGemmProblem::n},
                                                              {"-gemmO", &GemmGemmProblem::o}});

WrittenFlags written_flags(const GemmGemmProblem& pair) {
  WrittenFlags flags;
  for (const auto& [flag, member] : kPairTransposes) flags.emplace_back(flag, fmt::to_string(pair.*member));
  for (const auto& [flag, member] : kPairSizes) flags.emplace_back(flag, fmt::to_string(pair.*member));
  return flags;
}

class GemmGemmOperation final : public OperationOf<GemmGemmProblem> {
 public:
  GemmGemmOperation()
      : OperationOf({.name = "gemm_gemm",
                     .typical_sizes = {"-g 1 -m 2048 -k 1024 -n 4096 -gemmO 1024",
                                       "-g 32 -m 1024 -k 64 -n 1024 -gemmO 64",
                                       "-g 1 -m 256 -k 1024 -n 4096 -gemmO 1024",
                                       "-g 1 -m 16 -k 1024 -n 4096 -gemmO 1024"},
                     .extreme_sizes = {"-g 1 -m 1 -k 1 -n 1 -gemmO 1",
                                       "-g 3 -m 70001 -k 70001 -n 70001 -gemmO 70001"},
                     .rocmlir = RocmlirKernel{"gemmelementwisegemm", true}}) {}

 private:
  bool recognizes(const FlagLine& line) const override { return line.has("-gemmO"); }

  std::vector<Problem> parse(ProblemLine& line) const override {
    std::vector<GemmGemmProblem> problems(1);
    vary(problems, fused_pair_types(line, gemm_gemm_op()),
         [](GemmGemmProblem& each, TypePair types) { each.type = types.first; });
    for (const auto& [flag, member] : kPairTransposes) line.vary_transpose(problems, flag, member);
    for (const auto& [flag, member] : kPairSizes) {
      const int64_t size = line.size(flag, flag == "-g" ? std::optional<int64_t>(1) : std::nullopt);
      for (GemmGemmProblem& each : problems) each.*member = size;
    }
    return with_fusion(std::move(problems), read_fusion(line));
  }

  std::string text_of(const GemmGemmProblem& pair) const override {
    return fmt::format("-t {}{}{}", to_string(pair.type), flags_text(written_flags(pair)),
                       fusion_text(pair.fusion));
  }

  DataType input_type_of(const GemmGemmProblem& pair) const override { return pair.type; }
  Fusion fusion_of(const GemmGemmProblem& pair) const override { return pair.fusion; }

  void replace_types(GemmGemmProblem& pair, const TypeMap& replace) const override {
    pair.type = replace(pair.type);
  }

  // Stored rankers know a pair by the sizes of its first product.
  Work work_of(const GemmGemmProblem& pair) const override {
    Work work = tiletune::work_of(pair.first());
    const auto o = static_cast<double>(pair.o);
    const double inputs = work.rows * work.depth + work.columns * (work.depth + o);
    work.flops = 2 * work.batches * work.rows * work.columns * (work.depth + o);
    work.bytes = work.batches * (inputs * size_of(pair.type) + work.rows * o * size_of(pair.out_type()));
    return work;
  }

  Attributes attributes_of(const GemmGemmProblem& pair) const override {
    // The transposes count among the flags, and not again in the gemm.
    GemmProblem gemm = pair.first();
    gemm.trans_a = gemm.trans_b = false;
    return flag_attributes(written_flags(pair), gemm, pair.n, pair.fusion);
  }
};

}  // namespace

Op gemm_gemm_op() {
  static const GemmGemmOperation operation;
  return Op(operation);
}

GemmProblem GemmGemmProblem::first() const {
  return {type, type, out_type(), trans_a, trans_b, false, g, m, n, k};
}

GemmProblem GemmGemmProblem::second() const {
  return {type, type, out_type(), false, trans_c, trans_out, g, m, o, n};
}

// Sizes compare as text, so 10 comes before 9. Exports and the IDs of imports have this order.
std::strong_ordering GemmGemmProblem::operator<=>(const GemmGemmProblem& other) const {
  if (type != other.type) return type <=> other.type;
  for (const auto& [flag, member] : kPairTransposes) {
    if (this->*member != other.*member) return this->*member <=> other.*member;
  }
  for (const auto& [flag, member] : kPairSizes) {
    if (this->*member != other.*member)
      return std::to_string(this->*member) <=> std::to_string(other.*member);
  }
  return fusion <=> other.fusion;
}

}  // namespace tiletune
