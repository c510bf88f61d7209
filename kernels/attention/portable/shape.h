#pragma once

#include "kernels/arch/instruction.h"
#include "kernels/attention/portable/paged_window.h"
#include "kernels/attention/portable/params.h"

// What follows from the constants in `config`, which plan.cpp writes ahead of this text.
namespace tt {

using Params = PortableAttentionParams;

// The first product makes scores of queries and keys, and the second adds up values by weights.
using Qk = Instruction<config::instruction_size, config::qk_depth, config::qk_pack,
                       Type(config::qk_operand_type), Type(config::qk_operand_type), true>;
using Pv = Instruction<config::instruction_size, config::pv_depth, config::pv_pack, Type(config::weight_type),
                       Type(config::v_operand_type), true>;

constexpr Type kOutType = Type(config::out_type);
constexpr bool kIsFma = config::instruction_size == 0;
constexpr int kThreads = config::waves * kWaveSize;

constexpr bool kIsPacked = config::packed_sequences != 0;
constexpr bool kIsPaged = config::page_shift != 0;

// Waves share out the rows. Those left over, as in decoding, share out each step's keys, or the columns of
// latent attention's wide output.
constexpr int kKeyWaves = config::key_waves;
constexpr int kColumnWaves = config::column_waves;
constexpr int kRowWaves = config::waves / kKeyWaves / kColumnWaves;
constexpr int kWaveRows = config::block_q / kRowWaves;
constexpr int kWaveKeys = config::block_k / kKeyWaves;
constexpr int kRowSteps = kWaveRows / Qk::kRows;
constexpr int kKeySteps = kWaveKeys / Qk::kColumns;
constexpr int kWaveColumns = config::block_dv / kColumnWaves;
constexpr int kColumnSteps = kWaveColumns / Pv::kColumns;
constexpr int kLaneKeys = kKeySteps * Qk::kLaneColumns;

// Where the queries stay. Wide heads that fit nowhere pass through shared memory in chunks, with the keys.
enum class Queries : int { in_registers, in_shared_memory, in_chunks };
constexpr Queries kQueries = Queries(config::queries);

template <Type kType, bool kAlongDepth>
using CacheWindow = Choose<kIsPaged, PagedWindow<kType, kAlongDepth, config::page_shift, config::block_k>,
                           Window<kType, kAlongDepth>>;
using WindowK = CacheWindow<Type(config::k_type), config::trans_k != 0>;
using WindowV = CacheWindow<Type(config::v_type), config::trans_v != 0>;

// The values are the keys' first columns, and the second product reads them in the keys' tile.
constexpr bool kSharesTile = config::shares_tile != 0;

constexpr BankLayout kLayout = kIsFma ? BankLayout::padded : BankLayout::swizzled;
constexpr BankLayout kTransposedLayout = kIsFma || !TT_AMD ? kLayout : BankLayout::skewed;
using TileQ = Qk::Tile<Qk::kLeftType, config::block_q, config::tile_depth, true, kLayout>;
using TileK = Qk::Tile<Qk::kRightType, config::block_k, config::tile_depth, WindowK::kAlongDepth,
                       WindowK::kAlongDepth ? kLayout : kTransposedLayout>;
using TileV = Pv::Tile<Pv::kRightType, kSharesTile ? config::tile_depth : config::block_dv, config::block_k,
                       WindowV::kAlongDepth, WindowV::kAlongDepth ? kLayout : kTransposedLayout, true>;

// Shared memory holds the keys' ring, the values' ring, and the queries unless they only pass through.
constexpr int kValuesStart = config::stages * TileK::kBytes;
constexpr int kRingBytes = kValuesStart + (kSharesTile ? 0 : config::stages * TileV::kBytes);
constexpr int kQueriesStart = kQueries == Queries::in_registers ? 0 : kRingBytes;

// An unfinished row: its weighted values, then its greatest score and its sum of weights.
constexpr int kPartialRowFloats = config::block_dv + 4;
constexpr int kPartialFloats = config::block_q * kPartialRowFloats;

static_assert(config::shared_bytes == larger(larger(kRingBytes, kQueriesStart + TileQ::kBytes),
                                             kKeyWaves > 1 ? 4 * kKeyWaves * kPartialFloats : 0));

using Scores = float[kRowSteps][Qk::kLaneRows][kLaneKeys];

TT_DEVICE int key_wave() {
  return kKeyWaves == 1 ? 0 : static_cast<u32>(wave_index()) / (kRowWaves * kColumnWaves);
}
TT_DEVICE int wave_key() { return key_wave() * kWaveKeys; }
TT_DEVICE int wave_row() { return static_cast<u32>(wave_index()) % kRowWaves * kWaveRows; }
TT_DEVICE int wave_column() {
  return kColumnWaves == 1 ? 0 : static_cast<u32>(wave_index()) / kRowWaves % kColumnWaves * kWaveColumns;
}

// Within the block.
TT_DEVICE int lane_row(int step, int r) { return wave_row() + step * Qk::kRows + Qk::row(r); }

// Of a lane's c-th score or output in a row, from its first.
TT_DEVICE constexpr int column_offset(int c) {
  return c / Qk::kLaneColumns * Qk::kColumns + Qk::column_offset(c % Qk::kLaneColumns);
}

}  // namespace tt
