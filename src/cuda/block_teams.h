// Dividing the blocks of a BlockGrid among a GPU's threads.
#pragma once

#include "core/block_grid.h"
#include "cuda/grid.h"

namespace foothill::cuda {

// Gives a team of threads to each block of values: some lanes of a warp for a small one, and a
// whole block of threads for a large one.
struct BlockTeams {
  static constexpr int kVecSize = 8;

  BlockTeams(const BlockGrid& block_grid, bool tensors_aligned)
      : blocks(block_grid),
        count(blocks.batches * blocks.bands * blocks.per_band),
        vecs_across(static_cast<int>(ceil_div(blocks.block_columns, kVecSize))),
        size_bits(size_bits_for(blocks.block_rows * vecs_across)),
        aligned(tensors_aligned && blocks.width % kVecSize == 0),
        block_of_band(blocks.per_band),
        band_of_batch(blocks.bands),
        vec_of_row(vecs_across),
        grid{ceil_div(count, kUsualBlock >> size_bits), kUsualBlock, 2 * kUsualBlock / kWarp} {}

  static int size_bits_for(int64_t vecs) {
    const int64_t size = vecs >= kUsualBlock ? kUsualBlock : std::min<int64_t>(vecs, kWarp);
    return static_cast<int>(std::bit_width(static_cast<unsigned>(size - 1)));
  }

  BlockGrid blocks;
  int64_t count;
  int vecs_across;  // in a row of a block
  int size_bits;    // log2 of the threads in a team
  bool aligned;
  Radix block_of_band;
  Radix band_of_batch;
  Radix vec_of_row;
  Grid grid;
};

inline Notes describe(const BlockTeams& teams) {
  return {{"traversal", concat("a team per scale: ", counted(1 << teams.size_bits, "thread"))},
          {"access", describe_access(teams.aligned)},
          {"grid", text(teams.grid)}};
}

}  // namespace foothill::cuda
