// libFuzzer targets for the parsers. TILETUNE_FUZZED names the one to run. An InputError is a right answer;
// any other exception, and anything accepted that does not read back, is a fault.

#include <algorithm>
#include <cstdlib>
#include <fstream>
#include <map>

#include "base/files.hpp"
#include "base/text.hpp"
#include "db/formats/file_format.hpp"
#include "db/formats/io/cells.hpp"
#include "db/formats/migraphx/cache_entries.hpp"
#include "db/formats/rocmlir/inc_file.hpp"
#include "db/formats/rocmlir/problem_key.hpp"
#include "db/formats/vllm/config_file.hpp"
#include "db/formats/vllm/file_name.hpp"
#include "db/select/learned/ranker.hpp"
#include "kernels/space/perfconfig.hpp"
#include "kernels/user/translation_unit.hpp"
#include "schemas/ops/attention.hpp"
#include "schemas/ops/gemm.hpp"
#include "schemas/ops/named.hpp"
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
  require([&] { return parse_problem(to_string(problem)) == problem; });
  require([&] { return is_named(op_of(problem)) || flops(problem) > 0; });
}

void check_keys_read_back(const Problem& problem) {
  // A convolution's word keeps the 8-bit floats as they were written.
  if (to_string(problem).starts_with("conv") && is_fp8(input_type(problem))) return;
  const Problem expected = as_compiler_spells(on_arch(problem, "gfx942"));
  std::vector<KeyStyle> styles = newest_styles(kRocmlirTritonKernels);
  styles.emplace_back();
  for (const KeyStyle& style : styles) {
    const std::string key = compiler_key("gfx942", {"gfx942", 304}, problem, style);
    require(
        [&] { return on_arch(parse_problem(split_problem_key(key).value().vector), "gfx942") == expected; });
  }
}

// The seeds have these among their flags and columns.
const UnknownNames kUnknownNames("skipped", "carried");

void fuzz_problem(const std::string& text) {
  const std::vector<Problem> problems = expand_problem(kUnknownNames.applied_to(text));
  for (const Problem& problem : problems) check_reads_back(problem);
  // rocMLIR has no keys for named problems.
  if (!problems.empty() && !is_named(op_of(problems.back()))) check_keys_read_back(problems.back());
}

void fuzz_cell(const std::string& text) {
  Cells cells;
  cells.split(text, '\t');
  // A table cannot hold these.
  if (trimmed(text) != text || text.find_first_of("\r\n") != std::string::npos) return;
  const std::string cell = as_cell(text);
  require([&] { return cells.split(cell, '\t') && cells[0] == text; });
}

