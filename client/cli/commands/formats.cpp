// The commands `problems`, `explain`, `import` and `export`.

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "base/error.hpp"
#include "base/files.hpp"
#include "client/cli/command.hpp"
#include "client/cli/config_files.hpp"
#include "client/cli/table.hpp"
#include "client/cli/workload_arguments.hpp"
#include "db/formats/database/database_file.hpp"
#include "db/formats/file_format.hpp"
#include "db/formats/io/line_reader.hpp"
#include "db/formats/vllm/file_name.hpp"
#include "db/store/sqlite.hpp"

namespace tiletune {
namespace {

using nlohmann::json;

int run_problems(Invocation& invocation) {
  std::vector<std::string> lines;
  std::vector<double> weights;
  const Workload workload = read_workload_arguments(invocation, invocation.value("--arch").value_or(""));
  for (const auto& [problem, weight] : workload.problems()) {
    lines.push_back(to_string(problem));
    weights.push_back(weight);
  }
  const bool with_weights = invocation.has("--weights");
  json reply{{"problems", lines}};
  if (with_weights) reply["weights"] = weights;
  if (invocation.print_if_json({.body = reply.dump() + '\n'})) return 0;
  for (size_t index = 0; index < lines.size(); ++index)
    fmt::print("{}\n", with_weights ? weighted_line(lines[index], weights[index]) : lines[index]);
  return 0;
}

int run_explain(Invocation& invocation) {
  Request request{.path = "/v1/explain", .params = invocation.params()};
  request.params["perfconfig"] = invocation.value("PERFCONFIG").value_or("");
  const Response response = invocation.call(request);
  if (invocation.print_if_json(response)) return 0;
  const json reply = json::parse(response.body);
  const std::string family = reply.value("family", "");
  fmt::print("{}\n", printable(fmt::format("{} ({}{}{})", reply.value("perfconfig", ""),
                                           reply.value("kernels", ""), family.empty() ? "" : ", ", family)));
  std::vector<std::vector<std::string>> rows{{"field", "value", "meaning"}};
  for (const json& field : reply.at("fields"))
    rows.push_back({field.value("name", ""), field.at("value").dump(), field.value("meaning", "")});
  fmt::print("{}", format_table(rows));
  if (reply.contains("applies")) {
    fmt::print("{}\n", reply.at("applies") == true
                           ? "It applies to the problem."
                           : printable("It does not apply: " + reply.value("reason", "")));
  }
  if (reply.contains("settled")) fmt::print("It settles to {}\n", printable(reply.value("settled", "")));
  return 0;
}

// Returns a file that the service can read. A pipe is saved to a file. A database is copied by SQLite, since
// one in use still has rows in its write-ahead log.
std::filesystem::path readable_copy(const std::string& path, std::optional<TemporaryFolder>& scratch) {
  const Input input = file_input(path);
  const bool is_pipe = path == "-" || !std::filesystem::is_regular_file(path);
  if (!is_pipe && !is_sqlite_file(input)) return path;
  std::filesystem::path copy =
      scratch.emplace(std::filesystem::temp_directory_path() / "tiletune-import") / "copy";
  if (is_pipe) {
    write_gunzipped(input, copy);
    return copy;
  }
  try {
    sql::Connection(path, sql::Access::read_only).copy_to(copy);
  } catch (const StorageError& error) {
    throw InputError(error.what());
  }
  return copy;
}

void print_import(const std::string& path, const json& reply) {
  std::string line = fmt::format("{}: {} added", path, reply.value("added", 0));
  for (const auto& [key, label] : {std::pair{"known", "already stored"},
                                   {"forgotten", "forgotten before"},
                                   {"retracted", "deleted here, as that database had forgotten them"},
                                   {"superseded", "of other imports superseded"},
                                   {"reweighted", "weights changed"},
                                   {"without_result", "without a result"},
                                   {"other_entries", "entries of other libraries kept"},
                                   {"bad", "bad and left out"}}) {
    if (reply.value(key, 0) != 0) line += fmt::format(", {} {}", reply.value(key, 0), label);
  }
  const auto kernels = reply.at("kernels").get<std::vector<std::string>>();
  if (!kernels.empty()) line += fmt::format("; kernel set {}", fmt::join(kernels, " and "));
  fmt::print("{}; import {}\n", printable(line), reply.value("id", ""));
  std::fflush(stdout);
}

void report_overrides(const std::string& path, const json& reply) {
  constexpr size_t kMostNamed = 10;
  const json overrides = reply.value("overrides", json::array());
  if (overrides.empty()) return;
  for (size_t index = 0; index < std::min(overrides.size(), kMostNamed); ++index) {
    const json& each = overrides[index];
    const std::string own = each.value("own", "");
    warn(fmt::format("{}: import {} ({}) still answers {} with {}, where this file has {}", path,
                     each.value("import", ""), each.value("file", ""), each.value("problem", ""),
                     each.value("answer", ""), own.empty() ? "no winner" : own));
  }
  warn(fmt::format(
      "{}: earlier imports override {} of its answers. Import it with --replace to supersede their "
      "rows, or undo one with `tiletune forget --import ID`",
      path, reply.value("overridden", 0)));
}

void train_after_import(Invocation& invocation, int64_t changed) {
  // Beyond this, training would take longer than the import did.
  constexpr const char* kMostRows = "200000";
  if (invocation.has("--no-train") || changed == 0) return;
  try {
    const Response response = invocation.call(
        {.method = "POST", .path = "/v1/train", .params = {{"if_grown", "0"}, {"largest", kMostRows}}});
    if (json::parse(response.body).value("too_large", 0) > 0 && !invocation.server())
      warn("run `tiletune train` to learn a ranking from these; until then near shapes predict");
  } catch (const ServiceError& error) {
    warn(fmt::format("no model was trained, so near shapes will predict: {}", error.what()));
  }
}

// Returns how many measurements it added or superseded, and weights it changed.
int64_t import_file(Invocation& invocation, const std::string& path) {
  std::optional<TemporaryFolder> scratch;
  Request request{.method = "POST",
                  .path = "/v1/results",
                  .params = invocation.params(),
                  .body_file = readable_copy(path, scratch)};
  request.params.erase("no_train");
  request.params["file"] = path == "-" ? "standard input" : path;
  const Response response = invocation.call(request);
  const json reply = json::parse(response.body);
  for (const json& row : reply.at("bad_rows")) warn("left out " + row.get<std::string>());
  for (const json& warning : reply.value("warnings", json::array())) warn(warning.get<std::string>());
  if (!invocation.print_if_json(response)) print_import(path, reply);
  report_overrides(path, reply);
  return reply.value("added", int64_t{0}) + reply.value("superseded", int64_t{0}) +
         reply.value("reweighted", int64_t{0});
}

// Each file is imported separately, so a bad one does not block the others.
int run_import(Invocation& invocation) {
  int status = 0;
  int64_t changed = 0;
  const auto go_on_after_bad_input = [&](const auto& step) {
    try {
      step();
    } catch (const InputError& error) {
      warn(error.what());
      status = 2;
    }
  };
  for (const std::string& given : invocation.values("FILE")) {
    std::vector<std::string> paths;
    std::error_code left_to_the_import;
    const bool is_folder = given != "-" && std::filesystem::is_directory(given, left_to_the_import);
    go_on_after_bad_input([&] { paths = is_folder ? config_files_under(given) : std::vector{given}; });
    for (const std::string& path : paths)
      go_on_after_bad_input([&] { changed += import_file(invocation, path); });
  }
  train_after_import(invocation, changed);
  return status;
}

void report_omissions(Invocation& invocation, Request request) {
  constexpr size_t kMostNamed = 10;
  request.params["omissions"] = "true";
  const json reply = json::parse(invocation.call(request).body);
  if (const int64_t variants = reply.value("variants_left_out", 0)) {
    warn(
        fmt::format("left out {} problems with flags that {} cannot hold, such as -bias, -scales block or "
                    "-groups; a snapshot holds them",
                    variants, request.params["format"]));
  }
  for (const std::string& name : reply.value("named_left_out", std::vector<std::string>())) {
    warn(fmt::format("left out {}, since {} cannot hold named problems; a snapshot holds them", name,
                     request.params["format"]));
  }
  const json& omitted = reply.at("omitted");
  if (omitted.empty()) return;
  warn(
      fmt::format("omitted {} perfconfigs that version {} cannot hold; {} problems got a slower winner and "
                  "{} were left out",
                  omitted.size(), request.params["max_version"], reply.value("problems_with_other_winner", 0),
                  reply.value("problems_left_out", 0)));
  for (size_t index = 0; index < std::min(omitted.size(), kMostNamed); ++index)
    warn("omitted " + omitted[index].get<std::string>());
}

int run_export(Invocation& invocation) {
  Request request{.path = "/v1/export", .params = invocation.params()};
  if (const auto path = invocation.value("--update")) {
    request.method = "POST";
    request.body = LineReader(file_input(*path)).whole();
    request.params.erase("update");
    request.params["file"] = *path;
  }
  const auto folder = invocation.value("--out");
  if (is_config_file_format(request.params["format"])) {
    if (!folder || folder->empty())
      throw InputError(fmt::format("{} has a file for each layer; name their folder with --out",
                                   request.params["format"]));
    request.params.erase("out");
    return write_config_files(invocation.call(request).body, *folder);
  }
  if (folder)
    throw InputError("--out: only vllm and sglang write a folder; the others go to standard output");
  invocation.call(request, [](std::string_view text) { fmt::print("{}", text); });
  if (std::fflush(stdout) != 0)
    throw std::system_error(errno, std::generic_category(), "cannot write the export");
  report_omissions(invocation, request);
  return 0;
}

const AddCommand kProblems({
    .name = "problems",
    .summary = "Print the distinct problems in lists, models, logs or result files",
    .examples = {"tiletune problems tier1-gemm-configs",
                 "tiletune problems config.json --tp 8 --tokens 1,16,2048 --weights",
                 "tiletune problems model.onnx --dim batch=8 --dim sequence=384"},
    .groups = kJsonOption,
    .options = with_workload_options({{"FILE", "FILE", "a file, or - for standard input", true, true},
                                      {"--weights", "", "print each problem's -weight: how often it runs"},
                                      {"--arch", "ARCH",
                                       "an omitted type means those that rocMLIR tunes on this arch"}}),
    .run = run_problems,
});

const AddCommand kExplain({
    .name = "explain",
    .summary = "Name a perfconfig's fields, and give its canonical spelling",
    .examples = {"tiletune explain v2:128,128,8,32,16,16,1,1,1 --kernels rocmlir --arch gfx942 --op gemm "
                 "--dtype f16"},
    .groups = kServiceOptions | kJsonOption | kKernelsOption | kBuildOption | kDeviceOptions,
    .options = {{"PERFCONFIG", "PERFCONFIG", "in any known version", true},
                op_option(),
                {"--dtype", "TYPE", "the input type, such as f16"},
                {"--problem", "LINE",
                 "in place of --op and --dtype; also says whether a built-in config applies"}},
    .run = run_explain,
});

const AddCommand kImport({
    .name = "import",
    .summary = "Read the files of rocMLIR, MIGraphX, vLLM or SGLang, snapshots or another database",
    .examples = {"tiletune import gemm.tsv gemm.tsv.debug.gz", "tiletune import --replace retuned.tsv",
                 "tiletune import --skip-bad problem_cache.json",
                 "tiletune import vllm/model_executor/layers/fused_moe/configs"},
    .groups = kServiceOptions | kJsonOption,
    .options = {{"FILE", "FILE", "a file, a folder of vLLM's or SGLang's files, or - for standard input",
                 true, true},
                {"--skip-bad", "", "take the good rows of a file that has bad ones, and list those"},
                kSkipNames,
                kCarryNames,
                {"--replace", "", "supersede what earlier imports say of the file's problems"},
                {"--kernels", "SET", "the kernel set (default: what the file or its perfconfigs say)"},
                {"--build", "BUILD", "the build that the results are of"},
                {"--name", "NAME", "the device's model name"},
                {"--hidden", "N", "vllm, sglang: the hidden size of the files for experts"},
                {"--topk", "N", "vllm, sglang: their experts for each token"},
                {"--no-train", "", "leave the ranking models as they are"}},
    .run = run_import,
});

const std::string kExportedFormats = exported_format_names();

const AddCommand kExport({
    .name = "export",
    .summary = "Write results as rocMLIR, MIGraphX, vLLM or SGLang reads them",
    .examples = {"tiletune export --format tsv --kernels rocmlir --arch gfx942 > gemm.tsv",
                 "tiletune export --format rocmlir-inc --update QuickTuningPerfconfigs.inc > new.inc",
                 "tiletune export --format vllm --out tuned_configs"},
    .groups = kServiceOptions | kKernelsOption | kAnyDeviceOptions | kBuildOption | kMergeOption,
    .options =
        {{"--format", "FORMAT", kExportedFormats, true},
         {"--op", "OP", "only this operation"},
         {"--max-version", "N", "spell configs for a compiler that knows versions up to N"},
         {"--target-name", "NAME",
          "migraphx: also write keys for this full name, such as gfx942:sramecc+:xnack-"},
         {"--form", "FORM", "migraphx: flat or by-device (default: as imported, or else flat)"},
         {"--update", "FILE", "rocmlir-inc: start from this file, and leave its other lists alone"},
         {"--size", "N", "rocmlir-inc: the most configs in a list (default 30)"},
         {"--cover", "FRACTION",
          "rocmlir-inc: the smallest lists that reach this much of every problem's best"},
         {"--no-splitk", "", "rocmlir-inc: leave out configs that split K"},
         {"--out", "FOLDER", "vllm, sglang: write the files here. Other formats go to standard output"},
         {"--device-name", "NAME", "vllm, sglang: the device in the files' names (default: as stored)"},
         {"--hidden", "N", "vllm, sglang: leave out layers with another hidden size"},
         {"--topk", "N", "vllm, sglang: leave out layers with another count of experts for each token"}},
    .run = run_export,
});

}  // namespace
}  // namespace tiletune
