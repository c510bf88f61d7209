#include "tests/emulator/host_module.hpp"

#include <dlfcn.h>
#include <fmt/format.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <map>
#include <mutex>
#include <span>

#include "kernels/runtime/device.hpp"

#include "base/embedded_file.hpp"

namespace tiletune {
std::span<const EmbeddedFile> emulator_sources();
}

namespace emulator {
namespace {

std::string_view embedded(std::string_view name) {
  const auto files = tiletune::emulator_sources();
  return std::ranges::find_if(files, [&](const auto& file) { return file.path.ends_with(name); })->content;
}

std::string arch_macros(const std::string& arch) {
  if (arch.starts_with("sm_"))
    return fmt::format("#define __CUDA_ARCH__ {}0\n#define EMULATED_WAVE 32\n", arch.substr(3));
  const std::string generation = arch.substr(3, arch.size() - 5);
  return fmt::format("#define __{}__ 1\n#define __GFX{}__ 1\n#define EMULATED_WAVE {}\n", arch, generation,
                     generation == "9" ? 64 : 32);
}

std::string builtins_of(const std::string& arch) {
  if (arch.starts_with("sm_")) return std::string(embedded("/nvidia_builtins.h"));
  return fmt::format("{}{}", embedded("/amd_builtins.h"), embedded("/cdna_builtins.h"));
}

// Makes a pointer of each `extern __shared__ TYPE NAME[]`, which no macro can.
std::string with_dynamic_shared(std::string text) {
  constexpr std::string_view kStart = "extern __shared__";
  for (size_t at = 0; (at = text.find(kStart, at)) != std::string::npos;) {
    const size_t brackets = text.find("[]", at);
    text.replace(brackets, 2, " = emulator::DynamicShared()");
    text.insert(text.rfind(' ', brackets - 1), "*");
    text.erase(at, kStart.size());
  }
  return text;
}

std::mutex mappings_mutex;
std::map<void*, std::span<char>> mappings;

}  // namespace

HostCompiler::HostCompiler(const std::string& arch)
    : preamble_(fmt::format("{}{}{}{}{}", arch_macros(arch), embedded("/small_float.h"),
                            embedded("/machine.h"), embedded("/host_build.h"), builtins_of(arch))) {}

std::string HostCompiler::options() const { return preamble_ + std::string(embedded("/hip_language.h")); }

tiletune::CodeObject HostCompiler::compile(const tiletune::KernelSource& source) const {
  static const std::vector<tiletune::Clang> clangs = tiletune::Clang::installed();
  if (clangs.empty()) throw tiletune::CompileError("the emulator needs clang");
  const bool is_users = !source.user_kernel.empty();
  const std::string text = fmt::format(
      "{}{}\nnamespace tt {{ extern \"C\" __attribute__((visibility(\"default\"))) const emulator::Module "
      "emulated_module = emulator::{}module_of<{}>(EMULATED_WAVE); }}\n",
      preamble_,
      is_users ? std::string(embedded("/hip_language.h")) + with_dynamic_shared(source.text) : source.text,
      is_users ? "users_" : "", is_users ? source.user_kernel : source.entry);
  return {.image = clangs.front().compile({"-x", "c++", "-std=c++20", "-O1", "-w", "-shared", "-fPIC",
                                           "-fvisibility=hidden", "-fno-strict-aliasing", "-fno-unroll-loops",
                                           "-fsanitize=alignment", "-fsanitize-trap=all", "-lm"},
                                          text)};
}

const Module& load_module(std::string_view image) {
  // The descriptor stays open: the loader would take a second library of the same name for the first.
  const int file = memfd_create("emulated-kernel", MFD_CLOEXEC);
  if (write(file, image.data(), image.size()) != std::ssize(image))
    throw tiletune::DeviceError("cannot hold a module");
  void* library = dlopen(fmt::format("/proc/self/fd/{}", file).c_str(), RTLD_NOW | RTLD_LOCAL);
  if (library == nullptr) throw tiletune::DeviceError(dlerror());
  return *static_cast<const Module*>(dlsym(library, "emulated_module"));
}

void* allocate_fenced(size_t bytes, size_t alignment) {
  const int64_t page = getpagesize();
  const size_t usable = tiletune::round_up(bytes, page);
  void* start = mmap(nullptr, usable + page, PROT_READ | PROT_WRITE,
                     MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (start == MAP_FAILED) return nullptr;
  char* fence = static_cast<char*>(start) + usable;
  mprotect(fence, page, PROT_NONE);
  void* memory = fence - tiletune::round_up(bytes, alignment);
  const std::lock_guard lock(mappings_mutex);
  mappings[memory] = {static_cast<char*>(start), usable + page};
  return memory;
}

void release_fenced(void* memory) {
  const std::lock_guard lock(mappings_mutex);
  if (const auto entry = mappings.extract(memory)) munmap(entry.mapped().data(), entry.mapped().size());
}

}  // namespace emulator
