#include "db/formats/file_format.hpp"

#include <fmt/format.h>

#include "base/error.hpp"
#include "base/text.hpp"

namespace tiletune {

// Each is defined in its format's subfolder.
FileFormat onnx_format();
FileFormat rocmlir_winners_format();
FileFormat rocmlir_debug_format();
FileFormat migraphx_format();
FileFormat migraphx_sqlite_format();
FileFormat rocmlir_inc_format();
FileFormat snapshot_format();
FileFormat vllm_format();
FileFormat sglang_format();
FileFormat database_format();
FileFormat huggingface_format();
FileFormat tunableop_format();
FileFormat hipblaslt_table_format();
FileFormat aiter_table_format();
FileFormat aiter_triton_format();
FileFormat hipblaslt_log_format();
FileFormat aiter_log_format();
FileFormat plain_list_format();

std::span<const FileFormat> file_formats() {
  static const std::vector<FileFormat> formats{
      onnx_format(),
      rocmlir_winners_format(),
      rocmlir_debug_format(),
      migraphx_format(),
      migraphx_sqlite_format(),
      rocmlir_inc_format(),
      snapshot_format(),
      vllm_format(),
      sglang_format(),
      database_format(),
      huggingface_format(),
      tunableop_format(),
      hipblaslt_table_format(),
      aiter_table_format(),
      aiter_triton_format(),
      hipblaslt_log_format(),
      aiter_log_format(),
      plain_list_format(),
  };
  return formats;
}

const FileFormat* recognize_format(const Input& input, std::span<const FileFormat> formats,
                                   bool (*is_wanted)(const FileFormat&)) {
  for (const Evidence evidence : {Evidence::signature, Evidence::search, Evidence::none}) {
    for (const FileFormat& format : formats) {
      if (format.evidence == evidence && format.recognize != nullptr && is_wanted(format) &&
          format.recognize(input))
        return &format;
    }
  }
  return nullptr;
}

const FileFormat& exported_format(std::string_view name) {
  for (const FileFormat& format : file_formats()) {
    if (format.name == name && format.is_exported()) return format;
  }
  throw InputError(fmt::format("format: {} is not {}", excerpt(name), exported_format_names()));
}

std::string exported_format_names() {
  std::vector<std::string_view> names;
  for (const FileFormat& format : file_formats()) {
    if (format.is_exported()) names.push_back(format.name);
  }
  return joined_with_or(names);
}

}  // namespace tiletune