void fuzz_perfconfig(const std::string& text) {
  perfconfig_integers(text);
  user_config_fields(text);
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

void fuzz_workload(std::initializer_list<std::string_view> formats, const std::string& text) {
  const Input input = memory_input("GEMM-A8W8_BLOCKSCALE-N=8-K=128.json", text);
  const ProblemFileOptions options{.warn = [](const std::string&) {},
                                   .serving = {.tensor_parallel = 2, .tokens = {3, 5000}}};
  Workload workload;
  for (const std::string_view name : formats) {
    if (format_named(name).recognize(input)) format_named(name).read_problems(input, options, workload);
  }
  for (const WeightedProblem& each : workload.problems()) {
    check_reads_back(each.problem);
    require(
        [&] { return weight_of_line(weighted_line(to_string(each.problem), each.weight)) == each.weight; });
  }
}

void check_row(const ResultRow& row) {
  const Measurement& measurement = row.measurement;
  check_reads_back(measurement.problem);
  if (measurement.perfconfig_spelling.empty()) return;
  const ConfigContext context = context_of(row.setup.kernels, row.setup.device.arch, measurement.problem);
  require([&] {
    return canonical_perfconfig(measurement.perfconfig_spelling, context) == measurement.perfconfig;
  });
}

void fuzz_results(std::string_view format, const std::string& text,
                  void (*check)(const ResultRow&) = check_row) {
  format_named(format).read_results(
      memory_input("results", text), {.unknown_names = kUnknownNames},
      {.row = check,
       .bad_row = [](const std::string&) {},
       .foreign_entry = [](const std::string& key, const std::string&) { key_of_foreign_entry(key); }});
}

// An export takes the key and the device from the row again.
void check_cache_row(const ResultRow& row) {
  check_row(row);
  const CacheKey key = key_of_spelling(row.measurement.problem_spelling);
  require([&] {
    return split_problem_key(key.key) &&
           (key.device.empty() || nlohmann::json::parse(key.device).is_object());
  });
}

void check_snapshot_row(const ResultRow& row) { check_reads_back(row.measurement.problem); }

// The first line is the file's name.
void fuzz_config_file(const std::string& text) {
  const std::string path = text.substr(0, text.find('\n'));
  const ConfigFileName name = parse_config_file_name(path);
  require([&] {
    const std::string written = config_file_name(name, kSglang);
    const ConfigFileName again = parse_config_file_name(written);
    return is_safe_config_file_name(written) && again.flags == name.flags && again.device == name.device;
  });
  const auto check = [](const ResultRow& row) {
    const Measurement& entry = row.measurement;
    const ConfigFileLayout layout = ConfigFileLayout::from_note(entry.problem_spelling);
    require([&] {
      return parse_problem(to_string(entry.problem)) == entry.problem &&
             layout.note() == entry.problem_spelling &&
             nlohmann::json::accept(config_file_text({{1, user_config_fields(entry.perfconfig)}}, layout));
    });
  };
  read_config_file(memory_input(path, text.substr(path.size())), {},
                   {.row = check, .bad_row = [](const std::string&) {}});
}

void fuzz_inc(const std::string& text) {
  IncFile file(memory_input("lists.inc", text));
  file.lists();
  file.set_list({"gfx942", "gemm", "f16"}, "XDL", {"v1:1"});
  file.set_alias({"gfx942", "gemm", "bf16"}, "XDL", "f16");
  file.prefer_no_split_k_tables();
  file.set_list({"gfx942", "gemm", "f16"}, "XDL", {"v1:2"});
}

void fuzz_ranker(const std::string& text) {
  Predictor(parse_ranker(text)).rank(parse_problem("-t f16 -g 1 -m 9 -n 9 -k 9"));
}

void fuzz_onnx(const std::string& bytes) {
  Workload workload;
  format_named("onnx").read_problems(memory_input("model", bytes),
                                     {.dims = {"batch=2", "sequence=3", "h=4", "w=5"}}, workload);
}

// A description for `--kernel`. Its source is always an empty file, so that no input opens another.
void fuzz_description(const std::string& text) {
  static const TemporaryFolder folder(std::filesystem::temp_directory_path() / "tiletune-fuzz");
  auto json = nlohmann::ordered_json::parse(text, nullptr, false, /*ignore_comments=*/true);
  if (!json.is_object()) return;
  json["source"] = "empty.hip";
  std::ofstream(folder / "empty.hip") << '\n';
  std::ofstream(folder / "kernel.json") << json;
  const user::Description description = user::read_description(folder / "kernel.json");
  NamedFlags flags;
  for (const std::string& size : description.sizes) flags[size] = "96";
  for (const user::Choice& label : description.labels) flags[label.name] = label.values.front().text;
  if (json.contains("types")) flags["t"] = "bf16";
  const user::Instance instance(description, NamedProblem(to_string(description.op), flags),
                                {.vendor = Vendor::amd, .shared_bytes = 1 << 16});
  for (const std::string& perfconfig : instance.space(4)) {
    require([&] {
      const user::Config config = instance.parse_config(perfconfig);
      return !instance.why_inapplicable(config) &&
             !translation_unit(instance, description.tuned, config).text.empty();
    });
  }
}

const std::map<std::string, void (*)(const std::string&)> kTargets{
    {"problem", fuzz_problem},
    {"perfconfig", fuzz_perfconfig},
    {"cell", fuzz_cell},
    {"list", fuzz_list},
    {"table", [](const std::string& text) { fuzz_results("debug", text); }},
    {"migraphx", [](const std::string& text) { fuzz_results("migraphx", text, check_cache_row); }},
    {"sqlite", [](const std::string& text) { fuzz_results("migraphx-sqlite", text, check_cache_row); }},
    {"snapshot", [](const std::string& text) { fuzz_results("snapshot", text, check_snapshot_row); }},
    {"vllm", fuzz_config_file},
    {"huggingface", [](const std::string& text) { fuzz_workload({"huggingface"}, text); }},
    {"tunableop", [](const std::string& text) { fuzz_workload({"tunableop"}, text); }},
    {"hipblaslt", [](const std::string& text) { fuzz_workload({"hipblaslt-table", "hipblaslt-log"}, text); }},
    {"aiter",
     [](const std::string& text) { fuzz_workload({"aiter-table", "aiter-triton", "aiter-log"}, text); }},
    {"inc", fuzz_inc},
    {"ranker", fuzz_ranker},
    {"onnx", fuzz_onnx},
    {"description", fuzz_description}};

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
