#include "kernels/space/portable_instruction.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace tiletune::portable {
namespace {

bool has_fp8(const Target& target, DataType type) {
  const bool fnuz = type == DataType::e4m3fnuz || type == DataType::e5m2fnuz;
  return target.features().fp8 == (fnuz ? Fp8Format::fnuz : Fp8Format::ocp);
}

// Of the 16x16 instructions. Those of 32x32 are half as deep.
std::vector<int> depths_of(MatrixUnit unit, DataType type) {
  const bool cdna = unit >= MatrixUnit::cdna2 && unit <= MatrixUnit::cdna4;
  if (type == DataType::f32) return cdna ? std::vector{4} : std::vector<int>{};
  if (unit == MatrixUnit::cdna4) {
    if (size_of(type) == 2) return {32, 16};
    return {type == DataType::i8 ? 64 : 128, 32};
  }
  if (unit == MatrixUnit::mma_sync || unit == MatrixUnit::cdna3) return {32 / size_of(type)};
  return {16};
}

}  // namespace

MatrixUnit matrix_unit(const Target& target) { return target.features().matrix_unit; }

bool is_cdna(const Target& target) {
  return target.wave_size == 64 && matrix_unit(target) != MatrixUnit::none;
}
bool has_async_copy(const Target& target) { return target.features().has_async_copy; }
bool overlaps_launches(const Target& target) { return target.features().overlaps_launches; }

int Instruction::lane_bytes() const {
  if (size == 0) return 16;
  return (unit == MatrixUnit::rdna3 ? depth : size * depth / wave_size) * size_of(left);
}

int Instruction::run() const {
  if (size == 0 || wave_size == 64) return 4;
  return unit == MatrixUnit::mma_sync ? 2 : 8;
}

// CDNA2's matrix cores flush f16's subnormals, which some fnuz values would be.
DataType widened_fp8(const Target& target) {
  return matrix_unit(target) == MatrixUnit::cdna2 ? DataType::bf16 : DataType::f16;
}

std::vector<Instruction> instructions_for(const Target& target, int size, DataType left, DataType right) {
  if (size == 0) {
    const DataType wide = is_integer(left) ? DataType::i32 : DataType::f32;
    return {{.left = wide, .right = wide, .wave_size = target.wave_size}};
  }
  const MatrixUnit unit = matrix_unit(target);
  if (unit == MatrixUnit::none || (size != 16 && (size != 32 || !is_cdna(target)))) return {};
  if (is_fp8(left) && !(has_fp8(target, left) && has_fp8(target, right))) left = right = widened_fp8(target);
  std::vector<Instruction> found;
  for (const int depth : depths_of(unit, left))
    found.push_back({size, depth * 16 / size, left, right, unit, target.wave_size});
  return found;
}

int tile_bytes(const Instruction& instruction, const TileShape& tile) {
  const int size = size_of(instruction.left);
  const bool keeps_orientation = instruction.unit == MatrixUnit::mma_sync && size == 2;
  const bool along_depth = keeps_orientation ? tile.source_along_depth : instruction.size != 0;
  const int padding = tile.layout == kPadded ? std::min(tile.read_bytes, 16) : 0;
  return tile.rows * tile.depth * size + (along_depth ? tile.rows : tile.depth) * padding;
}

int register_budget(const Target& target, int waves, int occupancy) {
  constexpr int kUnitsPerCu = 4;
  const int block_waves = static_cast<int>(ceil_div(waves, kUnitsPerCu));
  if (target.vendor == Vendor::nvidia) return std::min(255, 2048 / (waves * std::max(occupancy, 1)));
  const int resident = std::max(block_waves, occupancy);
  if (is_cdna(target)) return 512 / resident;
  return target.wave_size == 64 ? 256 / resident : std::min(256, 1024 / resident);
}

std::optional<std::string> why_too_large(const Target& target, int shared_bytes, int registers, int waves,
                                         int occupancy) {
  if (shared_bytes > target.shared_bytes) {
    return fmt::format("it needs {} bytes of shared memory, and {} has {}", shared_bytes, target.arch,
                       target.shared_bytes);
  }
  const int budget = register_budget(target, waves, occupancy);
  if (registers > budget)
    return fmt::format("it needs about {} registers, and a lane has {}", registers, budget);
  return std::nullopt;
}

std::optional<std::string> why_out_of_range(std::initializer_list<FieldRange> fields) {
  for (const auto& [name, value, least, most] : fields) {
    if (value >= least && value <= most) continue;
    if (least == most) return fmt::format("{} must be {} here, not {}", name, least, value);
    return fmt::format("{} must be from {} to {}, not {}", name, least, most, value);
  }
  return std::nullopt;
}

}  // namespace tiletune::portable
