#include "client/cli/fill_cache.hpp"

#include <fmt/format.h>

#include <atomic>
#include <cstdlib>
#include <future>
#include <nlohmann/json.hpp>
#include <set>

#include "base/error.hpp"
#include "client/cli/table.hpp"
#include "client/lib/precompile.hpp"
#include "kernels/runtime/compile_cache.hpp"
#include "schemas/arch.hpp"
#include "server/worker/cores.hpp"

namespace tiletune {
namespace {

// An AMD GPU's features are part of its kernels' cache keys. These are the ones that they ship with.
std::string with_usual_features(const std::string& name, const Arch& arch) {
  if (name.find(':') != std::string::npos) return name;
  return name + (arch.has_sramecc ? ":sramecc+" : "") + (arch.has_xnack ? ":xnack-" : "");
}

// The library knows only these variables, and not the command's default database.
void name_places_for_library(const Invocation& invocation) {
  if (!invocation.server()) unsetenv("TILETUNE_SERVER");
  for (const auto& [option, variable] : {std::pair{"--db", "TILETUNE_DB"},
                                         {"--server", "TILETUNE_SERVER"},
                                         {"--token-file", "TILETUNE_TOKEN_FILE"}}) {
    if (const auto value = invocation.value(option)) setenv(variable, value->c_str(), 1);
  }
}

void compile_all(const Compiler& compiler, const std::vector<KernelSource>& sources) {
  std::atomic<size_t> next = 0;
  std::vector<std::future<void>> threads(std::min<size_t>(sources.size(), compile_jobs()));
  for (std::future<void>& thread : threads) {
    thread = std::async(std::launch::async, [&] {
      for (size_t index = next++; index < sources.size(); index = next++) {
        compile_cached(compiler, sources[index]);
        if (!is_in_compile_cache(compiler, sources[index])) {
          throw std::runtime_error(fmt::format("cannot write the compile cache at '{}'; set TILETUNE_CACHE",
                                               compile_cache_directory().string()));
        }
      }
    });
  }
  for (std::future<void>& thread : threads) thread.get();
}

}  // namespace

int fill_compile_cache(const Invocation& invocation, const Target& target,
                       const std::vector<Problem>& problems) {
  name_places_for_library(invocation);
  const DeviceInfo device{.name = invocation.value("--name").value_or(""), .target = target};
  const std::string target_name = with_usual_features(invocation.value("--arch").value(), target.features());
  const std::unique_ptr<Compiler> compiler = make_compiler(target_name);

  std::set<std::string> keys;
  std::vector<KernelSource> missing;
  size_t skipped = 0;
  for (const Problem& problem : problems) {
    try {
      PlannedSources planned = planned_sources(device, problem);
      if (!planned.warning.empty()) throw std::runtime_error(planned.warning);
      for (KernelSource& source : planned.sources) {
        if (keys.insert(cache_key(*compiler, source)).second && !is_in_compile_cache(*compiler, source))
          missing.push_back(std::move(source));
      }
    } catch (const InputError& error) {
      warn(fmt::format("skipped '{}': {}", to_string(problem), error.what()));
      ++skipped;
    }
  }
  compile_all(*compiler, missing);

  const size_t served = problems.size() - skipped;
  const std::string folder = compile_cache_directory();
  const nlohmann::ordered_json facts{{"problems", served},     {"skipped", skipped},
                                     {"kernels", keys.size()}, {"compiled", missing.size()},
                                     {"target", target_name},  {"compiler", compiler->version()},
                                     {"cache", folder}};
  if (!invocation.print_if_json(
          {.body = facts.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace) + '\n'})) {
    fmt::print(
        "Problems: {}, and {} skipped. Kernels: {}, of which {} are new.\nThey are in {}, for {} and {}.\n",
        served, skipped, keys.size(), missing.size(), folder, target_name, compiler->version());
  }
  return served == 0 && skipped > 0 ? 1 : 0;
}

}  // namespace tiletune
