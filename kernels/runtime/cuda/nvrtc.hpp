#pragma once

#include <cstddef>
#include <string>
#include <vector>

// Finds and loads NVRTC. A machine often has several: the toolkit's, and one for each Python environment.
namespace tiletune::cuda {

using NvrtcProgram = struct OpaqueNvrtcProgram*;

struct Nvrtc {
  const char* (*error_string)(int);
  int (*create)(NvrtcProgram*, const char*, const char*, int, const char* const*, const char* const*);
  int (*destroy)(NvrtcProgram*);
  int (*compile)(NvrtcProgram, int, const char* const*);
  int (*log_size)(NvrtcProgram, size_t*);
  int (*log)(NvrtcProgram, char*);
  int (*cubin_size)(NvrtcProgram, size_t*);
  int (*cubin)(NvrtcProgram, char*);
  int (*add_name)(NvrtcProgram, const char*);
  int (*lowered_name)(NvrtcProgram, const char*, const char**);
  std::string folder;  // The library's.
  int major = 0;
  int minor = 0;
};

// Where to look, in order: CUDA_HOME and CUDA_PATH; a copy that is already loaded, such as PyTorch's; the
// loader's search path; the toolkits in /usr/local; the Python environments on PATH.
std::vector<std::string> nvrtc_names();

// The first of `names` that knows the arch, and whose code a driver for this major version of CUDA can load.
// A `driver_major` of 0 allows any. Throws CompileError, which says why each was passed over.
Nvrtc choose_nvrtc(const std::vector<std::string>& names, const std::string& arch, int driver_major);

}  // namespace tiletune::cuda
