#include "client/lib/stand_in.hpp"

#include <algorithm>
#include <map>

#include "base/error.hpp"
#include "client/lib/lookup.hpp"
#include "client/lib/shared_device.hpp"
#include "kernels/runtime/compile_cache.hpp"

namespace tiletune {
namespace {

// A config that splits a small problem's sums can need gigabytes for a large one, and those are never freed.
constexpr size_t kMostStandInScratch = size_t{256} << 20;

// The configs that lookups have given, by device, operation and input type.
class MetConfigs {
 public:
  static MetConfigs& instance() {
    static auto* const configs = new MetConfigs();
    return *configs;
  }

  // `awaited` is what the background still has to compile of it.
  void add(const Device& device, const Problem& problem, const std::string& perfconfig,
           const std::vector<FutureCode>& awaited = {}) {
    const std::lock_guard lock(mutex_);
    const auto [entry, is_new] = own(device, problem).try_emplace(perfconfig, awaited);
    if (awaited.empty()) entry->second.clear();
  }

  // New sizes meet configs far faster than they compile, and to write each one's source would stall a plan.
  std::vector<std::string> compiled(const Device& device, const Problem& problem) {
    const std::lock_guard lock(mutex_);
    std::vector<std::string> configs;
    for (const auto& [perfconfig, awaited] : own(device, problem)) {
      if (std::ranges::all_of(awaited, has_finished)) configs.push_back(perfconfig);
    }
    return configs;
  }

 private:
  using Configs = std::map<std::string, std::vector<FutureCode>>;

  Configs& own(const Device& device, const Problem& problem) {
    return configs_[{&device, op_of(problem), input_type(problem)}];
  }

  std::mutex mutex_;
  std::map<std::tuple<const Device*, Op, DataType>, Configs> configs_;
};

// Null if it was not compiled in the background, or not yet. One that failed is left to the foreground, where
// the error reaches the caller.
const CodeObject* code_from_background(const Device& device, const KernelSource& source) {
  const FutureCode code = background_code(device.compiler(), source);
  try {
    return has_finished(code) ? &code.get() : nullptr;
  } catch (const std::exception&) {
    return nullptr;
  }
}

bool is_compiled(Device& device, const KernelSource& source) {
  return device.has_kernel(source) || code_from_background(device, source) != nullptr ||
         is_in_compile_cache(device.compiler(), source);
}

bool are_compiled(Device& device, const std::vector<KernelSource>& sources) {
  return std::ranges::all_of(sources,
                             [&](const KernelSource& source) { return is_compiled(device, source); });
}

void load_from_background(Device& device, const std::vector<KernelSource>& sources) {
  const CurrentDevice current(device);
  const RelaxedCapture relaxed(device);
  for (const KernelSource& source : sources) {
    if (const CodeObject* code = code_from_background(device, source)) device.kernel(source, *code);
  }
}

// Empty for a config that cannot run the plan.
std::vector<KernelSource> sources_if_any(const StandIn::Request& request, const std::string& perfconfig) {
  try {
    return request.sources(perfconfig);
  } catch (const InputError&) {
    return {};
  }
}

// The first size of a kind may be tiny, and its config far too slow to stand in for the sizes that follow.
void compile_for_large_problems(Device& device, const StandIn::Request& request) {
  const std::string perfconfig =
      first_answer({}, {.device = device.info().key()}, request.large_problem).perfconfig;
  std::vector<FutureCode> awaited;
  for (const KernelSource& source : sources_if_any(request, perfconfig))
    awaited.push_back(compile_in_background(device.compiler(), source));
  if (!awaited.empty()) MetConfigs::instance().add(device, request.problem, perfconfig, awaited);
}

}  // namespace

bool StandIn::choose(const Request& request) {
  if (device_.info().target.vendor == Vendor::cpu) return false;
  if (compiles_in_background()) stand_in_if_needed(request);
  MetConfigs::instance().add(device_, request.problem, request.perfconfig, awaited_code_);
  return is_active_;
}

void StandIn::stand_in_if_needed(const Request& request) {
  std::vector<KernelSource> own = request.sources(request.perfconfig);
  if (!are_compiled(device_, own)) {
    is_active_ = prepare_best(request);
    if (!is_active_) compile_for_large_problems(device_, request);
  }
  if (!is_active_) return load_from_background(device_, own);
  for (const KernelSource& source : own) {
    if (!is_compiled(device_, source))
      awaited_code_.push_back(compile_in_background(device_.compiler(), source));
  }
  awaited_ = std::move(own);
}

bool StandIn::prepare_best(const Request& request) {
  // A config's kernel for this problem may differ from the one that was compiled.
  const auto cannot_run_now = [&](const std::string& perfconfig) {
    const std::vector<KernelSource> sources = sources_if_any(request, perfconfig);
    return sources.empty() || !are_compiled(device_, sources);
  };
  std::vector<std::string> candidates = MetConfigs::instance().compiled(device_, request.problem);
  while (!candidates.empty()) {
    // The lookup also leaves out the configs that are known to be wrong.
    const Query query{.device = device_.info().key(), .candidates = candidates};
    perfconfig_ = first_answer(places_from_environment(), query, request.problem).perfconfig;
    if (std::erase(candidates, perfconfig_) == 0) return false;
    if (cannot_run_now(perfconfig_)) {
      std::erase_if(candidates, cannot_run_now);
      continue;
    }
    load_from_background(device_, request.sources(perfconfig_));
    if (request.prepare(perfconfig_) <= kMostStandInScratch) return true;
  }
  return false;
}

bool StandIn::is_needed() const {
  return is_active_ && compiles_in_background() && !std::ranges::all_of(awaited_code_, has_finished);
}

bool StandIn::serves(Stream stream) {
  if (!is_active_) return false;
  if (is_needed()) {
    const CurrentDevice current(device_);
    if (!device_.is_capturing(stream)) return true;
  }
  retire();
  return false;
}

void StandIn::retire() {
  if (!is_active_) return;
  load_from_background(device_, awaited_);
  is_active_ = false;
}

}  // namespace tiletune
