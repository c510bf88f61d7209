#include <fmt/format.h>

#include <algorithm>

#include "base/error.hpp"
#include "kernels/user/buffer.hpp"
#include "kernels/user/source_verifier.hpp"
#include "kernels/user/translation_unit.hpp"
#include "server/worker/kernel_set.hpp"

namespace tiletune {
namespace {

constexpr const char* kNeedsGpu = "--kernel needs a GPU";

class SourceKernelSet final : public KernelSet {
 public:
  SourceKernelSet(const Device& device, const std::vector<std::string>& files)
      : device_(device), descriptions_(user::read_descriptions(files)) {}

  std::string_view name() const override { return user::kSourceKernels; }

  std::vector<Operation> operations() const override {
    if (device_.info().target.vendor == Vendor::cpu) throw InputError(kNeedsGpu);
    user::require_device_library(device_.compiler());
    std::vector<Operation> all;
    for (const user::Description& description : descriptions_) {
      all.push_back({description.op, description.revision});
      for (const user::Choice& parameter : description.parameters)
        all.back().fields.push_back(parameter.name);
    }
    return all;
  }

  // A buffer that is updated in place could not be restored.
  bool can_sustain() const override {
    return std::ranges::none_of(descriptions_, [](const user::Description& description) {
      return std::ranges::any_of(description.arguments, &user::Argument::is_restored);
    });
  }

  Space space(const Problem& problem) const override {
    if (const auto reason = why_declined(problem)) return {.reason = *reason};
    const user::Instance instance = instance_of(problem);
    Space result{.perfconfigs = instance.space(), .flops = instance.flops(), .bytes = instance.bytes()};
    if (result.perfconfigs.empty()) result.reason = instance.why_no_config();
    return result;
  }

  std::optional<std::string> why_declined(const Problem& problem) const override {
    if (std::ranges::count(descriptions_, op_of(problem), &user::Description::op) > 0) return std::nullopt;
    return fmt::format("no --kernel describes {}", to_string(op_of(problem)));
  }

  std::optional<std::string> why_inapplicable(const Problem& problem,
                                              const std::string& perfconfig) const override {
    const user::Instance instance = instance_of(problem);
    return instance.why_inapplicable(instance.parse_config(perfconfig));
  }

  std::vector<KernelSource> sources(const Problem& problem, const std::string& perfconfig) const override {
    const user::Instance instance = instance_of(problem);
    return {translation_unit(instance, instance.description().tuned, instance.parse_config(perfconfig))};
  }

  // A user's kernel may well keep an array in scratch memory, so its time alone decides.
  std::optional<std::string> why_unfit(const CodeObject&) const override { return std::nullopt; }

  std::vector<KernelSource> tools() const override {
    std::vector<KernelSource> all = user::buffer_tool_sources();
    for (const char* entry : {"scan_memory", "hold_stream", "flush_caches"})
      all.push_back(tool_source(entry));
    return all;
  }

  double operand_bytes(const Problem& problem) const override {
    double bytes = 0;
    const user::Instance instance = instance_of(problem);
    for (const user::BufferPlan& buffer : instance.buffers()) {
      // The reference's results are kept too.
      bytes += static_cast<double>(buffer.bytes()) * (buffer.argument->is_compared() ? 2 : 1);
    }
    return bytes;
  }

  std::unique_ptr<Verifier> make_verifier(Workspace& workspace, const Compiler* compiler,
                                          const Problem& problem) const override {
    if (compiler == nullptr) throw InputError(kNeedsGpu);
    return user::make_source_verifier(workspace, *compiler, instance_of(problem));
  }

 private:
  user::Instance instance_of(const Problem& problem) const {
    if (const auto reason = why_declined(problem)) throw InputError(*reason);
    return {*std::ranges::find(descriptions_, op_of(problem), &user::Description::op), problem,
            device_.info().target};
  }

  const Device& device_;
  const std::vector<user::Description> descriptions_;
};

}  // namespace

std::unique_ptr<KernelSet> source_kernel_set(const Device& device,
                                             const std::vector<std::string>& description_files) {
  return std::make_unique<SourceKernelSet>(device, description_files);
}

}  // namespace tiletune
