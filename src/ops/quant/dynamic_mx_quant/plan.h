#pragma once

#include "ops/quant/blocks.h"
#include "ops/quant/dynamic_mx_quant/signature.h"

namespace foothill::ops::dynamic_mx_quant {

// x is [outer, length, inner]. Blocks run along its rows if inner is 1, and otherwise down its
// columns.
inline quant::Blocks blocks_of(const Call& call) {
  const Shape& x = call.shape(kX);
  const int axis = (call.axis_attr(kAxis, x) + x.rank()) % x.rank();
  int64_t outer = 1;
  int64_t inner = 1;
  for (int other = 0; other < x.rank(); ++other) {
    if (other != axis) (other < axis ? outer : inner) *= x[other];
  }
  const auto size = call.attr<int64_t>(kBlockSize);
  const BlockGrid grid = inner == 1 ? BlockGrid(1, outer, x[axis], 1, size, /*paired=*/true)
                                    : BlockGrid(outer, x[axis], inner, size, 1, /*paired=*/true);

  // The axis of the pairs moves from the end to just after the one that it divides.
  Tensor scale = call.output(kScale);
  for (int at = -1; at > axis - x.rank(); --at) scale = transposed(scale, at - 1, at);

  const bool floors = call.attr<MxScaleAlg>(kScaleAlg) == MxScaleAlg::kFloor;
  const BlockRule rule({call.attr<DType>(kDstType), call.attr<RoundMode>(kRoundMode)},
                       floors ? BlockMethod::kFloor : BlockMethod::kRoundUp);
  return {grid.joined(), rule, call.input(kX), call.output(kY), scale};
}

}  // namespace foothill::ops::dynamic_mx_quant
