// Cutting rows of one width into pieces that suit a first-level cache.
#pragma once

#include "core/memory.h"
#include "cpu/split.h"

namespace foothill {

// Several buffers of this many elements fit in the first-level cache.
inline constexpr int64_t kTile = 2048;

// Locates a tile, which is part of one row or several whole ones. Either way its elements are
// consecutive.
struct TileRegion {
  int64_t row;
  int64_t rows;
  int64_t column;
  int64_t columns;

  int64_t begin(int64_t width) const { return row * width + column; }
  int64_t size() const { return rows * columns; }
};

// Returns how many rows of `width` elements make a row batch. Starting a row costs as much as some
// hundred elements.
constexpr int64_t batch_rows_of(int64_t width) {
  constexpr int64_t kLongestShortRow = 384;
  return width > 0 && width <= kLongestShortRow ? kTile / width : 1;
}

inline std::string describe_tile(int64_t rows, int64_t columns) {
  return concat(rows > 1 ? concat(rows, " rows of ") : "", counted(columns, "column"));
}

// Cuts a [rows, width] matrix into regions of at most `batch_rows` rows and `tile` columns,
// numbered in row-major order.
struct TileGrid {
  int64_t rows;
  int64_t width;
  int64_t cost;  // the cost of one element, in Split's units
  int64_t batch_rows = batch_rows_of(width);
  int64_t tile = std::clamp<int64_t>(width, 1, kTile);

  TileRegion operator[](int64_t index) const {
    const int64_t per_row = ceil_div(width, tile);
    const int64_t row = index / per_row * batch_rows;
    const int64_t column = index % per_row * tile;
    return {row, std::min(batch_rows, rows - row), column, std::min(tile, width - column)};
  }

  Split split(const Executor& executor) const {
    return {ceil_div(rows, batch_rows) * ceil_div(width, tile), batch_rows * tile * cost,
            executor.num_threads()};
  }
};

}  // namespace foothill
