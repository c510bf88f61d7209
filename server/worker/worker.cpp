#include "server/worker/worker.hpp"

#include <fmt/format.h>

#include <future>

#include "base/environment.hpp"
#include "base/error.hpp"
#include "kernels/timing/sustained.hpp"

namespace tiletune {
namespace {

constexpr double kGibibyte = 1 << 30;

Outcome inapplicable(std::string reason) { return {.status = "inapplicable", .reason = std::move(reason)}; }

// A problem that can never fit must be `inapplicable`, since `busy` would make the sweep retry it.
std::optional<std::string> why_too_large(const DeviceInfo& device, std::string_view what, double bytes) {
  constexpr double kUsableShare = 0.9;
  const auto memory = static_cast<double>(device.memory_bytes);
  if (bytes <= kUsableShare * memory) return std::nullopt;
  return fmt::format("{} need {:.1f} GiB, and {} has {:.1f} GiB in all", what, bytes / kGibibyte, device.id,
                     memory / kGibibyte);
}

// All at once, or a tool's first use would count against whichever config is being measured then.
void load_tools(Device& device, const std::vector<KernelSource>& tools) {
  std::vector<std::future<CodeObject>> codes;
  codes.reserve(tools.size());
  for (const KernelSource& tool : tools)
    codes.push_back(
        std::async(std::launch::async, compile_cached, std::cref(device.compiler()), std::cref(tool)));
  for (size_t index = 0; index < tools.size(); ++index) device.kernel(tools[index], codes[index].get());
}

}  // namespace

Worker::Worker(Device& device, std::unique_ptr<KernelSet> kernels, std::unique_ptr<ChildCompiler> children)
    : device_(device), kernels_(std::move(kernels)), children_(std::move(children)) {
  if (device.info().target.vendor == Vendor::cpu) return;
  compile_queue_.emplace(config_compiler(), compile_jobs(),
                         CoreTurns(environment_variable("TILETUNE_LOCK_DIR", "/tmp")));
}

const Compiler& Worker::config_compiler() const { return children_ ? *children_ : device_.compiler(); }

void Worker::set_timeout(double seconds) {
  kernels_->set_reference_timeout(seconds);
  if (children_) children_->set_timeout(seconds);
}

std::string Worker::build(const KernelSet::Operation& operation) const {
#ifdef __clang__
  std::string compiler = fmt::format("clang-{}", __clang_major__);
#else
  std::string compiler = fmt::format("gcc-{}", __GNUC__);
#endif
  if (compile_queue_) compiler = device_.compiler().version();
  return fmt::format("{}+{}", operation.revision, compiler);
}

bool Worker::compile_ahead(const Problem& problem, const std::vector<std::string>& perfconfigs, bool first) {
  if (!compile_queue_) return false;
  if (kernels_->why_declined(problem)) return true;
  const auto shared = std::make_shared<const Problem>(problem);
  std::vector<CompileQueue::Job> jobs;
  jobs.reserve(perfconfigs.size());
  for (const std::string& perfconfig : perfconfigs) {
    jobs.emplace_back(
        [&kernels = *kernels_, shared, perfconfig] { return kernels.sources(*shared, perfconfig); });
  }
  compile_queue_->add(std::move(jobs), first);
  return true;
}

bool Worker::context_is_dead() const {
  try {
    device_.synchronize(workspace_ ? workspace_->stream() : nullptr);
    return false;
  } catch (const DeviceError&) {
    return true;
  }
}

template <class Step>
Outcome Worker::guarded(const Step& step) {
  try {
    return step();
  } catch (const InputError& error) {
    return inapplicable(error.what());
  } catch (const OutOfMemory& error) {
    return {.status = "busy", .reason = error.what()};
  } catch (const CompilerUnavailable& error) {
    return {.status = "busy", .reason = error.what(), .restart = true};
  } catch (const std::bad_alloc&) {
    return {.status = "busy", .reason = "the host is out of memory"};
  } catch (const std::exception& error) {
    return {.status = "failed", .reason = error.what(), .restart = context_is_dead()};
  }
}

Outcome Worker::prepare(const Problem& problem) {
  if (verifier_ && problem == prepared_) return {};
  return guarded([&]() -> Outcome {
    if (auto reason = kernels_->why_declined(problem)) return inapplicable(*reason);
    if (auto reason = why_too_large(device_.info(), "the operands", kernels_->operand_bytes(problem))) {
      return inapplicable(*reason);
    }
    loaded_.clear();
    checked_.clear();
    verifier_.reset();
    if (!workspace_ && compiles()) load_tools(device_, kernels_->tools());
    if (!workspace_) workspace_.emplace(device_);
    if (!timer_) timer_.emplace(*workspace_);
    verifier_ = kernels_->make_verifier(*workspace_, compiles() ? &config_compiler() : nullptr, problem);
    prepared_ = problem;
    return {};
  });
}

Outcome Worker::load(const Problem& problem, const std::string& perfconfig) {
  const std::vector<KernelSource> sources = kernels_->sources(problem, perfconfig);
  for (const KernelSource& source : sources) {
    const CodeObject code = compile_cached(config_compiler(), source);
    if (const auto reason = kernels_->why_unfit(code); reason && &source == &sources.front())
      return inapplicable(*reason);
    device_.kernel(source, code);
  }
  return {};
}

Outcome Worker::await(const Problem& problem, const std::string& perfconfig) {
  return guarded([&] {
    if (auto reason = kernels_->why_inapplicable(problem, perfconfig)) return inapplicable(*reason);
    if (Outcome prepared = prepare(problem); prepared.status != "ok") return prepared;
    if (!loaded_.contains(perfconfig)) loaded_.emplace(perfconfig, load(problem, perfconfig));
    return loaded_.at(perfconfig);
  });
}

Worker::Checked Worker::check(const Problem& problem, const std::string& perfconfig) {
  Candidate candidate = verifier_->bind(perfconfig);
  const double bytes = kernels_->operand_bytes(problem) + static_cast<double>(candidate.scratch_bytes);
  if (auto reason = why_too_large(device_.info(), "the operands and scratch memory", bytes)) {
    return {inapplicable(*reason)};
  }
  const Verdict verdict = verifier_->check(candidate);
  if (verdict.fault) return {{.status = "wrong", .reason = *verdict.fault, .error = verdict.error}};
  return {{.error = verdict.error}, std::move(candidate)};
}

std::vector<double> Worker::time(const Candidate& candidate, int samples, std::optional<double> cutoff) {
  if (!cutoff) return timer_->time(candidate, verifier_->copies(), samples);
  std::vector<double> times = timer_->time(candidate, verifier_->copies(), 1);
  if (times.front() > *cutoff) return times;
  const std::vector<double> rest = timer_->time(candidate, verifier_->copies(), samples - 1);
  times.insert(times.end(), rest.begin(), rest.end());
  return times;
}

Outcome Worker::measure(const Problem& problem, const std::string& perfconfig, int samples,
                        std::optional<double> cutoff, std::optional<double> sustain) {
  if (Outcome loaded = await(problem, perfconfig); loaded.status != "ok") return loaded;
  return guarded([&] {
    auto found = checked_.find(perfconfig);
    if (found == checked_.end()) found = checked_.emplace(perfconfig, check(problem, perfconfig)).first;
    Outcome outcome = found->second.outcome;
    if (outcome.status != "ok") return outcome;
    const Candidate& candidate = found->second.candidate;
    outcome.nanoseconds = sustain
                              ? time_sustained(*workspace_, candidate, verifier_->copies(), samples, *sustain)
                              : time(candidate, samples, cutoff);
    return outcome;
  });
}

}  // namespace tiletune
