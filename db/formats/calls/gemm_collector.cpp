#include "db/formats/calls/gemm_collector.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "base/error.hpp"

namespace tiletune {
namespace {

constexpr size_t kMostCauses = 20;

void check_is_a_problem(const GemmProblem& gemm) {
  if (!is_input_type(gemm.a_type) ||
      (gemm.a_type != gemm.b_type && !(is_fp8(gemm.a_type) && is_fp8(gemm.b_type))))
    throw NotTaken(fmt::format("inputs of {} and {}", to_string(gemm.a_type), to_string(gemm.b_type)));
  if (std::min({gemm.g, gemm.m, gemm.n, gemm.k}) == 0) throw NotTaken("a size of 0");
  if (std::max({gemm.g, gemm.m, gemm.n, gemm.k}) > kLargestSize)
    throw NotTaken(fmt::format("a size above {}", kLargestSize));
  if (const auto reason = why_senseless(gemm)) throw NotTaken(fmt::format("a form we lack ({})", *reason));
}

}  // namespace

GemmProblem from_column_major(GemmProblem blas) {
  std::swap(blas.m, blas.n);
  std::swap(blas.trans_a, blas.trans_b);
  std::swap(blas.a_type, blas.b_type);
  return blas;
}

void GemmCollector::add(int64_t line, int64_t calls, const std::function<std::vector<GemmProblem>()>& read) {
  calls_ += calls;
  try {
    const std::vector<GemmProblem> gemms = read();
    std::ranges::for_each(gemms, check_is_a_problem);
    for (const GemmProblem& gemm : gemms) workload_.add(gemm, static_cast<double>(calls));
  } catch (const NotTaken& cause) {
    leave_out(cause.what(), line, calls);
  } catch (const InputError& error) {
    throw InputError(fmt::format("{}:{}: {}", name_, line, error.what()));
  }
}

void GemmCollector::leave_out(std::string cause, int64_t line, int64_t calls) {
  const auto find = [&] { return std::ranges::find(left_out_, cause, &LeftOut::cause); };
  if (left_out_.size() >= kMostCauses && find() == left_out_.end()) cause = "other causes";
  if (find() == left_out_.end()) left_out_.push_back({cause, line});
  find()->calls += calls;
}

void GemmCollector::finish() const {
  if (!options_.warn) return;
  for (const auto& [cause, first_line, calls] : left_out_) {
    options_.warn(fmt::format("{}: left out {} of {} calls for {}; the first is on line {}", name_, calls,
                              calls_, cause, first_line));
  }
}

}  // namespace tiletune
