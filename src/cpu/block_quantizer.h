// Block quantization on a CPU: measure the blocks of a piece of a band, fit their scales together,
// and encode the piece while it is in cache.
#pragma once

#include "core/block_grid.h"
#include "cpu/stages.h"
#include "numerics/block_rule.h"

FOOTHILL_BEGIN_TARGET

// Lets one thread write quantized blocks and their scales.
class BlockQuantizer {
 public:
  BlockQuantizer(const BlockGrid& grid, const BlockRule& rule, const Tensor& y, const Tensor& scale)
      : grid_(grid), rule_(rule), y_(y, rule.encoding), scale_(scale) {}

  // Quantizes up to kTile columns of a band, from the start of one block to the end of another. The
  // band's values are the rows of x from `x_row` on.
  void quantize(int64_t band, int64_t column, int64_t columns, Reader& x, int64_t x_row);

 private:
  // Holds the scales of a piece's blocks.
  struct Scales {
    const float* scale;
    const float* reciprocal;
    bool ordinary;  // whether is_ordinary holds for them all
  };

  const int32_t* measure_blocks(const Tile& tile);
  Scales fit(const int32_t* keys, int64_t blocks);
  void record(int64_t first, int64_t blocks, const float* scale);
  void encode(int64_t begin, const Tile& tile, int64_t columns, const Scales& scales);

  BlockGrid grid_;
  BlockRule rule_;
  Quantizer y_;
  Writer scale_;
  Buffer of_columns_;
  Buffer of_blocks_;
  Buffer scales_;
};

FOOTHILL_END_TARGET
