#include "kernels/runtime/hip/compilers.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>

#include "base/environment.hpp"
#include "base/error.hpp"
#include "base/text.hpp"
#include "kernels/runtime/hip/clang.hpp"
#include "kernels/runtime/runtimes.hpp"

namespace tiletune {
namespace hip {

// The metadata is a MessagePack map, in which a key is followed by its value.
int figure_of(std::string_view image, std::string_view key) {
  constexpr unsigned kShortString = 0xa0;
  constexpr unsigned kOneByteNumber = 0xcc;  // The tags for two- and four-byte numbers are the next two.
  const size_t at = image.find(static_cast<char>(kShortString + key.size()) + std::string(key));
  if (at == std::string_view::npos) return 0;
  const std::string_view value = image.substr(at + 1 + key.size());
  const unsigned tag = value.empty() ? 0 : static_cast<unsigned char>(value[0]);
  if (tag < kOneByteNumber || tag > kOneByteNumber + 2) return static_cast<int>(tag);
  unsigned number = 0;
  for (const unsigned char byte : value.substr(1, 1U << (tag - kOneByteNumber))) number = number << 8 | byte;
  return static_cast<int>(number);
}

namespace {

// The arch and its features as the compilers spell them. hiprtc crashes on a feature that the arch lacks.
std::string checked_target(const std::string& target_name) {
  const std::string arch = canonical_arch(target_name);
  const std::string name = lower_case(trimmed(target_name));
  const Arch& features = arch_named(arch);
  const size_t arch_start = name.find(arch);  // A product's name has none, and its features follow a colon.
  std::string rest = name.substr(arch_start != std::string::npos ? arch_start + arch.size()
                                                                 : std::min(name.find(':'), name.size()));
  std::string target = arch;
  for (const auto& [feature, exists] :
       {std::pair{":sramecc", features.has_sramecc}, {":xnack", features.has_xnack}}) {
    const size_t at = std::min(rest.find(feature + std::string("+")), rest.find(feature + std::string("-")));
    if (!exists || at == std::string::npos) continue;
    target += rest.substr(at, std::strlen(feature) + 1);
    rest.erase(at, std::strlen(feature) + 1);
  }
  if (!rest.empty()) throw InputError(fmt::format("{} has no feature '{}'", arch, rest));
  return target;
}

class ClangCompiler final : public Compiler {
 public:
  ClangCompiler(Clang clang, const std::string& target)
      : clang_(std::move(clang)),
        version_("clang-" + clang_.version()),
        // ROCm 6 loads code objects up to version 5, and newer clangs write 6 unless told.
        flags_{"-x",
               "hip",
               "--offload-device-only",
               "--no-gpu-bundle-output",
               "--offload-arch=" + target,
               "-nogpulib",
               "-nogpuinc",
               "-mcode-object-version=5",
               "-std=c++20",
               "-O3"} {}

  std::string version() const override { return version_; }
  std::string options() const override { return fmt::to_string(fmt::join(flags_, " ")); }
  CodeObject compile(const KernelSource& source) const override {
    return code_object_of(clang_.compile(flags_, source.text));
  }
  bool has_device_library() const override { return false; }

 private:
  Clang clang_;
  std::string version_;
  std::vector<std::string> flags_;
};

// The image from one kernel's figures on. A kernel's keys are sorted, and this is the first that we read.
std::string_view from_figures_of(std::string_view image, const std::string& symbol) {
  constexpr std::string_view kFirstKey = ".group_segment_fixed_size";
  // The byte before the name ends a MessagePack string's header, which tells "norm" from "slow_norm".
  const std::string name = symbol + ".kd";
  const auto header = static_cast<char>(name.size() < 32 ? 0xa0 + name.size() : name.size());
  const size_t at = image.rfind(kFirstKey, image.find(header + name));
  return at == std::string_view::npos ? image : image.substr(at - 1);
}

}  // namespace

CodeObject code_object_of(std::string image, std::string symbol) {
  const std::string_view figures = symbol.empty() ? image : from_figures_of(image, symbol);
  CodeObject code{.registers = figure_of(figures, ".vgpr_count"),
                  .static_shared_bytes = figure_of(figures, ".group_segment_fixed_size"),
                  .spilled_bytes = figure_of(figures, ".private_segment_fixed_size"),
                  .symbol = std::move(symbol)};
  // Scalar registers spill into lanes of vector registers, not memory. Ignore the few bytes that LLVM still
  // reserves.
  constexpr int kMostUnusedBytes = 68;
  if (code.spilled_bytes <= kMostUnusedBytes && figure_of(figures, ".sgpr_spill_count") > 0 &&
      figure_of(figures, ".vgpr_spill_count") == 0) {
    code.spilled_bytes = 0;
  }
  code.image = std::move(image);
  return code;
}

std::unique_ptr<Compiler> make_clang_compiler(const std::string& target) {
  const KernelSource probe{"probe", "extern \"C\" __attribute__((global)) void probe() {}"};
  std::string first_failure;
  for (const Clang& clang : Clang::installed()) {
    try {
      auto compiler = std::make_unique<ClangCompiler>(clang, target);
      compile_cached(*compiler, probe);
      return compiler;
    } catch (const CompileError& error) {
      const std::string_view what = error.what();
      if (first_failure.empty()) first_failure = what.substr(0, what.find('\n'));
    }
  }
  throw CompileError(first_failure.empty() ? "clang is not installed" : first_failure);
}

}  // namespace hip

std::unique_ptr<Compiler> make_amd_compiler(const std::string& target_name) {
  const std::string target = hip::checked_target(target_name);
  if (!environment_variable("TILETUNE_CLANG").empty()) return hip::make_clang_compiler(target);
  try {
    return hip::make_hiprtc_compiler(target);
  } catch (const CompileError& without_hiprtc) {
    try {
      return hip::make_clang_compiler(target);
    } catch (const CompileError& without_clang) {
      throw CompileError(
          fmt::format("kernels for {} need ROCm's hiprtc (set ROCM_PATH), or clang and lld: {}; {}", target,
                      without_hiprtc.what(), without_clang.what()));
    }
  }
}

}  // namespace tiletune
