#include <gtest/gtest.h>

#include <algorithm>

#include "tests/emulator/matrix_unit.hpp"
#include "tests/support/files.hpp"

namespace emulator {
namespace {

// From a name such as cdna3_v_mfma_f32_16x16x32_fp8_fp8. Only the inputs' size matters to a layout.
MatrixOp op_named(const std::string& name) {
  MatrixOp op{.unit = name.starts_with("cdna")    ? Unit::mfma
                      : name.starts_with("rdna3") ? Unit::wmma_rdna3
                                                  : Unit::wmma_rdna4};
  std::istringstream shape(name.substr(name.find("32_") + 3));
  char times = 0;
  std::string inputs;
  shape >> op.m >> times >> op.n >> times >> op.k >> inputs;
  const auto names = [&](const char* text) { return inputs.find(text) != std::string::npos; };
  op.a = op.b = names("f32") ? Element::f32 : names("f16") ? Element::f16 : Element::i8;
  return op;
}

void expect_table(const std::filesystem::path& path) {
  const MatrixOp op = op_named(path.stem());
  std::string text = tiletune::testing::read_file(path);
  std::ranges::replace(text, ',', ' ');
  std::istringstream rows(text.substr(text.find('\n')));
  const int copies = op.unit == Unit::wmma_rdna3 ? 2 : 1;
  int count = 0;
  char matrix = 0;
  for (int row = 0, column = 0, lane = 0, word = 0, bit = 0;
       rows >> matrix >> row >> column >> lane >> word >> bit; ++count) {
    const int bits = matrix == 'D' || op.a == Element::f32 ? 32 : op.a == Element::f16 ? 16 : 8;
    const Slot listed{matrix != 'D' && copies == 2 ? lane % 16 : lane, (32 * word + bit) / bits};
    const auto slot_of = matrix == 'A' ? slot_of_a : matrix == 'B' ? slot_of_b : slot_of_d;
    ASSERT_EQ(slot_of(op, row, column), listed)
        << path.stem() << ' ' << matrix << ' ' << row << ',' << column;
  }
  EXPECT_EQ(count, copies * op.k * (op.m + op.n) + op.m * op.n) << path.stem();
}

TEST(EmulatorLayouts, EqualAmdsTables) {
  const std::filesystem::path folder = tiletune::testing::shared_data("amd-matrix-layouts");
  if (!std::filesystem::exists(folder)) GTEST_SKIP() << "no shared data";
  int tables = 0;
  for (const auto& file : std::filesystem::directory_iterator(folder)) {
    if (file.path().extension() != ".csv") continue;
    expect_table(file.path());
    ++tables;
  }
  EXPECT_GE(tables, 25);
}

}  // namespace
}  // namespace emulator
