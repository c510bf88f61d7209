#pragma once

#include <tiletune/tiletune.h>

#include <cstdint>
#include <string_view>

#include "kernels/attention/launch.hpp"
#include "kernels/gemm/plan.hpp"

// Checks of the C API's arguments. All throw InputError, naming the field.
namespace tiletune {

[[noreturn]] void refuse(std::string_view name, std::string_view cause);

int64_t positive(int64_t size, std::string_view name);
DataType type_of(const tiletune_tensor& tensor, std::string_view name);
int32_t code_of(DataType type);  // Its tiletune_type.

struct Extents {
  int64_t batches, heads, rows, columns;
};

// Exchanges the rows and columns of a transposed tensor.
Extents as_stored(const tiletune_tensor& tensor, Extents extents);

// An output may not broadcast or overlap itself. Only `scores` (attention's bias and score scale, and a
// gemm's C) may broadcast rows.
enum class Use { input, scores, output };

HeadsLayout layout_of(const tiletune_tensor& tensor, const Extents& extents, Use use, std::string_view name);

// Strides of 0 are taken from `dense`. `extents` has the lines as rows, and the blocks of K as columns.
ScaleLayout layout_of(const tiletune_scale_strides& strides, const ScaleLayout& dense, const Extents& extents,
                      std::string_view name);

// The largest power of two up to 16 that divides the pointer, which must not be null or split an element.
int alignment_of(const void* pointer, DataType type, std::string_view name);

// Checks an optional pointer, such as a scale. It may always be null, and must be null unless `allowed`.
void check_optional(const void* pointer, bool allowed, std::string_view name, std::string_view why_not);

}  // namespace tiletune
