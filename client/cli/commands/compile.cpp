#include <fmt/format.h>

#include <cerrno>
#include <charconv>
#include <cstring>
#include <fstream>
#include <nlohmann/json.hpp>
#include <optional>

#include "client/cli/command.hpp"
#include "client/cli/fill_cache.hpp"
#include "client/cli/table.hpp"
#include "db/formats/problem_list.hpp"
#include "kernels/attention/hopper/space/tile.hpp"
#include "kernels/inspect/loop_measures.hpp"
#include "kernels/runtime/compile_cache.hpp"
#include "kernels/space/perfconfig.hpp"
#include "kernels/space/portable_instruction.hpp"
#include "kernels/user/translation_unit.hpp"
#include "kernels/verify/harness.hpp"

namespace tiletune {
namespace {

int count_option(const Invocation& invocation, std::string_view option) {
  const std::string text = invocation.value(option).value_or("0");
  int count = -1;
  if (std::from_chars(text.data(), text.data() + text.size(), count).ptr != text.data() + text.size() ||
      count < 0) {
    throw InputError(fmt::format("{} takes a count, not '{}'", option, text));
  }
  return count;
}

Target target_of(const Invocation& invocation) {
  const std::string name = invocation.value("--arch").value();
  const auto target = target_for(
      {canonical_arch(name), count_option(invocation, "--cus"), count_option(invocation, "--chiplets")});
  if (!target || target->vendor == Vendor::cpu) {
    throw InputError(fmt::format(
        "--arch: '{}' is not a GPU arch that the kernels compile for, such as gfx942 or sm_90", name));
  }
  return *target;
}

std::string chosen_config(Invocation& invocation) {
  if (const auto named = invocation.value("PERFCONFIG")) return *named;
  Params params = invocation.params();
  params.erase("out");
  return nlohmann::json::parse(invocation.call({.path = "/v1/best", .params = params}).body).at("perfconfig");
}

void write_file(const std::string& path, const std::string& image) {
  std::ofstream file(path, std::ios::binary);
  file << image;
  file.close();
  if (!file) throw std::runtime_error(fmt::format("cannot write {}: {}", path, std::strerror(errno)));
}

nlohmann::ordered_json loop_facts(const inspect::LoopMeasures& loop) {
  using Json = nlohmann::ordered_json;
  const auto rounded = [](double share) { return Json::parse(fmt::format("{:.2f}", share)); };
  const auto or_null = [](const std::optional<int>& figure) { return figure ? Json(*figure) : Json(); };
  return {{"instructions", loop.instructions},
          {"mfma_cycles", loop.mfma_cycles},
          {"half_rate_mfma", loop.half_rate_mfma},
          {"longest_gap", loop.longest_gap},
          {"blocks_per_cu", loop.blocks_per_cu},
          {"waves_per_simd", loop.waves_per_simd},
          {"valu_share", rounded(loop.valu_share)},
          {"compare_select", loop.compare_select},
          {"accvgpr_moves", loop.accvgpr_moves},
          {"lds_share", rounded(loop.lds_share)},
          {"lds_writes", loop.lds_writes},
          {"load_cover", or_null(loop.load_cover)},
          {"inflight_bytes", or_null(loop.inflight_bytes)},
          {"vmcnt0_waits", loop.vmcnt0_waits},
          {"buffer_ops", loop.buffer_ops},
          {"global_ops", loop.global_ops},
          {"flat_ops", loop.flat_ops},
          {"scratch_ops", loop.scratch_ops}};
}

// A line for each fact, those of an inner object included.
void print_facts(const nlohmann::ordered_json& facts) {
  for (const auto& [name, value] : facts.items()) {
    if (value.is_object()) {
      print_facts(value);
    } else {
      fmt::print("{:15}{}\n", name, value.is_string() ? value.get<std::string>() : value.dump());
    }
  }
}

void report_facts(const Invocation& invocation, const nlohmann::ordered_json& facts) {
  if (invocation.has("--json")) {
    fmt::print("{}\n", facts.dump());
  } else {
    print_facts(facts);
  }
}

int compile_described(const Invocation& invocation) {
  const user::Description description = user::read_description(invocation.value("--kernel").value());
  const Problem problem = parse_problem(invocation.value("--problem").value());
  if (op_of(problem) != description.op)
    throw InputError(
        fmt::format("--problem: {} describes -op {}", description.file, to_string(description.op)));
  const user::Instance instance(description, problem, target_of(invocation));
  const std::vector<std::string> space = instance.space();
  if (space.empty()) throw InputError(instance.why_no_config());
  const user::Config config = instance.parse_config(invocation.value("PERFCONFIG").value_or(space.front()));
  if (const auto reason = instance.why_inapplicable(config))
    throw InputError(fmt::format("{} does not apply: {}", instance.to_string(config), *reason));

  const std::unique_ptr<Compiler> compiler = make_compiler(invocation.value("--arch").value());
  user::require_device_library(*compiler);
  const CodeObject code = compile_cached(*compiler, translation_unit(instance, description.tuned, config));
  compile_cached(*compiler,
                 translation_unit(instance, instance.reference_entry(), instance.reference_config()));
  if (const auto out = invocation.value("--out")) write_file(*out, code.image);
  const LaunchShape shape = instance.launch_plan(description.tuned, config).shape;
  report_facts(invocation, {{"perfconfig", instance.to_string(config)},
                            {"configs", space.size()},
                            {"entry", code.symbol},
                            {"compiler", compiler->version()},
                            {"grid", {shape.grid_x, shape.grid_y, shape.grid_z}},
                            {"block", {shape.threads, shape.threads_y, shape.threads_z}},
                            {"registers", code.registers},
                            {"shared_bytes", code.static_shared_bytes + shape.shared_bytes},
                            {"spilled_bytes", code.spilled_bytes}});
  return 0;
}

std::vector<Problem> problems_to_cache(const Invocation& invocation, const Target& target) {
  for (const char* option : {"--out", "--kernel"}) {
    if (invocation.has(option)) throw InputError(fmt::format("--cache cannot go with {}", option));
  }
  if (!invocation.has("--problem") && !invocation.has("PERFCONFIG"))
    throw InputError("--cache needs files of problems, or --problem; see `tiletune compile --help`");
  std::vector<Problem> problems;
  if (invocation.has("PERFCONFIG"))
    problems = read_problem_files(invocation.values("PERFCONFIG"), {.arch = target.arch, .warn = warn});
  if (const auto line = invocation.value("--problem")) problems.push_back(parse_problem(*line));
  return problems;
}

int run_compile(Invocation& invocation) {
  if (invocation.has("--cache")) {
    const Target target = target_of(invocation);
    return fill_compile_cache(invocation, target, problems_to_cache(invocation, target));
  }
  if (!invocation.has("--problem")) throw InputError("--problem is required; see `tiletune compile --help`");
  if (invocation.values("PERFCONFIG").size() > 1)
    throw InputError("give one perfconfig, or --cache with files");
  if (invocation.has("--kernel")) return compile_described(invocation);
  if (!invocation.has("--out")) throw InputError("--out is required; see `tiletune compile --help`");
  const Target target = target_of(invocation);
  const Problem problem = on_arch(parse_problem(invocation.value("--problem").value()), target.arch);
  if (const auto reason = why_declined(problem)) throw InputError(*reason);
  const std::string perfconfig = chosen_config(invocation);
  const DenseKernels kernels = dense_kernels(target, problem, perfconfig);
  const KernelSource& main_kernel = kernels.sources.at(0);

  const std::unique_ptr<Compiler> compiler = make_compiler(invocation.value("--arch").value());
  const CodeObject code = compile_cached(*compiler, main_kernel);
  write_file(invocation.value("--out").value(), code.image);
  nlohmann::ordered_json facts{
      {"perfconfig", canonical_perfconfig(perfconfig, {.op = op_of(problem)})},
      {"entry", main_kernel.entry},
      {"compiler", compiler->version()},
      {"registers", code.registers},
      // On NVIDIA, shared memory is requested at launch, so the code object does not record it.
      {"shared_bytes",
       code.static_shared_bytes + (target.vendor == Vendor::nvidia ? kernels.shared_bytes : 0)},
      {"spilled_bytes", code.spilled_bytes}};
  try {
    if (portable::is_cdna(target)) facts["loop"] = loop_facts(inspect::measure_loop(target, code));
  } catch (const inspect::InspectError& error) {
    fmt::print(stderr, "The loop was not measured, because {}.\n", error.what());
  }
  report_facts(invocation, facts);
  if (kernels.sources.size() > 1) {
    fmt::print(stderr,
               "The file holds the main kernel alone; this config also launches {} to repack or reduce.\n",
               kernels.sources.size() - 1);
  }
  return 0;
}

const AddCommand kCompile({
    .name = "compile",
    .summary =
        "Write a config's code object, with no GPU needed, and print its registers, spills and loop measures",
    .examples =
        {"tiletune compile --arch gfx942 --out gemm.co --problem '-t f16 -g 1 -m 4096 -n 4096 -k 4096'",
         "tiletune compile --arch sm_90 --kernel rmsnorm.json --problem '-op rmsnorm -t f16 -rows 64 -width "
         "4096'",
         "tiletune compile --arch sm_90 --cache problems.txt"},
    .groups = kServiceOptions | kJsonOption | kDeviceOptions,
    .options = {{"--problem", "LINE", "the problem, in rocMLIR's syntax"},
                {"--cache", "",
                 "fill the compile cache with what libtiletune needs for the problems in the files"},
                {"--out", "FILE", "where to write the AMD code object or the cubin; optional with --kernel"},
                {"--kernel", "FILE",
                 "compile the HIP or CUDA kernel that this JSON file describes, and its reference"},
                {"PERFCONFIG", "PERFCONFIG",
                 "the config; the default is the best known. With --cache, files of problems", false, true}},
    .run = run_compile,
});

}  // namespace
}  // namespace tiletune
