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
  int64_t period = 1;      // of those, the ones laid side by side per channel
  // Small matrices per channel. `problem` is then the one matrix that they make side by side.
  bool joined = false;
  Split split{};  // of rows, tiles or column blocks, by granularity; of the rows of a column block
                  // in split M

  TileGrid tiles() const { return {problem.rows(), problem.width, 1, batch_rows, tile}; }
};

Plan make_plan(const Call& call);
Notes explain_plan(const Call& call);
std::optional<ChipTiling> explain_tiling(const Call& call, const Machine& chip);

}  // namespace foothill::ops::dynamic_quant
