#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "schemas/ops/named.hpp"

// The names of vLLM's and SGLang's config files. A name gives a device, and a problem without its token
// count.
namespace tiletune {

// Each is a kernel set, and the format in which that program reads its configs.
inline constexpr std::string_view kVllm = "vllm";
inline constexpr std::string_view kSglang = "sglang";

constexpr bool is_config_file_format(std::string_view name) { return name == kVllm || name == kSglang; }

inline constexpr std::string_view kFusedMoeOp = "fused_moe";
inline constexpr std::string_view kBlockMatmulOp = "block_matmul";

inline constexpr const char* kTokensKey = "M";
// A layer has these two, and a name does not.
inline constexpr const char* kHiddenKey = "hidden";
inline constexpr const char* kTopkKey = "topk";
// SGLang's configs for only the second gemm have this flag.
inline constexpr const char* kDownKey = "down";

struct ConfigFileName {
  std::string op;
  NamedFlags flags;
  std::string device;  // With spaces for the name's underscores.
};

// Whether the path's last part starts and ends as such a name does.
bool looks_like_config_file(std::string_view path);

// kSglang if the name or its folder shows that, and otherwise kVllm.
std::string_view consumer_of(std::string_view path);

// SGLang has a folder for each version of Triton, such as triton_3_4_0. Empty for a file in any other.
std::string triton_folder_of(std::string_view path);

// Throws InputError.
ConfigFileName parse_config_file_name(std::string_view path);

// The name under which the consumer looks for such problems. Flags that no name has are ignored. It never has
// a folder in it. Throws InputError if there is no such name.
std::string config_file_name(const ConfigFileName& name, std::string_view consumer);

// Whether the name could be one of `config_file_name`'s, and so stays inside a folder.
bool is_safe_config_file_name(std::string_view name);

}  // namespace tiletune
