#pragma once

#include "kernels/gemm/forms/groups.h"
#include "kernels/gemm/hopper/tile.cuh"

// Which tiles a block computes.
namespace tt::hopper {

// The running totals of the groups' rows, and of their units along M. Entry 0 is before the first group.
class GroupTable {
 public:
  struct alignas(kGroupEntryBytes) Totals {
    int rows;
    u32 units;
  };

  TT_DEVICE explicit GroupTable(const GemmParams& params) : params_(params) {}

  TT_DEVICE Totals& operator[](int entry) const {
    return shared_at<Totals>(groups_address(params_) + entry * kGroupEntryBytes);
  }

  // By one warp. All ends are asked for first, so that the scan waits for memory once.
  TT_DEVICE void fill() const {
    const FormParams& form = params_.output.form;
#pragma unroll 8
    for (int group = lane_index(); group < form.groups; group += kWaveSize)
      (*this)[group + 1].rows = form.group_ends[group];
    (*this)[0] = {0, 0};
    GroupScan scan;
    TT_NO_UNROLL
    for (int first = 0; first < form.groups; first += kWaveSize) {
      const int entry = first + lane_index() + 1;
      const GroupRows rows =
          scan.next(entry <= form.groups ? (*this)[entry].rows : 0, params_.output.m, [&](int count) {
            return count == 0 ? 0 : static_cast<int>((count - 1) / params_.unit_height) + 1;
          });
      if (entry <= form.groups) (*this)[entry] = {rows.end_row, static_cast<u32>(rows.end_tile)};
    }
  }

  TT_DEVICE int group_of(u32 unit) const {
    int group = 0;
    TT_NO_UNROLL
    for (int left = params_.output.form.groups; left > 1; left -= left / 2) {
      if ((*this)[group + left / 2].units <= unit) group += left / 2;
    }
    return group;
  }

 private:
  const GemmParams& params_;
};

class Schedule {
 public:
  // With groups, their table must be filled.
  TT_DEVICE explicit Schedule(const GemmParams& params)
      : multicast_blocks(multicast_blocks_of(params)),
        rank(cluster_rank()),
        row_in_cluster(kClusterSplit ? 0 : rank % params.cluster_rows),
        column_in_cluster(kClusterSplit ? 0 : rank / params.cluster_rows),
        first_item(block_x() / params.cluster_blocks),
        item_stride(grid_x() / params.cluster_blocks),
        items(form::kGrouped ? GroupTable(params)[params.output.form.groups].units * params.units.value
                             : params.items),
        params_(params) {}

  TT_DEVICE static u32 multicast_blocks_of(const GemmParams& params) {
    return kClusterSplit ? 1 : params.cluster_blocks.value;
  }

  TT_DEVICE Tile tile(u32 item) const { return form::kGrouped ? group_tile(item) : batch_tile(item); }

  const u32 multicast_blocks;
  const u32 rank;
  const u32 row_in_cluster;
  const u32 column_in_cluster;
  const u32 first_item;
  const u32 item_stride;
  const u32 items;

 private:
  TT_DEVICE Tile tile_of_unit(u32 row_unit, u32 column_unit) const {
    return {
        .row = static_cast<int>((row_unit * params_.cluster_rows.value + row_in_cluster) * kOutRows),
        .column = static_cast<int>((column_unit * params_.cluster_columns + column_in_cluster) * kOutColumns),
        .end_m = params_.output.m,
        .steps = params_.k_steps};
  }

  // Bands of rows are walked in alternating directions, so that each starts with what L2 still holds.
  TT_DEVICE Tile batch_tile(u32 item) const {
    const u32 output_batch = item / params_.units;
    const auto [row_unit, column, band] = params_.walk.at(item % params_.units);
    Tile tile = tile_of_unit(row_unit, band % 2 == 0 ? column : params_.column_units - 1 - column);
    tile.batch = tile.output_batch = static_cast<int>(output_batch);
    if (params_.k_parts.value > 1) {
      const u32 part = kClusterSplit ? rank : output_batch / params_.batches;
      tile.batch = output_batch % params_.batches;
      tile.first_step = params_.k_steps * part / params_.k_parts;
      tile.steps = params_.k_steps * (part + 1) / params_.k_parts - tile.first_step;
    }
    tile.b_matrix = tile.batch;
    return tile;
  }

  // A group's tiles follow each other, down a band of M first, so that each of its weights is fetched once.
  TT_DEVICE Tile group_tile(u32 item) const {
    const GroupTable table(params_);
    const int group = table.group_of(item / params_.units);
    const GroupTable::Totals before = table[group];
    const GroupTable::Totals after = table[group + 1];
    const u32 in_group = item - before.units * params_.units.value;
    const u32 first_unit = in_group / params_.walk.group_cells * params_.walk.height.value;
    const u32 in_band = in_group % params_.walk.group_cells;
    const u32 height = smaller(params_.walk.height.value, after.units - before.units - first_unit);
    const u32 m_unit = first_unit + in_band % height;
    const u32 n_unit = in_band / height;
    Tile tile = kSwapped ? tile_of_unit(n_unit, m_unit) : tile_of_unit(m_unit, n_unit);
    (kSwapped ? tile.column : tile.row) += before.rows;
    tile.b_matrix = group;
    tile.end_m = after.rows;
    return tile;
  }

  const GemmParams& params_;
};

}  // namespace tt::hopper
