#pragma once

#include <string>

#include "schemas/data_type.hpp"

namespace tiletune::cuda {

// One warpgroup matrix instruction: 64 rows by `columns`, over 32 bytes of K.
struct Wgmma {
  std::string function;
  int columns = 0;
  DataType a_type = DataType::f16;
  DataType b_type = DataType::f16;
  bool a_in_registers = false;
  // M or N is the contiguous dimension, not K. Only 16-bit types support this.
  bool a_transposed = false;
  bool b_transposed = false;
};

// Device source for `function(accumulators, a, b, accumulate)`. PTX wants every register spelled out, so
// the one shape that a kernel needs is generated.
std::string wgmma_source(const Wgmma& wgmma);

}  // namespace tiletune::cuda
