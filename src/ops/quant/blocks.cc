#include "ops/quant/blocks.h"

#include "cpu/dispatch.h"

namespace foothill {
FOOTHILL_CPU_KERNEL(quant, quantize_pieces, const ops::quant::Blocks&, int64_t, int64_t)
}  // namespace foothill

namespace foothill::ops::quant {
namespace {

bool is_aligned(const Blocks& blocks) {
  return cuda::is_aligned(blocks.x) && cuda::is_aligned(blocks.y);
}

}  // namespace

int64_t block_side(const Call& call, int attribute, int64_t step) {
  constexpr int64_t kLongestSide = 1024;
  const auto side = call.attr<int64_t>(attribute);
  call.require(side > 0 && side <= kLongestSide && side % step == 0, call.op.attrs[attribute].name,
               "must be ", step > 1 ? concat("a multiple of ", step, " ") : "", "from ", step,
               " to ", kLongestSide, ", got ", side);
  return side;
}

TileGrid pieces_of(const BlockGrid& grid) {
  const int64_t whole_blocks = kTile / grid.block_columns * grid.block_columns;
  return {.rows = grid.batches * grid.bands,
          .width = grid.width,
          .cost = 2 * grid.block_rows,
          .batch_rows = 1,
          .tile = std::clamp<int64_t>(grid.width, 1, whole_blocks)};
}

cuda::VecGrid column_vecs_of(const Blocks& blocks) {
  const BlockGrid& grid = blocks.grid;
  return {grid.batches * grid.bands, grid.width, cuda::BlockTeams::kVecSize, is_aligned(blocks)};
}

cuda::BlockTeams teams_of(const Blocks& blocks) { return {blocks.grid, is_aligned(blocks)}; }

Notes explain_cpu_plan(const Blocks& blocks, const Executor& executor) {
  return {{"block", describe_tile(blocks.grid.block_rows, blocks.grid.block_columns)},
          {"work", describe(pieces_of(blocks.grid).split(executor), "tile")}};
}

Notes explain_cuda_plan(const Blocks& blocks) {
  return blocks.grid.block_columns == 1 ? describe(column_vecs_of(blocks))
                                        : describe(teams_of(blocks));
}

void quantize_on_cpu(const Blocks& blocks, Executor& executor) {
  const auto kernel = cpu::quant::quantize_pieces();
  parallel_for(executor, pieces_of(blocks.grid).split(executor),
               [&](int64_t first, int64_t last) { kernel(blocks, first, last); });
}

}  // namespace foothill::ops::quant
