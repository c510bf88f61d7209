#pragma once

#include "kernels/gemm/forms/epilogue.h"
#include "kernels/gemm/hopper/params.h"

// From sums to elements of D. The prelude gives the form, kIntegerSums, kOutType and kAlignedOutput (D's
// pointer, strides and row length are multiples of 16 bytes).
namespace tt::hopper {

constexpr int kOutBytes = size_of(kOutType);
using OutBits = Bits<kOutType>;
using Sum = Choose<kIntegerSums, i32, float>;

// An element of D before C is added. For an exact i32 output it is still the bare sum.
constexpr bool kExactOutput = kOutType == Type::i32;
using Value = Choose<kExactOutput, i32, float>;

template <int kCount>
struct alignas(kCount* kOutBytes) OutRun {
  OutBits bits[kCount];
};

class Output {
 public:
  // Rows from `end_m` on are not stored.
  TT_DEVICE Output(const GemmOutput& output, int batch, int b_matrix, int end_m)
      : epilogue(output.form, batch, b_matrix), output_(output), batch_(batch), end_m_(end_m) {}

  // Reads the element's scales and bias itself, where TileValues has them at hand. `value` is for gating.
  TT_DEVICE Value value_of(Sum sum, Sum value, int row, int column) const {
    if constexpr (kExactOutput) {
      return sum;
    } else {
      const int gate = smaller(column, output_.n - 1);
      return epilogue.activated(linear(sum, row, gate),
                                form::kGated ? linear(value, row, gate + output_.n) : 0);
    }
  }

  // It takes any position: beyond the edge it returns a value that is never stored.
  TT_DEVICE u32 c_bits(int row, int column) const {
    if (!form::kReadsC || !holds(row, column)) return 0;
    return static_cast<const OutBits*>(
        output_.c)[batch_ * output_.c_batch_stride + row * output_.c_ld + column];
  }

  TT_DEVICE u32 encoded(Value value, u32 c) const {
    if constexpr (kExactOutput) {
      const auto whole = [](float factor) { return static_cast<u32>(static_cast<i64>(factor)); };
      const u32 product = static_cast<u32>(value) * whole(output_.form.alpha);
      return form::kReadsC ? product + whole(output_.form.beta) * c : product;
    } else if constexpr (kOutType == Type::i8) {
      return static_cast<u8>(smaller(larger(__float2int_rn(epilogue.plus_c(value, c)), -128), 127));
    } else {
      return encode(kOutType, epilogue.plus_c(value, c));
    }
  }

  TT_DEVICE int end_m() const { return end_m_; }
  TT_DEVICE bool holds(int row, int column) const { return row < end_m_ && column < output_.n; }

  TT_DEVICE OutBits* address(int row, int column) const {
    return static_cast<OutBits*>(output_.d) + batch_ * output_.d_batch_stride + row * output_.d_ld + column;
  }

  // Neighbours in a row of D, starting at a multiple of their count.
  template <int kCount>
  TT_DEVICE void store(const Value (&values)[kCount], int row, int column) const {
    if (!holds(row, column)) return;
    OutRun<kCount> run;
    TT_UNROLL
    for (int i = 0; i < kCount; ++i) run.bits[i] = encoded(values[i], c_bits(row, column + i));
    if constexpr (kAlignedOutput) {
      *reinterpret_cast<OutRun<kCount>*>(address(row, column)) = run;
    } else {
      TT_UNROLL
      for (int i = 0; i < kCount; ++i) {
        if (column + i < output_.n) address(row, column)[i] = run.bits[i];
      }
    }
  }

  // Four neighbours that D holds the first of, from the sums of all parts of K. `add_up(sums, half)` adds
  // those of half 0, and with gating those of half 1, which is the values.
  template <class AddUp>
  TT_DEVICE void finish_quad(int row, int column, AddUp add_up) const {
    Sum sums[2][4] = {};
    add_up(sums[0], 0);
    if constexpr (form::kGated) add_up(sums[1], 1);
    Value values[4];
    TT_UNROLL
    for (int i = 0; i < 4; ++i) values[i] = value_of(sums[0][i], sums[1][i], row, column + i);
    store(values, row, column);
  }

  const Epilogue<kOutType> epilogue;

 private:
  TT_DEVICE float linear(Sum sum, int row, int column) const {
    return epilogue.linear(static_cast<float>(sum), epilogue.row_scale(row), epilogue.column_scale(column),
                           epilogue.bias_bits(column));
  }

  const GemmOutput& output_;
  int batch_;
  int end_m_;
};

}  // namespace tt::hopper
