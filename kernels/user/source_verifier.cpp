#include "kernels/user/source_verifier.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <bit>

#include "kernels/timing/timer.hpp"
#include "kernels/user/buffer.hpp"
#include "kernels/user/translation_unit.hpp"

namespace tiletune::user {
namespace {

int copies_for(const Target& target, const Instance& instance) {
  const Work work{.flops = instance.flops().value_or(0), .bytes = instance.buffer_bytes()};
  return launches_per_sample(
      target, instance.type() != nullptr ? parse_data_type(instance.type()->name) : DataType::f32, work);
}

class SourceVerifier final : public Verifier {
 public:
  SourceVerifier(Workspace& workspace, const Instance& instance)
      : Verifier(workspace, copies_for(workspace.device().info().target, instance)), instance_(instance) {
    buffers_.reserve(instance_.buffers().size());
    for (const BufferPlan& plan : instance_.buffers()) buffers_.emplace_back(workspace, plan, copies());
    reference_ = candidate(instance_.reference_entry(), instance_.reference_config());
    make_inputs_and_reference();
  }

  Candidate bind(std::string_view perfconfig) const override {
    return candidate(instance_.description().tuned, instance_.parse_config(perfconfig));
  }

 private:
  [[noreturn]] void refuse(std::string_view why) const {
    throw std::runtime_error(fmt::format("{}: {}", instance_.description().file, why));
  }

  Candidate candidate(const Entry& entry, const Config& config) const {
    const Function function =
        workspace().device().kernel(translation_unit(instance_, entry, config)).function;
    Candidate result{.launch = [this, function, plan = instance_.launch_plan(entry, config)](
                                   int copy, const Scratch&, Stream stream) {
      // A narrower argument is the first bytes of its word.
      static_assert(std::endian::native == std::endian::little);
      std::vector<elements::Code> words = plan.scalars;
      for (const Buffer& buffer : buffers_)
        words[&buffer.argument() - instance_.description().arguments.data()] =
            reinterpret_cast<uintptr_t>(buffer.data(copy));
      std::vector<void*> arguments(words.size());
      std::ranges::transform(words, arguments.begin(), [](elements::Code& word) { return &word; });
      workspace().device().launch_with(function, plan.shape, arguments.data(), stream);
    }};
    for (const Buffer& buffer : buffers_) {
      if (buffer.argument().is_restored()) result.restores.emplace_back([&buffer] { buffer.fill(); });
    }
    return result;
  }

  void make_inputs_and_reference() override {
    for (const Buffer& buffer : buffers_) buffer.initialize();
    is_reference_intact_ = true;
    try {
      reference_.launch(0, {}, workspace().stream());
      workspace().synchronize();
    } catch (const OutOfMemory&) {
      throw;
    } catch (const DeviceError& error) {
      refuse(fmt::format("reference: {}", error.what()));
    }
    if (const auto fault = stray_write()) refuse("reference: " + *fault);
    for (Buffer& buffer : buffers_) {
      if (!buffer.argument().is_compared()) continue;
      if (const auto fault = buffer.keep_as_reference()) refuse(*fault);
    }
  }

  void poison_outputs() override {
    for (const Buffer& buffer : buffers_) {
      if (buffer.argument().role != Role::in) buffer.fill();
    }
  }

  Verdict compare_outputs() override {
    Verdict verdict;
    for (const Buffer& buffer : buffers_) {
      if (!buffer.argument().is_compared()) continue;
      const Buffer::Comparison comparison = buffer.compare();
      if (!verdict.fault) verdict.fault = comparison.fault;
      verdict.error = std::max(verdict.error, comparison.error);
      is_reference_intact_ &= comparison.is_reference_intact;
    }
    return verdict;
  }

  std::optional<std::string> stray_write() const override {
    for (const Buffer& buffer : buffers_) {
      if (auto fault = buffer.stray_write()) return fault;
    }
    if (is_reference_intact_) return std::nullopt;
    return "a write landed far out of bounds, in the reference's result";
  }

  const Instance instance_;
  std::vector<Buffer> buffers_;
  Candidate reference_;
  bool is_reference_intact_ = true;
};

}  // namespace

void load_reference(Device& device, const Compiler& compiler, const Instance& instance) {
  const KernelSource source =
      translation_unit(instance, instance.reference_entry(), instance.reference_config());
  try {
    device.kernel(source, compile_cached(compiler, source));
  } catch (const CompileError& error) {
    throw std::runtime_error(fmt::format("{}: reference: {}", instance.description().file, error.what()));
  }
}

std::unique_ptr<Verifier> make_source_verifier(Workspace& workspace, const Instance& instance) {
  return std::make_unique<SourceVerifier>(workspace, instance);
}

}  // namespace tiletune::user
