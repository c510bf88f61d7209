#include <fmt/format.h>

#include <charconv>

#include "base/environment.hpp"
#include "base/shared_library.hpp"
#include "kernels/runtime/runtimes.hpp"
#include "schemas/arch.hpp"

namespace tiletune {
namespace {

using Program = struct OpaqueProgram*;

struct Nvrtc {
  int (*version)(int*, int*);
  const char* (*error_string)(int);
  int (*create)(Program*, const char*, const char*, int, const char* const*, const char* const*);
  int (*destroy)(Program*);
  int (*compile)(Program, int, const char* const*);
  int (*log_size)(Program, size_t*);
  int (*log)(Program, char*);
  int (*cubin_size)(Program, size_t*);
  int (*cubin)(Program, char*);
};

std::vector<std::string> library_names() {
  std::vector<std::string> folders{""};
  for (const char* variable : {"CUDA_HOME", "CUDA_PATH"}) {
    if (const auto home = environment_variable(variable); !home.empty())
      folders.push_back(std::string(home) + "/lib64/");
  }
  folders.emplace_back("/usr/local/cuda/lib64/");
  std::vector<std::string> names;
  for (const std::string& folder : folders) {
    for (const char* name : {"libnvrtc.so.13", "libnvrtc.so.12", "libnvrtc.so"})
      names.push_back(folder + name);
  }
  return names;
}

Nvrtc load_nvrtc() try {
  const SharedLibrary library(library_names());
  Nvrtc api{};
  library.bind(api.version, "nvrtcVersion");
  library.bind(api.error_string, "nvrtcGetErrorString");
  library.bind(api.create, "nvrtcCreateProgram");
  library.bind(api.destroy, "nvrtcDestroyProgram");
  library.bind(api.compile, "nvrtcCompileProgram");
  library.bind(api.log_size, "nvrtcGetProgramLogSize");
  library.bind(api.log, "nvrtcGetProgramLog");
  library.bind(api.cubin_size, "nvrtcGetCUBINSize");
  library.bind(api.cubin, "nvrtcGetCUBIN");
  return api;
} catch (const LibraryError& error) {
  throw CompileError(
      fmt::format("NVIDIA kernels need NVRTC from CUDA 12 or 13 (set CUDA_HOME): {}", error.what()));
}

const Nvrtc& nvrtc() {
  static const Nvrtc api = load_nvrtc();
  return api;
}

// The number before a phrase of ptxas's report, such as " registers"; 0 where the phrase is absent.
int figure_before(std::string_view report, std::string_view phrase) {
  const size_t end = report.find(phrase);
  if (end == std::string_view::npos) return 0;
  const size_t start = report.find_last_not_of("0123456789", end - 1) + 1;
  int value = 0;
  std::from_chars(report.data() + start, report.data() + end, value);
  return value;
}

class NvrtcCompiler final : public Compiler {
 public:
  explicit NvrtcCompiler(const std::string& arch) {
    api_.version(&major_, &minor_);
    flags_ = {"--gpu-architecture=" + arch + std::string(arch_named(arch).compiler_suffix), "--std=c++20",
              "--device-as-default-execution-space", "--ptxas-options=-v", "--diag-suppress=177"};
    // NVRTC's own cache would return code without the report that we read.
    if (std::pair(major_, minor_) >= std::pair(12, 9)) flags_.emplace_back("--no-cache");
  }

  std::string version() const override { return fmt::format("nvrtc-{}.{}", major_, minor_); }
  std::string options() const override { return fmt::to_string(fmt::join(flags_, " ")); }

  CodeObject compile(const KernelSource& source) const override {
    Program program = nullptr;
    const std::string file_name = source.entry + ".cu";
    check(api_.create(&program, source.text.c_str(), file_name.c_str(), 0, nullptr, nullptr));
    const auto destroy = [this](Program owned) { api_.destroy(&owned); };
    const std::unique_ptr<OpaqueProgram, decltype(destroy)> owner(program, destroy);

    std::vector<const char*> flags;
    flags.reserve(flags_.size());
    for (const std::string& flag : flags_) flags.push_back(flag.c_str());
    const int status = api_.compile(program, static_cast<int>(flags.size()), flags.data());
    const std::string log = read(program, api_.log_size, api_.log);
    if (status != 0)
      throw CompileError(fmt::format("NVRTC could not compile {}: {}", source.entry, log.c_str()));

    return {.image = read(program, api_.cubin_size, api_.cubin),
            .registers = figure_before(log, " registers,"),
            .static_shared_bytes = figure_before(log, " bytes smem"),
            .spilled_bytes = figure_before(log, " bytes spill stores"),
            .serialized = log.find("instructions are serialized") != std::string::npos};
  }

 private:
  void check(int status) const {
    if (status != 0) throw CompileError(fmt::format("NVRTC failed: {}", api_.error_string(status)));
  }

  std::string read(Program program, int (*get_size)(Program, size_t*), int (*get)(Program, char*)) const {
    size_t size = 0;
    check(get_size(program, &size));
    std::string bytes(size, '\0');
    check(get(program, bytes.data()));
    return bytes;
  }

  const Nvrtc& api_ = nvrtc();
  int major_ = 0;
  int minor_ = 0;
  std::vector<std::string> flags_;
};

}  // namespace

std::unique_ptr<Compiler> make_nvidia_compiler(const std::string& target_name) {
  return std::make_unique<NvrtcCompiler>(target_name);
}

}  // namespace tiletune
