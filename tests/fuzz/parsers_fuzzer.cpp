// libFuzzer targets for the parsers. TILETUNE_FUZZED names the one to run. An InputError is a right answer;
// any other exception, and anything accepted that does not read back, is a fault.

#include <algorithm>
#include <cstdlib>
#include <map>

#include "db/formats/file_format.hpp"
#include "db/formats/rocmlir/inc_file.hpp"
#include "db/select/learned/ranker.hpp"
#include "kernels/space/perfconfig.hpp"
#include "schemas/ops/attention.hpp"
#include "schemas/ops/gemm.hpp"
#include "schemas/rocmlir_perfconfig.hpp"

namespace tiletune {
namespace {

template <class Call>
void require(Call holds) {
  try {
    if (holds()) return;
  } catch (const InputError&) {
    std::abort();
  }
  std::abort();
}

void check_reads_back(const Problem& problem) {
  require([&] { return parse_problem(to_string(problem)) == problem && flops(problem) > 0; });
}

void fuzz_problem(const std::string& text) {
  for (const Problem& problem : expand_problem(text)) check_reads_back(problem);
}

void fuzz_perfconfig(const std::string& text) {
  perfconfig_integers(text);
  for (const std::string_view kernels : {kBuiltinKernels, rocmlir_kernels_of(text)}) {
    for (const char* arch : {"gfx942", "gfx1030"}) {
      const ConfigContext context{std::string(kernels), arch,
                                  text.starts_with("attn") ? attention_op() : gemm_op()};
      std::string newest;
      try {
        newest = canonical_perfconfig(text, context);
      } catch (const InputError&) {
        continue;
      }
      require([&] {
        return canonical_perfconfig(spelling_up_to(2, newest, context).value_or(newest), context) == newest;
      });
    }
  }
}

const FileFormat& format_named(std::string_view name) {
  return *std::ranges::find(file_formats(), name, &FileFormat::name);
}

void fuzz_list(const std::string& text) {
  if (const Input input = memory_input("list", text); !format_named("onnx").recognize(input))
    read_problems(input);
}

void fuzz_results(std::string_view format, const std::string& text) {
  format_named(format).read_results(
      memory_input("results", text), {},
      {.row = [](const ResultRow& row) { check_reads_back(row.measurement.problem); },
       .bad_row = [](const std::string&) {}});
}

void fuzz_inc(const std::string& text) {
  IncFile file(memory_input("lists.inc", text));
  file.lists();
  file.set_list({"gfx942", "gemm", "f16"}, "XDL", {"v1:1"});
  file.set_alias({"gfx942", "gemm", "bf16"}, "XDL", "f16");
}

void fuzz_ranker(const std::string& text) {
  Predictor(parse_ranker(text)).rank(parse_problem("-t f16 -g 1 -m 9 -n 9 -k 9"));
}

void fuzz_onnx(const std::string& bytes) {
  format_named("onnx").read_problems(memory_input("model", bytes),
                                     {.dims = {"batch=2", "sequence=3", "h=4", "w=5"}});
}

const std::map<std::string, void (*)(const std::string&)> kTargets{
    {"problem", fuzz_problem},
    {"perfconfig", fuzz_perfconfig},
    {"list", fuzz_list},
    {"table", [](const std::string& text) { fuzz_results("debug", text); }},
    {"migraphx", [](const std::string& text) { fuzz_results("migraphx", text); }},
    {"snapshot", [](const std::string& text) { fuzz_results("snapshot", text); }},
    {"inc", fuzz_inc},
    {"ranker", fuzz_ranker},
    {"onnx", fuzz_onnx}};

}  // namespace
}  // namespace tiletune

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  static const char* const name = std::getenv("TILETUNE_FUZZED");
  static const auto target = tiletune::kTargets.at(name != nullptr ? name : "list");
  try {
    target({reinterpret_cast<const char*>(data), size});
  } catch (const tiletune::InputError&) {
    return 0;
  }
  return 0;
}
