#include "cpu/block_quantizer.h"
#include "ops/quant/blocks.h"

FOOTHILL_BEGIN_TARGET
namespace quant {

void quantize_pieces(const ops::quant::Blocks& blocks, int64_t first, int64_t last) {
  const BlockGrid& grid = blocks.grid;
  const TileGrid pieces = ops::quant::pieces_of(grid);
  Reader x(blocks.x);
  BlockQuantizer quantizer(grid, blocks.rule, blocks.y, blocks.scale);
  for (int64_t index = first; index < last; ++index) {
    const TileRegion piece = pieces[index];
    const int64_t top = grid.band(piece.row / grid.bands, piece.row % grid.bands).row;
    quantizer.quantize(piece.row, piece.column, piece.columns, x, top);
  }
}

}  // namespace quant
FOOTHILL_END_TARGET
