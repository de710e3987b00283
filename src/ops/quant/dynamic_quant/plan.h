#pragma once

#include "core/call.h"
#include "core/groups.h"
#include "cpu/tile_grid.h"
#include "numerics/scale_rule.h"
#include "ops/quant/dynamic_quant/signature.h"
#include "ops/quant/dynamic_quant/tiling.h"

namespace foothill::ops::dynamic_quant {

Problem problem_of(const Call& call);
ScaleRule scale_rule_of(const Call& call);
GroupTable experts_of(const Call& call);

struct Plan {
  Problem problem;
  ScaleRule rule;
  Mode mode;
  int64_t tile = 0;        // columns taken at a time
  int64_t batch_rows = 1;  // rows taken at a time
  int64_t period = 1;      // per channel: how many of those rows are laid side by side
  // Says that small matrices, quantized per channel, are laid side by side. `problem` is then the
  // one matrix that they make.
  bool joined = false;
  // Divides rows, tiles or column blocks, by granularity. In kPerChannelSplitM it divides the rows
  // of one column block.
  Split split{};

  TileGrid tiles() const { return {problem.rows(), problem.width, 1, batch_rows, tile}; }
};

Plan make_plan(const Call& call);
Notes explain_plan(const Call& call);
std::optional<ChipTiling> explain_tiling(const Call& call, const Machine& chip);

}  // namespace foothill::ops::dynamic_quant
