#pragma once

#include "cpu/tile_grid.h"
#include "cuda/grid.h"
#include "ops/moe/moe_token_unpermute/signature.h"

namespace foothill::ops::moe_token_unpermute {

inline int64_t slots_of(const Call& call) { return call.has(kProbs) ? call.shape(kProbs)[1] : 1; }

inline TileGrid tiles_of(const Call& call) {
  const Shape& y = call.output(kY).shape();
  return {y[0], y[1], 1 + slots_of(call), /*batch_rows=*/1};
}

inline constexpr int kVecSize = 8;

inline cuda::VecGrid vecs_of(const Call& call) {
  const Shape& y = call.output(kY).shape();
  return {y[0], y[1], kVecSize, cuda::are_aligned(call, {kX}, kY)};
}

}  // namespace foothill::ops::moe_token_unpermute
