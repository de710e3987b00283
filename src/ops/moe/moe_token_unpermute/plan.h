#pragma once

#include "core/patches.h"
#include "cuda/grid.h"

namespace foothill::ops::moe_token_unpermute {

// Positions in the OpDef.
enum Input { kX, kRowIdx, kProbs };
enum Output { kY };

inline int64_t slots_of(const Call& call) { return call.has(kProbs) ? call.shape(kProbs)[1] : 1; }

inline Patches patches_of(const Call& call) {
  const Shape& y = call.output(kY).shape();
  return {y[0], y[1], 1 + slots_of(call), /*bundle=*/1};
}

inline constexpr int kPack = 8;

inline cuda::Packs packs_of(const Call& call) {
  const Shape& y = call.output(kY).shape();
  return {y[0], y[1], kPack, cuda::are_aligned(call, {kX}, kY)};
}

}  // namespace foothill::ops::moe_token_unpermute
