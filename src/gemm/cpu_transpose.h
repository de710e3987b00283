#pragma once

#include "cpu/vectors.h"

FOOTHILL_BEGIN_TARGET
namespace gemm {

// Transposes a square of kLanes vectors: first each 4 by 4 within its 128-bit block, where shuffles
// are cheapest, and then the blocks.
FOOTHILL_LOOP void transpose([[maybe_unused]] I32 (&square)[kLanes]) {
#ifdef FOOTHILL_HIGHWAY
  using Pair = std::array<I32, 2>;
  // Replaces each two vectors that lie `distance` apart with what `mix` makes of them.
  const auto round = [&](int distance, const auto& mix) {
    unrolled<kLanes>([&](int i) {
      if ((i & distance) != 0) return;
      const Pair mixed = mix(square[i], square[i | distance]);
      square[i] = mixed[0];
      square[i | distance] = mixed[1];
    });
  };
  const auto zip = [](I32 a, I32 b) -> Pair {
    return {hn::InterleaveLower(di, a.v, b.v), hn::InterleaveUpper(di, a.v, b.v)};
  };
  round(2, zip);
  round(1, zip);
#if HWY_TARGET == HWY_AVX3
  round(4, [](I32 a, I32 b) -> Pair {
    return {hn::InterleaveEvenBlocks(di, a.v, b.v), hn::InterleaveOddBlocks(di, a.v, b.v)};
  });
#endif
  if constexpr (kLanes > 4) {
    round(kLanes / 2, [](I32 a, I32 b) -> Pair {
      return {hn::ConcatLowerLower(di, b.v, a.v), hn::ConcatUpperUpper(di, b.v, a.v)};
    });
  }
#endif
}

}  // namespace gemm
FOOTHILL_END_TARGET
