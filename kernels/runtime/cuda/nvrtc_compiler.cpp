#include <fmt/format.h>

#include <algorithm>
#include <charconv>

#include "kernels/runtime/cuda/nvrtc.hpp"
#include "kernels/runtime/runtimes.hpp"
#include "schemas/arch.hpp"

namespace tiletune {
namespace {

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
  NvrtcCompiler(cuda::Nvrtc api, const std::string& arch) : api_(std::move(api)) {
    flags_ = {"--gpu-architecture=" + arch + std::string(arch_named(arch).compiler_suffix), "--std=c++20",
              "--device-as-default-execution-space", "--ptxas-options=-v", "--diag-suppress=177"};
    // NVRTC's own cache would return code without the report that we read.
    if (std::pair(api_.major, api_.minor) >= std::pair(12, 9)) flags_.emplace_back("--no-cache");
    // A user's source may include CUDA's headers. The last folder is where CUDA 12's wheels have them.
    user_flags_ = flags_;
    user_flags_.emplace_back("--disable-warnings");
    for (const char* folder : {"../include", "../include/cccl", "../../cuda_runtime/include"})
      user_flags_.push_back(fmt::format("--include-path={}/{}", api_.folder, folder));
  }

  std::string version() const override { return fmt::format("nvrtc-{}.{}", api_.major, api_.minor); }
  std::string options() const override { return fmt::to_string(fmt::join(flags_, " ")); }

  CodeObject compile(const KernelSource& source) const override {
    cuda::NvrtcProgram program = nullptr;
    const std::string file_name = source.entry + ".cu";
    check(api_.create(&program, source.text.c_str(), file_name.c_str(), 0, nullptr, nullptr));
    const auto destroy = [this](cuda::NvrtcProgram owned) { api_.destroy(&owned); };
    const std::unique_ptr<cuda::OpaqueNvrtcProgram, decltype(destroy)> owner(program, destroy);

    const bool is_users = !source.user_kernel.empty();
    if (is_users) check(api_.add_name(program, source.user_kernel.c_str()));
    std::vector<const char*> flags;
    flags.reserve(user_flags_.size());
    for (const std::string& flag : is_users ? user_flags_ : flags_) flags.push_back(flag.c_str());
    const int status = api_.compile(program, static_cast<int>(flags.size()), flags.data());
    std::string log = read(program, api_.log_size, api_.log);
    if (status != 0)
      throw CompileError(fmt::format("NVRTC could not compile {}: {}", source.entry, log.c_str()));

    const char* symbol = "";
    if (is_users) {
      check(api_.lowered_name(program, source.user_kernel.c_str(), &symbol));
      // The report covers each kernel of the source.
      log.erase(0, log.find(fmt::format("entry function '{}'", symbol)));
      log.resize(std::min(log.size(), log.find("Compiling entry function")));
    }
    return {.image = read(program, api_.cubin_size, api_.cubin),
            .registers = figure_before(log, " registers,"),
            .static_shared_bytes = figure_before(log, " bytes smem"),
            .spilled_bytes = figure_before(log, " bytes spill stores"),
            .serialized = log.find("instructions are serialized") != std::string::npos,
            .symbol = symbol};
  }

 private:
  void check(int status) const {
    if (status != 0) throw CompileError(fmt::format("NVRTC failed: {}", api_.error_string(status)));
  }

  std::string read(cuda::NvrtcProgram program, int (*get_size)(cuda::NvrtcProgram, size_t*),
                   int (*get)(cuda::NvrtcProgram, char*)) const {
    size_t size = 0;
    check(get_size(program, &size));
    std::string bytes(size, '\0');
    check(get(program, bytes.data()));
    return bytes;
  }

  cuda::Nvrtc api_;
  std::vector<std::string> flags_;
  std::vector<std::string> user_flags_;
};

}  // namespace

std::unique_ptr<Compiler> make_nvidia_compiler(const std::string& arch, int driver_major) {
  return std::make_unique<NvrtcCompiler>(cuda::choose_nvrtc(cuda::nvrtc_names(), arch, driver_major), arch);
}

}  // namespace tiletune
