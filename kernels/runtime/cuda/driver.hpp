#pragma once

#include <cstddef>
#include <cstdint>

#include "kernels/runtime/device.hpp"

// The part of the CUDA driver's ABI (12.0 and newer) that we use, declared here so that building needs no
// toolkit. tests/kernels/cuda checks it against cuda.h where that is installed.
namespace tiletune::cuda {

using Status = int;
using Context = struct OpaqueContext*;
using Module = struct OpaqueModule*;

inline constexpr Status kOutOfMemory = 2;
inline constexpr Status kNoDevice = 100;

inline constexpr int kMultiprocessorCount = 16;
inline constexpr int kL2CacheSize = 38;
inline constexpr int kCapabilityMajor = 75;
inline constexpr int kCapabilityMinor = 76;
inline constexpr int kMostSharedPerBlock = 97;

inline constexpr int kFunctionStaticShared = 1;
inline constexpr int kFunctionMostDynamicShared = 8;

inline constexpr unsigned kHostPortableAndMapped = 1 | 2;
inline constexpr unsigned kStreamNonBlocking = 1;
inline constexpr int kCaptureRelaxed = 2;

inline constexpr int kLaunchClusterDimension = 4;
inline constexpr int kLaunchOverlapsPrevious = 6;

inline constexpr int kSwizzle128 = 3;
inline constexpr int kPromoteTo128 = 2;
inline constexpr int kPromoteTo256 = 3;

struct LaunchAttribute {
  int id;
  alignas(8) unsigned value[16];
};

struct LaunchConfig {
  unsigned grid[3];
  unsigned block[3];
  unsigned shared_bytes;
  Stream stream;
  LaunchAttribute* attributes;
  unsigned attribute_count;
};

struct Driver {
  Status (*init)(unsigned);
  Status (*error_string)(Status, const char**);
  Status (*device_count)(int*);
  Status (*device_get)(int*, int);
  Status (*device_name)(char*, int, int);
  Status (*device_attribute)(int*, int, int);
  Status (*device_uuid)(uint8_t*, int);
  Status (*device_memory)(size_t*, int);
  Status (*retain_primary_context)(Context*, int);
  Status (*get_context)(Context*);
  Status (*set_context)(Context);
  Status (*memory_info)(size_t*, size_t*);
  Status (*allocate)(void**, size_t);
  Status (*release)(void*);
  Status (*allocate_host)(void**, size_t, unsigned);
  Status (*release_host)(void*);
  Status (*copy)(void*, const void*, size_t, Stream);
  Status (*fill)(void*, uint8_t, size_t, Stream);
  Status (*create_stream)(Stream*, unsigned);
  Status (*destroy_stream)(Stream);
  Status (*synchronize_stream)(Stream);
  Status (*stream_is_capturing)(Stream, int*);
  Status (*capture_info)(Stream, int* status, uint64_t* id, void** graph, void* const** last_nodes,
                         size_t* count);
  Status (*exchange_capture_mode)(int*);
  Status (*create_event)(Event*, unsigned);
  Status (*destroy_event)(Event);
  Status (*record_event)(Event, Stream);
  Status (*elapsed_milliseconds)(float*, Event, Event);
  Status (*load_module)(Module*, const void*);
  Status (*get_function)(Function*, Module, const char*);
  Status (*get_function_attribute)(int*, int, Function);
  Status (*set_function_attribute)(Function, int, int);
  Status (*launch)(const LaunchConfig*, Function, void**, void**);
  Status (*most_active_clusters)(int*, Function, const LaunchConfig*);
  Status (*encode_tensor_map)(void* map, int type, uint32_t rank, const void* base, const uint64_t* sizes,
                              const uint64_t* strides, const uint32_t* box, const uint32_t* steps,
                              int interleave, int swizzle, int l2_promotion, int fill);
};

// Loads and initializes the driver on first use. Throws DeviceError if it cannot.
const Driver& driver();

// The major version of CUDA that the driver runs, or 0 if there is no driver. It initializes nothing.
int driver_major();

// Throws DeviceError or OutOfMemory, naming the action that failed.
void check(Status status, const char* action);

// How many blocks of this shape the current device can run at once.
int most_resident_blocks(Function function, const LaunchShape& shape);

}  // namespace tiletune::cuda
