#include <dlfcn.h>

#include <cstdlib>
#include <cstring>

// An NVRTC that can only say what it is. A copy named libnvrtc.so.12.4 is release 12.4. It knows sm_90, and
// from 12.8 on also sm_120.
namespace {

int read_version(int* major, int* minor) {
  Dl_info place{};
  dladdr(reinterpret_cast<void*>(&read_version), &place);
  char* dot = nullptr;
  *major = static_cast<int>(std::strtol(std::strstr(place.dli_fname, ".so.") + 4, &dot, 10));
  *minor = static_cast<int>(std::strtol(dot + 1, nullptr, 10));
  return 0;
}

bool knows_blackwell() {
  int major = 0;
  int minor = 0;
  read_version(&major, &minor);
  return major > 12 || minor >= 8;
}

}  // namespace

extern "C" {

int nvrtcVersion(int* major, int* minor) { return read_version(major, minor); }

int nvrtcGetNumSupportedArchs(int* count) {
  *count = knows_blackwell() ? 2 : 1;
  return 0;
}

int nvrtcGetSupportedArchs(int* arches) {
  arches[0] = 90;
  if (knows_blackwell()) arches[1] = 120;
  return 0;
}

// These are looked up, and never called.
void nvrtcGetErrorString() {}
void nvrtcCreateProgram() {}
void nvrtcDestroyProgram() {}
void nvrtcCompileProgram() {}
void nvrtcGetProgramLogSize() {}
void nvrtcGetProgramLog() {}
void nvrtcGetCUBINSize() {}
void nvrtcGetCUBIN() {}
void nvrtcAddNameExpression() {}
void nvrtcGetLoweredName() {}
}
