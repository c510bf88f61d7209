#include <fmt/format.h>

#include "kernels/space/operation_space.hpp"
#include "kernels/space/space.hpp"
#include "kernels/timing/timer.hpp"
#include "kernels/verify/harness.hpp"
#include "schemas/measurement.hpp"
#include "server/worker/kernel_set.hpp"

namespace tiletune {
namespace {

class BuiltinKernelSet final : public KernelSet {
 public:
  explicit BuiltinKernelSet(const Target& target) : target_(target) {}

  std::string_view name() const override { return kBuiltinKernels; }

  // Reports perfconfig v1's field names, which all families share. `explain` gives a family's own.
  std::vector<Operation> operations() const override {
    std::vector<Operation> all;
    for (const OperationSpace* space : operation_spaces()) {
      std::vector<std::string> fields{"family"};
      fields.insert(fields.end(), space->v1_fields.begin(), space->v1_fields.end());
      all.push_back({space->op, kernel_revision(target_, space->op), std::move(fields)});
    }
    return all;
  }

  bool can_sustain() const override { return target_.vendor != Vendor::cpu; }

  Space space(const Problem& problem) const override {
    Space result{config_space(target_, problem)};
    if (result.perfconfigs.empty())
      result.reason =
          why_declined(problem).value_or("no built-in kernel runs this problem on " + target_.arch);
    return result;
  }

  std::optional<std::string> why_declined(const Problem& problem) const override {
    return tiletune::why_declined(problem);
  }

  std::optional<std::string> why_inapplicable(const Problem& problem,
                                              const std::string& perfconfig) const override {
    return tiletune::why_inapplicable(target_, problem, perfconfig);
  }

  std::vector<KernelSource> sources(const Problem& problem, const std::string& perfconfig) const override {
    return dense_kernels(target_, problem, perfconfig).sources;
  }

  std::optional<std::string> why_unfit(const CodeObject& code) const override {
    if (code.spilled_bytes > 0) {
      return fmt::format("the kernel spills {} bytes at {} registers", code.spilled_bytes, code.registers);
    }
    if (code.serialized) {
      return fmt::format("the compiler serialized the kernel's matrix instructions, at {} registers",
                         code.registers);
    }
    return std::nullopt;
  }

  std::vector<KernelSource> tools() const override { return tool_sources(); }

  double operand_bytes(const Problem& problem) const override { return tiletune::operand_bytes(problem); }

  std::unique_ptr<Verifier> make_verifier(Workspace& workspace, const Compiler*,
                                          const Problem& problem) const override {
    return tiletune::make_verifier(workspace, problem, launches_per_sample(target_, problem));
  }

 private:
  const Target& target_;
};

}  // namespace

std::unique_ptr<KernelSet> builtin_kernel_set(const Device& device) {
  return std::make_unique<BuiltinKernelSet>(device.info().target);
}

}  // namespace tiletune
