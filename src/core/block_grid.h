// Cutting matrices into blocks of values that share a scale.
#pragma once

#include "core/dims.h"

namespace foothill {

// The columns of a block are a multiple of this, unless it has only one.
inline constexpr int64_t kBlockStep = 32;

// Cuts each matrix of a [batches, rows, width] tensor into blocks; those at its edges may be short.
// A band is a row of blocks, and the scales are [batches * bands, per_band].
struct BlockGrid {
  // If scales are `paired`, as MX's are, an odd count of blocks is followed by an empty one: across
  // the matrix, or down it if a block has one column.
  BlockGrid(int64_t matrices, int64_t height, int64_t columns, int64_t rows_of_block,
            int64_t columns_of_block, bool paired)
      : batches(matrices),
        rows(height),
        width(columns),
        block_rows(std::clamp<int64_t>(rows, 1, rows_of_block)),
        block_columns(columns_of_block),
        bands(round_up(ceil_div(rows, block_rows), paired && block_columns == 1 ? 2 : 1)),
        per_band(round_up(ceil_div(width, block_columns), paired && block_columns > 1 ? 2 : 1)) {}

  // Returns the same blocks as one long row, if each is a whole run of consecutive elements.
  BlockGrid joined() const {
    if (block_rows > 1 || block_columns == 1 || width != per_band * block_columns) return *this;
    return {1, 1, batches * rows * width, 1, block_columns, /*paired=*/false};
  }

  struct Band {
    int64_t row;  // counted through all the matrices
    int64_t rows;
  };

  constexpr Band band(int64_t batch, int64_t index) const {
    const int64_t top = std::min(index * block_rows, rows);
    return {batch * rows + top, std::min(block_rows, rows - top)};
  }

  int64_t batches;
  int64_t rows;
  int64_t width;
  int64_t block_rows;
  int64_t block_columns;
  int64_t bands;  // of one matrix
  int64_t per_band;
};

}  // namespace foothill
