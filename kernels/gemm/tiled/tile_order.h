#pragma once

#include "kernels/gemm/forms/groups.h"
#include "kernels/gemm/tiled/params.h"

// Which tile of D a block computes.
namespace tt {

struct OutputTile {
  u32 batch;
  u32 b_matrix;  // The batch entry too, or else the group.
  int row;
  int column;
  int end_row;  // M, or the group's end. It is 0 in a block that has no tile.
};

// The column of B behind a column of the tile. Past D's last column it repeats that one's, so it can be read.
template <class Order>
TT_DEVICE int b_column(const OutputTile& tile, int tile_column, int n) {
  return smaller(tile.column + Order::output(tile_column), n - 1) + (Order::is_value(tile_column) ? n : 0);
}

// Blocks are dealt to the chiplets in turn. This gives each chiplet, and so each L2, a range of tiles.
TT_DEVICE u32 gather_by_chiplet(u32 block, u32 blocks, u32 chiplets) {
  const u32 chiplet = block % chiplets;
  return chiplet * (blocks / chiplets) + smaller(chiplet, blocks % chiplets) + block / chiplets;
}

struct Corner {
  int row;
  int column;
};

// Tiles are walked down a band of rows and then across, so that the blocks in flight share A and B.
TT_DEVICE Corner corner_of(u32 tile, u32 tiles_m, const TiledGemmParams& params) {
  constexpr int kTileColumns = form::kGated ? config::block_n / 2 : config::block_n;
  const u32 band_tiles = params.group_m * params.tiles_n;
  const u32 first_row = tile / band_tiles * params.group_m;
  const u32 rows = smaller(params.group_m, tiles_m - first_row);
  const u32 within = tile % band_tiles;
  return {static_cast<int>((first_row + within % rows) * config::block_m),
          static_cast<int>(within / rows * kTileColumns)};
}

// Every wave reads the groups' ends for itself. Each group is walked as a gemm of its own.
TT_DEVICE OutputTile grouped_tile_of(u32 tile, const TiledGemmParams& params) {
  const auto next = [&](GroupScan& scan, int first_group) {
    return scan.next(params.form, params.m, first_group,
                     [](int rows) { return (rows + config::block_m - 1) / config::block_m; });
  };
  GroupScan scan;
  GroupRows rows = next(scan, 0);

  // The grid is sized for the worst case. Only the tiles that exist are shared among the chiplets.
  if (TT_AMD && params.chiplets > 1) {
    GroupScan rest = scan;
    for (int group = kWaveSize; group < params.form.groups; group += kWaveSize) next(rest, group);
    const u32 tiles = uniform(rest.tiles()) * params.tiles_n;
    if (tile >= tiles) return {};
    tile = gather_by_chiplet(tile, tiles, params.chiplets);
  }

  const int tile_row = static_cast<int>(tile / params.tiles_n);
  int first_group = 0;
  while (tile_row >= uniform(scan.tiles())) {
    first_group += kWaveSize;
    if (first_group >= params.form.groups) return {};
    rows = next(scan, first_group);
  }
  int lane = 0;
  TT_UNROLL
  for (int step = kWaveSize / 2; step > 0; step /= 2)
    lane += shuffle(rows.end_tile, lane + step - 1) <= tile_row ? step : 0;

  const auto found = [&](int value) { return uniform(shuffle(value, lane)); };
  const u32 first_tile = found(rows.first_tile);
  const Corner corner =
      corner_of(tile - first_tile * params.tiles_n, found(rows.end_tile) - first_tile, params);
  return {0, static_cast<u32>(first_group + uniform(lane)), found(rows.first_row) + corner.row, corner.column,
          found(rows.end_row)};
}

TT_DEVICE OutputTile tile_of(u32 tile, u32 batch, const TiledGemmParams& params) {
  if constexpr (form::kGrouped) return grouped_tile_of(tile, params);
  if (TT_AMD && params.chiplets > 1)
    tile = gather_by_chiplet(tile, params.tiles_m * params.tiles_n, params.chiplets);
  const Corner corner = corner_of(tile, params.tiles_m, params);
  return {batch, batch, corner.row, corner.column, params.m};
}

}  // namespace tt
