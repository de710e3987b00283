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

#ifdef FOOTHILL_HIGHWAY
template <class D>
FOOTHILL_LANE hn::Vec128<int32_t> sum_of_blocks(D d, hn::Vec<D> v) {
  if constexpr (hn::MaxLanes(d) == 4) {
    return v;
  } else {
    const hn::Half<D> half;
    return sum_of_blocks(half, hn::Add(hn::LowerHalf(half, v), hn::UpperHalf(half, v)));
  }
}
#endif

// Adds the sum of the lanes of v[i] to sums[i]. Half a transpose leaves partial sums of all four
// vectors in each 128-bit block.
FOOTHILL_LOOP void add_sums_of_lanes(const I32 (&v)[4], int32_t* sums) {
#ifdef FOOTHILL_HIGHWAY
  const auto fold = [](I32 a, I32 b) -> I32 {
    return hn::Add(hn::InterleaveLower(di, a.v, b.v), hn::InterleaveUpper(di, a.v, b.v));
  };
  const hn::Full128<int32_t> block;
  const auto total = sum_of_blocks(di, fold(fold(v[0], v[2]), fold(v[1], v[3])).v);
  hn::StoreU(hn::Add(hn::LoadU(block, sums), total), block, sums);
#else
  for (int i = 0; i < 4; ++i) sums[i] = wrapping_add(sums[i], v[i]);
#endif
}

}  // namespace gemm
FOOTHILL_END_TARGET
