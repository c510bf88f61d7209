#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <filesystem>
#include <fstream>
#include <mutex>
#include <span>
#include <stdexcept>
#include <thread>

#include "base/environment.hpp"
#include "base/shared_library.hpp"
#include "schemas/device_key.hpp"
#include "tests/emulator/host_module.hpp"
#include "tests/emulator/stand_in.hpp"

namespace {

struct Program {
  tiletune::KernelSource source;
  std::string log;
  std::string image;
};

constexpr int kCompilationFailed = 6;

int write_size(const std::string& bytes, size_t* size) {
  *size = bytes.size();
  return 0;
}

int write_bytes(const std::string& bytes, char* to) {
  std::ranges::copy(bytes, to);
  return 0;
}

// Real code cannot run here, but its metadata gives the real registers and spills.
std::string real_code(const tiletune::KernelSource& source, int count, const char** options) {
  const std::string path(tiletune::environment_variable(emulator::kRealHiprtcVariable));
  if (path.empty()) return "";
  const tiletune::SharedLibrary real({path});
  void* program = nullptr;
  size_t size = 0;
  if (real.function<int(void**, const char*, const char*, int, void*, void*)>("hiprtcCreateProgram")(
          &program, source.text.c_str(), "kernel.hip", 0, nullptr, nullptr) != 0 ||
      real.function<int(void*, int, const char**)>("hiprtcCompileProgram")(program, count, options) != 0 ||
      real.function<int(void*, size_t*)>("hiprtcGetCodeSize")(program, &size) != 0) {
    throw std::runtime_error("the real hiprtc refused it");
  }
  std::string code(size, '\0');
  real.function<int(void*, char*)>("hiprtcGetCode")(program, code.data());
  real.function<int(void**)>("hiprtcDestroyProgram")(&program);
  return code;
}

void meet_other_compilations(const tiletune::KernelSource& source) {
  namespace fs = std::filesystem;
  const fs::path folder = tiletune::environment_variable(emulator::kMeetingVariable);
  if (folder.empty() || !source.entry.starts_with("portable_")) return;
  std::ofstream(folder / std::to_string(gettid())) << source.entry;
  static const auto deadline = std::chrono::steady_clock::now() + std::chrono::seconds(50);
  while (std::distance(fs::directory_iterator(folder), {}) < emulator::kMeetingSize) {
    if (std::chrono::steady_clock::now() > deadline) throw std::runtime_error("too few compilations came");
    std::this_thread::sleep_for(std::chrono::milliseconds(50));
  }
}

}  // namespace

extern "C" {

int amd_comgr_get_isa_count(size_t* count) {
  *count = emulator::kStandInGpus.size();
  return 0;
}

int amd_comgr_get_isa_name(size_t index, const char** name) {
  *name = emulator::kStandInGpus.at(index).arch;
  return 0;
}

const char* hiprtcGetErrorString(int) { return "an error of the stand-in hiprtc"; }

// The program's name is its kernel's.
int hiprtcCreateProgram(Program** program, const char* text, const char* name, int, const char**,
                        const char**) {
  const std::string file = name;
  *program = new Program{{file.substr(0, file.find('.')), text}};
  return 0;
}

int hiprtcAddNameExpression(Program* program, const char* name) {
  program->source.user_kernel = name;
  return 0;
}

// A module has one kernel, which any name finds.
int hiprtcGetLoweredName(Program* program, const char*, const char** lowered) {
  *lowered = program->source.entry.c_str();
  return 0;
}

int hiprtcDestroyProgram(Program** program) {
  delete *program;
  return 0;
}

int hiprtcCompileProgram(Program* program, int count, const char** options) try {
  // The real one too holds one lock through a compilation.
  static std::mutex one_at_a_time;
  const std::lock_guard lock(one_at_a_time);
  meet_other_compilations(program->source);
  while (std::filesystem::exists(tiletune::environment_variable(emulator::kHoldVariable)))
    std::this_thread::sleep_for(std::chrono::milliseconds(10));
  std::string arch;
  for (const std::string_view option : std::span(options, count)) {
    if (option.starts_with("--offload-arch=")) arch = tiletune::canonical_arch(option);
  }
  const std::string library = compile_cached(emulator::HostCompiler(arch), program->source).image;
  emulator::ImageHeader header{.library_bytes = library.size()};
  arch.copy(header.arch, sizeof(header.arch) - 1);
  program->image = std::string(reinterpret_cast<const char*>(&header), sizeof(header)) + library +
                   real_code(program->source, count, options);
  return 0;
} catch (const std::exception& error) {
  program->log = error.what();
  return kCompilationFailed;
}

int hiprtcGetProgramLogSize(Program* program, size_t* size) { return write_size(program->log, size); }
int hiprtcGetProgramLog(Program* program, char* log) { return write_bytes(program->log, log); }
int hiprtcGetCodeSize(Program* program, size_t* size) { return write_size(program->image, size); }
int hiprtcGetCode(Program* program, char* code) { return write_bytes(program->image, code); }
}
