#include "kernels/gemm/repack/repack.hpp"

#include <algorithm>

#include "kernels/runtime/prelude.hpp"

namespace tiletune {

Repack::Repack(const StoredOperand& stored, const GemmProblem& problem, size_t& scratch_bytes)
    : transposes_(stored.needs_transposing()) {
  constexpr int64_t kLineAlignment = 128;
  constexpr int64_t kScratchAlignment = 256;
  const int bytes = size_of(stored.type);
  const bool is_shared = stored.layout.batch_stride == 0;
  const int64_t lines = stored.k_contiguous ? stored.extent : problem.k;
  const int64_t line_length = stored.k_contiguous ? problem.k : stored.extent;
  const int64_t ld = round_up((transposes_ ? lines : line_length) * bytes, kLineAlignment);
  params_ = {.from_ld = stored.layout.ld * bytes,
             .from_batch_stride = stored.layout.batch_stride * bytes,
             .to_ld = ld,
             .to_batch_stride = ld * (transposes_ ? line_length : lines),
             .row_bytes = line_length * bytes,
             .rows = static_cast<int>(lines),
             .batches = static_cast<int>(is_shared ? 1 : stored.matrices)};
  layout_ = {.ld = ld / bytes, .batch_stride = is_shared ? 0 : params_.to_batch_stride / bytes};
  scratch_offset_ = round_up(static_cast<int64_t>(scratch_bytes), kScratchAlignment);
  scratch_bytes = scratch_offset_ + params_.to_batch_stride * params_.batches;
}

KernelSource Repack::source() const {
  return compose_source("gemm_repack", Prelude().set("kTransposes", transposes_).text(),
                        {"kernels/gemm/repack/repack.hip"});
}

const void* Repack::launch(Device& device, Function function, const void* stored, const Scratch& scratch,
                           Stream stream) const {
  unsigned char* copy = static_cast<unsigned char*>(scratch.data) + scratch_offset_;
  const int64_t matrix_blocks =
      ceil_div(params_.rows, transposes_ ? tt::kTransposeTile : tt::kRepackRows) *
      ceil_div(params_.row_bytes, transposes_ ? tt::kTransposeTile : tt::kRepackRowBytes);
  // HIP counts a grid's threads in 32 bits, and all groups' weights together may take more.
  const int64_t at_once = std::max<int64_t>((int64_t{1} << 31) / tt::kRepackThreads / matrix_blocks, 1);
  for (int64_t first = 0; first < params_.batches; first += at_once) {
    tt::RepackParams params = params_;
    params.from = static_cast<const unsigned char*>(stored) + first * params.from_batch_stride;
    params.to = copy + first * params.to_batch_stride;
    params.batches = static_cast<int>(std::min(at_once, params_.batches - first));
    device.launch(function,
                  {.grid_x = static_cast<unsigned>(params.batches * matrix_blocks),
                   .threads = tt::kRepackThreads,
                   .overlaps_previous = device.info().target.features().overlaps_launches},
                  params, stream);
  }
  return copy;
}

}  // namespace tiletune
