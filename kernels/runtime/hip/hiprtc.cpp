#include <fmt/format.h>

#include <algorithm>
#include <filesystem>

#include "base/shared_library.hpp"
#include "kernels/runtime/hip/api.hpp"
#include "kernels/runtime/hip/compilers.hpp"

namespace tiletune::hip {
namespace {

using Program = struct OpaqueHiprtcProgram*;

struct Hiprtc {
  const char* (*error_string)(int);
  int (*create)(Program*, const char*, const char*, int, const char* const*, const char* const*);
  int (*destroy)(Program*);
  int (*compile)(Program, int, const char* const*);
  int (*log_size)(Program, size_t*);
  int (*log)(Program, char*);
  int (*code_size)(Program, size_t*);
  int (*code)(Program, char*);
  int (*add_name)(Program, const char*);
  int (*lowered_name)(Program, const char*, const char**);
  std::string release;
  std::vector<std::string> arches;
};

// hiprtcVersion returns 9.0 in every release, so take the version from the library's file name.
std::string release_of(const std::filesystem::path& library) {
  std::error_code ignored;
  const std::string name = std::filesystem::canonical(library, ignored).filename();
  const size_t suffix = name.find(".so.");
  if (suffix != std::string::npos) return name.substr(suffix + 4);
  return fmt::format("of-{}-bytes", std::filesystem::file_size(library, ignored));
}

// hiprtc crashes on an arch that it does not know, so first ask its backend, comgr, which ones it supports.
std::vector<std::string> known_arches(const SharedLibrary& hiprtc, const std::filesystem::path& folder) {
  std::vector<std::string> names;
  for (const std::filesystem::path& place : {folder, std::filesystem::path()}) {
    for (const char* name : {"libamd_comgr.so", "libamd_comgr.so.3", "libamd_comgr.so.2"})
      names.push_back(place / name);
  }
  const SharedLibrary comgr =
      hiprtc.find("amd_comgr_get_isa_count") != nullptr ? hiprtc : SharedLibrary(names);
  int (*isa_count)(size_t*) = nullptr;
  int (*isa_name)(size_t, const char**) = nullptr;
  comgr.bind(isa_count, "amd_comgr_get_isa_count");
  comgr.bind(isa_name, "amd_comgr_get_isa_name");
  size_t count = 0;
  isa_count(&count);
  std::vector<std::string> arches;
  for (size_t index = 0; index < count; ++index) {
    if (const char* name = nullptr; isa_name(index, &name) == 0) arches.push_back(canonical_arch(name));
  }
  return arches;
}

Hiprtc load_hiprtc() try {
  const SharedLibrary library(library_names("libhiprtc"));
  Hiprtc api{};
  library.bind(api.error_string, "hiprtcGetErrorString");
  library.bind(api.create, "hiprtcCreateProgram");
  library.bind(api.destroy, "hiprtcDestroyProgram");
  library.bind(api.compile, "hiprtcCompileProgram");
  library.bind(api.log_size, "hiprtcGetProgramLogSize");
  library.bind(api.log, "hiprtcGetProgramLog");
  library.bind(api.code_size, "hiprtcGetCodeSize");
  library.bind(api.code, "hiprtcGetCode");
  library.bind(api.add_name, "hiprtcAddNameExpression");
  library.bind(api.lowered_name, "hiprtcGetLoweredName");
  const std::filesystem::path path = library.path_of("hiprtcCompileProgram");
  api.release = release_of(path);
  if (api.release.starts_with("5.")) throw CompileError("the installed hiprtc is older than ROCm 6");
  api.arches = known_arches(library, path.parent_path());
  return api;
} catch (const LibraryError& error) {
  throw CompileError(error.what());
}

const Hiprtc& hiprtc() {
  static const Hiprtc api = load_hiprtc();
  return api;
}

class HiprtcCompiler final : public Compiler {
 public:
  explicit HiprtcCompiler(const std::string& target) : arch_flag_("--offload-arch=" + target) {
    if (std::ranges::count(api_.arches, canonical_arch(target)) == 0) {
      throw CompileError(fmt::format("hiprtc {} does not know {}", api_.release, canonical_arch(target)));
    }
  }

  std::string version() const override { return "hiprtc-" + api_.release; }
  std::string options() const override { return fmt::to_string(fmt::join(flags(), " ")); }

  CodeObject compile(const KernelSource& source) const override {
    Program program = nullptr;
    require(api_.create(&program, source.text.c_str(), (source.entry + ".hip").c_str(), 0, nullptr, nullptr));
    const auto destroy = [this](Program owned) { api_.destroy(&owned); };
    const std::unique_ptr<OpaqueHiprtcProgram, decltype(destroy)> owner(program, destroy);
    std::vector<const char*> words = flags();
    const bool is_users = !source.user_kernel.empty();
    if (is_users) {
      require(api_.add_name(program, source.user_kernel.c_str()));
      words.push_back("-w");  // Warnings would push the error out of a stored reason.
    }
    if (api_.compile(program, static_cast<int>(words.size()), words.data()) != 0) {
      throw CompileError(fmt::format("hiprtc could not compile {}: {}", source.entry,
                                     read(program, api_.log_size, api_.log).c_str()));
    }
    const char* symbol = "";
    if (is_users) require(api_.lowered_name(program, source.user_kernel.c_str(), &symbol));
    return code_object_of(read(program, api_.code_size, api_.code), symbol);
  }

 private:
  std::vector<const char*> flags() const { return {arch_flag_.c_str(), "-std=c++20", "-O3"}; }

  void require(int status) const {
    if (status != 0) throw CompileError(fmt::format("hiprtc failed: {}", api_.error_string(status)));
  }

  std::string read(Program program, int (*get_size)(Program, size_t*), int (*get)(Program, char*)) const {
    size_t size = 0;
    require(get_size(program, &size));
    std::string bytes(size, '\0');
    if (size > 0) require(get(program, bytes.data()));
    return bytes;
  }

  const Hiprtc& api_ = hiprtc();
  std::string arch_flag_;
};

}  // namespace

std::unique_ptr<Compiler> make_hiprtc_compiler(const std::string& target) {
  return std::make_unique<HiprtcCompiler>(target);
}

}  // namespace tiletune::hip
