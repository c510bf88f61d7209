#include <sched.h>

// muParser links the OpenMP runtime. Where OMP_PROC_BIND or OMP_PLACES is set, as on many clusters, that pins
// the process to one core as it loads, and every runner and compiler would inherit the pin. This undoes it.
namespace {

cpu_set_t cores_at_start;

void note_cores(int /*count*/, char** /*arguments*/, char** /*environment*/) {
  sched_getaffinity(0, sizeof(cores_at_start), &cores_at_start);
}

// This runs before the libraries' initializers, and the next after them.
__attribute__((section(".preinit_array"), used)) constexpr auto kNoteCores = &note_cores;

__attribute__((constructor)) void restore_cores() {
  cpu_set_t now;
  if (sched_getaffinity(0, sizeof(now), &now) == 0 && !CPU_EQUAL(&now, &cores_at_start))
    sched_setaffinity(0, sizeof(cores_at_start), &cores_at_start);
}

}  // namespace
