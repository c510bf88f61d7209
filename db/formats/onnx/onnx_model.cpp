// A model's problems. The ONNX library is loaded only here, so other commands start without it.

#include <fmt/format.h>

#include "base/error.hpp"
#include "base/shared_library.hpp"
#include "base/text.hpp"
#include "db/formats/file_format.hpp"
#include "db/formats/onnx/module/module.hpp"

namespace tiletune {
namespace {

std::map<std::string, int64_t> parse_dims(const std::vector<std::string>& dims) {
  std::map<std::string, int64_t> sizes;
  for (const std::string_view dim : dims) {
    const size_t equals = dim.rfind('=');
    const auto size = equals == std::string_view::npos ? std::nullopt : to_integer(dim.substr(equals + 1));
    if (!size || *size < 0 || *size > kLargestSize) {
      throw InputError(fmt::format("--dim must be a name and a size, such as batch=8, not {}", excerpt(dim)));
    }
    if (sizes.emplace(trimmed(dim.substr(0, equals)), *size).first->second != *size) {
      throw InputError(fmt::format("--dim gives {} two sizes", excerpt(dim.substr(0, equals))));
    }
  }
  return sizes;
}

// The module lies beside the program in a build tree, and under the library folder once installed.
SharedLibrary load_module() {
  const std::filesystem::path folder = std::filesystem::read_symlink("/proc/self/exe").parent_path();
  std::filesystem::path module = folder / "tiletune-onnx.so";
  if (!std::filesystem::exists(module)) module = folder / TILETUNE_MODULE_DIR / module.filename();
  return SharedLibrary({module.string()}, "reading models needs tiletune's ONNX module and the ONNX library");
}

// A model starts with the protobuf tag of field 1, its IR version. No text file starts with that byte, 0x08.
bool is_onnx_model(const Input& input) {
  ByteReader bytes(input);
  const std::string_view head = bytes.next();
  return head.starts_with('\x08') || lower_case(input.name).ends_with(".onnx");
}

void read_onnx_model(const Input& input, const ProblemFileOptions& options, Workload& workload) {
  const std::string model = ByteReader(input).rest();
  const OnnxRequest request{model, parse_dims(options.dims)};
  static const SharedLibrary module = load_module();
  OnnxReply reply;
  TILETUNE_FUNCTION(module, tiletune_onnx_problems)(&request, &reply);
  if (!reply.error.empty()) throw InputError(fmt::format("{}: {}", input.name, reply.error));
  for (const std::string& warning : reply.warnings) {
    if (options.warn) options.warn(fmt::format("{}: {}", input.name, warning));
  }
  for (const std::string& line : reply.problems) {
    try {
      workload.add(parse_problem(line));
    } catch (const InputError& error) {
      throw InputError(fmt::format("{}: {}: {}", input.name, line, error.what()));
    }
  }
}

}  // namespace

FileFormat onnx_format() {
  return {.name = "onnx",
          .description = "an ONNX model",
          .recognize = is_onnx_model,
          .read_problems = read_onnx_model};
}

}  // namespace tiletune
