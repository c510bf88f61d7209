#include <fmt/format.h>

#include <algorithm>
#include <chrono>
#include <future>
#include <thread>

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
  SourceKernelSet(const Device& device, const std::vector<std::string>& files,
                  std::function<void(const std::string&)> give_up)
      : device_(device), descriptions_(user::read_descriptions(files)), give_up_(std::move(give_up)) {}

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

  void set_reference_timeout(double seconds) override { reference_timeout_ = seconds; }

  std::unique_ptr<Verifier> make_verifier(Workspace& workspace, const Compiler* compiler,
                                          const Problem& problem) const override {
    if (compiler == nullptr) throw InputError(kNeedsGpu);
    const user::Instance instance = instance_of(problem);
    user::load_reference(workspace.device(), *compiler, instance);
    const std::jthread watchdog = watch_reference(instance.description().file);
    return user::make_source_verifier(workspace, instance);
  }

 private:
  // Gives up after the timeout, unless the thread is destroyed before.
  std::jthread watch_reference(const std::string& file) const {
    if (!reference_timeout_) return {};
    return std::jthread([this, file, seconds = *reference_timeout_](const std::stop_token& stop) {
      std::promise<void> stopped;
      const std::future<void> end = stopped.get_future();
      const std::stop_callback on_stop(stop, [&] { stopped.set_value(); });
      if (end.wait_for(std::chrono::duration<double>(seconds)) == std::future_status::ready) return;
      give_up_(fmt::format("{}: reference: it did not end in {:g} s; if it is only slow, raise --timeout",
                           file, seconds));
    });
  }

  user::Instance instance_of(const Problem& problem) const {
    if (const auto reason = why_declined(problem)) throw InputError(*reason);
    return {*std::ranges::find(descriptions_, op_of(problem), &user::Description::op), problem,
            device_.info().target};
  }

  const Device& device_;
  const std::vector<user::Description> descriptions_;
  std::function<void(const std::string&)> give_up_;
  std::optional<double> reference_timeout_;
};

}  // namespace

std::unique_ptr<KernelSet> source_kernel_set(const Device& device,
                                             const std::vector<std::string>& description_files,
                                             std::function<void(const std::string& reason)> give_up) {
  return std::make_unique<SourceKernelSet>(device, description_files, std::move(give_up));
}

}  // namespace tiletune
