#pragma once

#include "ops/quant/blocks.h"
#include "ops/quant/dynamic_block_quant/signature.h"

namespace foothill::ops::dynamic_block_quant {

inline quant::Blocks blocks_of(const Call& call) {
  const Shape& x = call.shape(kX);
  const BlockGrid grid(x.rank() == 3 ? x[0] : 1, x[-2], x[-1], call.attr<int64_t>(kRowBlockSize),
                       call.attr<int64_t>(kColBlockSize), /*paired=*/false);
  const BlockRule rule({call.attr<DType>(kDstType)}, BlockMethod::kRatio);
  return {grid.joined(), rule, call.input(kX), call.output(kY), call.output(kScale)};
}

}  // namespace foothill::ops::dynamic_block_quant
