#include "kernels/runtime/cuda/nvrtc.hpp"

#include <dlfcn.h>
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <filesystem>
#include <set>

#include "base/environment.hpp"
#include "base/shared_library.hpp"
#include "base/text.hpp"
#include "kernels/runtime/compiler.hpp"

namespace tiletune::cuda {
namespace {

namespace fs = std::filesystem;

constexpr int kOldestCuda = 12;

// The folder's entries whose names start so, the highest version first.
std::vector<fs::path> entries_of(const fs::path& folder, std::string_view start) {
  std::vector<fs::path> entries;
  std::error_code absent;
  for (const auto& entry : fs::directory_iterator(folder, absent)) {
    if (entry.path().filename().string().starts_with(start)) entries.push_back(entry.path());
  }
  std::ranges::sort(entries, [](const fs::path& one, const fs::path& other) {
    return strverscmp(one.c_str(), other.c_str()) > 0;
  });
  return entries;
}

void add_toolkit(const fs::path& home, std::vector<std::string>& names) {
  for (const char* folder : {"lib64", "lib"}) {
    for (const fs::path& library : entries_of(home / folder, "libnvrtc.so")) names.push_back(library);
  }
}

// conda installs NVRTC as a toolkit does. PyTorch's wheels bring it in nvidia/cuda_nvrtc or nvidia/cu13.
void add_python_environment(const fs::path& prefix, std::vector<std::string>& names) {
  add_toolkit(prefix, names);
  for (const fs::path& python : entries_of(prefix / "lib", "python3")) {
    for (const char* packages : {"site-packages", "dist-packages"}) {
      for (const fs::path& package : entries_of(python / packages / "nvidia", "cu"))
        add_toolkit(package, names);
    }
  }
}

bool knows_arch(const SharedLibrary& library, const std::string& arch) {
  int count = 0;
  library.function<int(int*)>("nvrtcGetNumSupportedArchs")(&count);
  std::vector<int> numbers(count);
  library.function<int(int*)>("nvrtcGetSupportedArchs")(numbers.data());
  return std::ranges::any_of(numbers, [&](int number) { return arch == fmt::format("sm_{}", number); });
}

// Throws LibraryError with the reason if this one will not do.
Nvrtc load_fitting(const SharedLibrary& library, const std::string& arch, int driver_major) {
  Nvrtc api{};
  library.function<int(int*, int*)>("nvrtcVersion")(&api.major, &api.minor);
  const fs::path path = library.path_of("nvrtcVersion");
  const auto unfit = [&](const std::string& why) {
    return LibraryError(
        fmt::format("NVRTC {}.{} in {} {}", api.major, api.minor, path.parent_path().string(), why));
  };
  if (api.major < kOldestCuda) throw unfit("is too old");
  // A driver loads the machine code of every release of its own major version, even a later one.
  if (driver_major != 0 && api.major > driver_major)
    throw unfit(fmt::format("is too new for the driver, which runs CUDA {}", driver_major));
  if (!knows_arch(library, arch)) throw unfit("does not know " + arch);

  library.bind(api.error_string, "nvrtcGetErrorString");
  library.bind(api.create, "nvrtcCreateProgram");
  library.bind(api.destroy, "nvrtcDestroyProgram");
  library.bind(api.compile, "nvrtcCompileProgram");
  library.bind(api.log_size, "nvrtcGetProgramLogSize");
  library.bind(api.log, "nvrtcGetProgramLog");
  library.bind(api.cubin_size, "nvrtcGetCUBINSize");
  library.bind(api.cubin, "nvrtcGetCUBIN");
  library.bind(api.add_name, "nvrtcAddNameExpression");
  library.bind(api.lowered_name, "nvrtcGetLoweredName");
  api.folder = fs::canonical(path).parent_path();
  // NVRTC opens this by its bare name, which off the loader's path finds only a copy that is already loaded.
  const fs::path builtins =
      path.parent_path() / fmt::format("libnvrtc-builtins.so.{}.{}", api.major, api.minor);
  dlopen(builtins.c_str(), RTLD_NOW | RTLD_LOCAL);
  return api;
}

}  // namespace

std::vector<std::string> nvrtc_names() {
  std::vector<std::string> names;
  for (const char* variable : {"CUDA_HOME", "CUDA_PATH"}) {
    if (const auto home = environment_variable(variable); !home.empty()) add_toolkit(home, names);
  }
  std::ranges::copy(loaded_copies("libnvrtc"), std::back_inserter(names));
  names.insert(names.end(), {"libnvrtc.so.13", "libnvrtc.so.12", "libnvrtc.so"});
  add_toolkit("/usr/local/cuda", names);
  for (const fs::path& home : entries_of("/usr/local", "cuda-")) add_toolkit(home, names);
  for (const fs::path programs : split(environment_variable("PATH"), ':')) {
    if (programs.is_absolute()) add_python_environment((programs / "..").lexically_normal(), names);
  }
  return names;
}

Nvrtc choose_nvrtc(const std::vector<std::string>& names, const std::string& arch, int driver_major) {
  std::set<std::string> reasons;
  for (const std::string& name : names) {
    try {
      return load_fitting(SharedLibrary({name}), arch, driver_major);
    } catch (const AbsentLibrary&) {
      continue;
    } catch (const LibraryError& error) {
      reasons.insert(error.what());
    }
  }
  if (reasons.empty()) reasons.insert("none is installed");
  throw CompileError(fmt::format("NVIDIA kernels need NVRTC from CUDA {} (set CUDA_HOME): {}",
                                 driver_major == kOldestCuda ? "12" : "12 or 13", fmt::join(reasons, "; ")));
}

}  // namespace tiletune::cuda
