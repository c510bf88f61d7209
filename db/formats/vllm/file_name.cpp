#include "db/formats/vllm/file_name.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <optional>

#include "base/error.hpp"
#include "base/text.hpp"

namespace tiletune {
namespace {

constexpr const char* kBlockShapeKey = "block_shape";
constexpr const char* kPerChannelKey = "per_channel_quant";
constexpr std::string_view kPerChannelPart = ",per_channel_quant=True";
constexpr std::string_view kDownPart = "_down";
constexpr std::string_view kJsonExtension = ".json";
// File systems take 255 bytes, and a file is written under a longer name first.
constexpr size_t kLongestFileName = 200;

bool take_prefix(std::string_view& text, std::string_view prefix) {
  if (!text.starts_with(prefix)) return false;
  text.remove_prefix(prefix.size());
  return true;
}

bool take_suffix(std::string_view& text, std::string_view suffix) {
  if (!text.ends_with(suffix)) return false;
  text.remove_suffix(suffix.size());
  return true;
}

std::string_view take_until(std::string_view& text, char stop) {
  const std::string_view taken = text.substr(0, text.find(stop));
  text.remove_prefix(taken.size());
  return taken;
}

std::string_view last_part(std::string_view path) { return path.substr(path.rfind('/') + 1); }

std::string_view unzipped_name(std::string_view path) {
  std::string_view name = last_part(path);
  take_suffix(name, ".gz");
  return name;
}

// As Python prints a number, since the consumers compare names as text.
std::string checked_size(std::string_view what, std::string_view text) {
  const auto size = to_integer(text);
  if (!size || *size < 1 || *size > kLargestSize || std::to_string(*size) != text)
    throw InputError(fmt::format("{} must be a size, not {}", what, excerpt(text)));
  return std::string(text);
}

std::string checked_type(std::string_view text) {
  if (!is_identifier(text)) throw InputError(fmt::format("{} is not a type's name", excerpt(text)));
  return std::string(text);
}

std::string checked_device(std::string_view text) {
  if (text.empty()) throw InputError("the device has no name");
  if (std::ranges::any_of(text, [](char c) { return c < ' ' || c > '~' || c == ',' || c == '\\'; })) {
    throw InputError(fmt::format("the device's name {} must be printable ASCII without commas or backslashes",
                                 excerpt(text)));
  }
  return std::string(text);
}

std::string type_flag_of(std::optional<std::string_view> dtype) {
  if (!dtype) return "bf16";
  if (*dtype == "bf16" || *dtype == "f16" || *dtype == "f32") {
    throw InputError(
        fmt::format("no program looks for dtype={}: it is float32, or left out for 16-bit floats", *dtype));
  }
  return *dtype == "float32" ? "f32" : checked_type(*dtype);
}

std::string dtype_part(std::string_view type) {
  if (type == "bf16" || type == "f16") return "";
  return ",dtype=" + (type == "f32" ? "float32" : checked_type(type));
}

std::string block_shape_part(std::string_view shape, std::string_view consumer) {
  const auto sizes = split(shape, 'x');
  if (sizes.size() != 2)
    throw InputError(fmt::format("-block_shape is written as 128x128, not {}", excerpt(shape)));
  return fmt::format(",block_shape=[{},{}{}]", checked_size(kBlockShapeKey, sizes[0]),
                     consumer == kSglang ? " " : "", checked_size(kBlockShapeKey, sizes[1]));
}

bool is_flag_set(const NamedFlags& flags, const char* key) {
  const auto found = flags.find(key);
  if (found == flags.end()) return false;
  if (found->second != "true") throw InputError(fmt::format("-{} must be true or left out", key));
  return true;
}

}  // namespace

bool looks_like_config_file(std::string_view path) {
  const std::string_view name = unzipped_name(path);
  return (name.starts_with("E=") || name.starts_with("N=")) && name.ends_with(kJsonExtension);
}

std::string_view consumer_of(std::string_view path) {
  const std::string_view name = unzipped_name(path);
  const bool is_sglang = name.find(", ") != std::string_view::npos ||
                         name.find(kPerChannelPart) != std::string_view::npos ||
                         name.ends_with("_down.json") || !triton_folder_of(path).empty();
  return is_sglang ? kSglang : kVllm;
}

std::string triton_folder_of(std::string_view path) {
  path.remove_suffix(last_part(path).size());
  take_suffix(path, "/");
  std::string_view version = last_part(path);
  const bool is_version = take_prefix(version, "triton_") && !version.empty() &&
                          std::ranges::all_of(version, [](char c) { return is_digit(c) || c == '_'; });
  return std::string(is_version ? last_part(path) : "");
}

ConfigFileName parse_config_file_name(std::string_view path) {
  if (!looks_like_config_file(path)) {
    throw InputError(
        "only its name says what a config file is for, so it must keep one such as "
        "E=8,N=3584,device_name=NVIDIA_H200.json");
  }
  std::string_view rest = unzipped_name(path);
  take_suffix(rest, kJsonExtension);
  const bool is_moe = rest.starts_with("E=");
  ConfigFileName name{.op = std::string(is_moe ? kFusedMoeOp : kBlockMatmulOp)};
  if (is_moe && take_suffix(rest, kDownPart)) name.flags[kDownKey] = "true";
  if (is_moe && take_suffix(rest, kPerChannelPart)) name.flags[kPerChannelKey] = "true";

  const auto value_after = [&](std::string_view prefix) {
    if (!take_prefix(rest, prefix))
      throw InputError(fmt::format("its name has {} where {} belongs", excerpt(rest), excerpt(prefix)));
    return take_until(rest, ',');
  };
  const std::string first = is_moe ? "E" : "N";
  const std::string second = is_moe ? "N" : "K";
  name.flags[first] = checked_size(first, value_after(first + '='));
  name.flags[second] = checked_size(second, value_after(',' + second + '='));
  name.device = checked_device(value_after(",device_name="));
  if (name.device.find(' ') != std::string::npos)
    throw InputError(fmt::format("the device's name {} has a space, as a copy's may", excerpt(name.device)));
  std::ranges::replace(name.device, '_', ' ');
  const bool has_dtype = !is_moe || rest.starts_with(",dtype=");
  name.flags["t"] = type_flag_of(has_dtype ? std::optional(value_after(",dtype=")) : std::nullopt);
  if (!is_moe || rest.starts_with(",block_shape=")) {
    const std::string rows = checked_size(kBlockShapeKey, value_after(",block_shape=["));
    if (!take_prefix(rest, ", ")) take_prefix(rest, ",");
    name.flags[kBlockShapeKey] = rows + 'x' + checked_size(kBlockShapeKey, take_until(rest, ']'));
    if (!take_prefix(rest, "]")) throw InputError("its name's block_shape has no closing bracket");
  }
  if (!rest.empty()) throw InputError(fmt::format("its name has the unknown part {}", excerpt(rest)));
  config_file_name(name, kSglang);  // What is imported must be fit for an export.
  return name;
}

std::string config_file_name(const ConfigFileName& name, std::string_view consumer) {
  const auto flag = [&](const char* key) -> const std::string& {
    const auto found = name.flags.find(key);
    if (found == name.flags.end()) throw InputError(fmt::format("the file's name needs -{}", key));
    return found->second;
  };
  const auto size = [&](const char* key) { return fmt::format("{}={}", key, checked_size(key, flag(key))); };
  std::string device = name.device;
  std::ranges::replace_if(device, [](char c) { return is_blank(c) || c == '/'; }, '_');

  const bool is_moe = name.op == kFusedMoeOp;
  const std::string dtype = dtype_part(flag("t"));
  if (!is_moe && dtype.empty()) throw InputError("-t must name a quantized type, such as fp8_w8a8");
  std::string text = size(is_moe ? "E" : "N") + ',';
  text += size(is_moe ? "N" : "K") + ",device_name=";
  text += checked_device(device) + dtype;
  if (!is_moe || name.flags.contains(kBlockShapeKey))
    text += block_shape_part(flag(kBlockShapeKey), consumer);
  for (const auto& [key, part] : {std::pair(kPerChannelKey, kPerChannelPart), {kDownKey, kDownPart}}) {
    if (!is_flag_set(name.flags, key)) continue;
    if (!is_moe || consumer != kSglang)
      throw InputError(fmt::format("only SGLang's files for experts have -{}", key));
    text += part;
  }
  text += kJsonExtension;
  if (text.size() > kLongestFileName)
    throw InputError(fmt::format("the file's name is longer than {} characters", kLongestFileName));
  return text;
}

bool is_safe_config_file_name(std::string_view name) {
  return looks_like_config_file(name) &&
         std::ranges::none_of(name, [](char c) { return c < ' ' || c > '~' || c == '/' || c == '\\'; });
}

}  // namespace tiletune
