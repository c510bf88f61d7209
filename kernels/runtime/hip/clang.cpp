#include "kernels/runtime/hip/clang.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <filesystem>
#include <sstream>

#include "base/environment.hpp"
#include "base/files.hpp"
#include "base/process.hpp"
#include "kernels/runtime/compiler.hpp"

namespace tiletune {
namespace {

namespace fs = std::filesystem;

TemporaryFolder work_folder() try {
  return TemporaryFolder(fs::path(environment_variable("TMPDIR", "/tmp")) / "tiletune-clang");
} catch (const std::system_error& error) {
  throw CompileError(fmt::format("cannot create a folder for clang in TMPDIR: {}", error.code().message()));
}

// Returns clang's output. clang stays in this process group, so that killing a worker kills its compilers.
std::string run_clang(const std::vector<std::string>& words, std::string_view input) try {
  FinishedProgram finished = run_to_end({words}, input, kOwnProcessGroup);
  if (!finished.succeeded)
    throw CompileError(fmt::format("{} failed: {}{}", words[0], finished.output, finished.errors));
  return std::move(finished.output);
} catch (const std::system_error& error) {
  throw CompileError(fmt::format("cannot run {}: {}", words[0], error.code().message()));
}

}  // namespace

std::vector<std::string> rocm_folders() {
  std::vector<std::string> folders;
  for (const char* variable : {"ROCM_PATH", "HIP_PATH"}) {
    if (const auto folder = environment_variable(variable); !folder.empty()) folders.emplace_back(folder);
  }
  folders.emplace_back("/opt/rocm");
  return folders;
}

std::vector<Clang> Clang::installed() {
  if (const auto named = environment_variable("TILETUNE_CLANG"); !named.empty())
    return {Clang(std::string(named))};
  std::vector<Clang> found;
  const auto add_if_present = [&](const std::string& path) {
    if (access(path.c_str(), X_OK) == 0) found.emplace_back(path);
  };
  for (const std::string& folder : rocm_folders()) add_if_present(folder + "/llvm/bin/clang");

  constexpr int kNewest = 30;
  constexpr int kOldest = 17;
  const std::string search_path(environment_variable("PATH", "/usr/bin"));
  for (int version = kNewest; version >= kOldest - 1; --version) {
    const std::string name = version >= kOldest ? fmt::format("clang-{}", version) : "clang";
    std::istringstream folders(search_path);
    for (std::string folder; std::getline(folders, folder, ':');) {
      if (!folder.empty()) add_if_present(fmt::format("{}/{}", folder, name));
    }
  }
  return found;
}

std::string Clang::version() const {
  const std::string printed = run_clang({program_, "-dumpversion"}, "");
  return printed.substr(0, printed.find('\n'));
}

std::string Clang::compile(const std::vector<std::string>& flags, const std::string& text) const {
  const TemporaryFolder folder = work_folder();
  std::vector<std::string> words{program_};
  words.insert(words.end(), flags.begin(), flags.end());
  words.insert(words.end(), {"-", "-o", folder / "output"});
  run_clang(words, text);
  return read_if_there(folder / "output").value_or("");
}

}  // namespace tiletune
