// What dynamic_mx_quant and dynamic_block_quant share: each is a BlockGrid and a BlockRule.
#pragma once

#include "cpu/tile_grid.h"
#include "cuda/block_teams.h"
#include "cuda/kernel.h"
#include "numerics/block_rule.h"

namespace foothill::ops::quant {

struct Blocks {
  BlockGrid grid;
  BlockRule rule;
  Tensor x;
  Tensor y;
  Tensor scale;  // a view whose row-major order is that of the grid's blocks
};

// Returns an attribute that gives a side of a block, which must be a multiple of `step`.
int64_t block_side(const Call& call, int attribute, int64_t step);

// Cuts the bands into pieces for a CPU. A row of the result is a band.
TileGrid pieces_of(const BlockGrid& grid);

// Where a block has one column, a GPU's thread takes a vector of columns down a band.
cuda::VecGrid column_vecs_of(const Blocks& blocks);
cuda::BlockTeams teams_of(const Blocks& blocks);

Notes explain_cpu_plan(const Blocks& blocks, const Executor& executor);
Notes explain_cuda_plan(const Blocks& blocks);

void quantize_on_cpu(const Blocks& blocks, Executor& executor);
void quantize_on_cuda(const Blocks& blocks, cuda::Queue& queue);

}  // namespace foothill::ops::quant
