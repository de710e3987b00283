// The operations of lanes.h on one lane: the portable target, and a thread of a GPU.
#pragma once

#include <bit>
#include <cmath>
#include <cstdint>

#define FOOTHILL_BEGIN_TARGET namespace foothill::FOOTHILL_TARGET {
#define FOOTHILL_END_TARGET }
#ifdef __CUDACC__
#define FOOTHILL_LANE __device__ __forceinline__
#else
#define FOOTHILL_LANE inline
#endif

FOOTHILL_BEGIN_TARGET

using F32 = float;
using I32 = std::int32_t;
using Mask = bool;

inline constexpr std::int64_t kLanes = 1;

FOOTHILL_LANE F32 fma(F32 a, F32 b, F32 c) { return std::fma(a, b, c); }
FOOTHILL_LANE F32 fms(F32 a, F32 b, F32 c) { return std::fma(a, b, -c); }
FOOTHILL_LANE F32 abs(F32 x) { return std::fabs(x); }
FOOTHILL_LANE F32 sqrt(F32 x) { return std::sqrt(x); }
FOOTHILL_LANE F32 min(F32 a, F32 b) { return a < b ? a : b; }
FOOTHILL_LANE F32 max(F32 a, F32 b) { return a > b ? a : b; }

FOOTHILL_LANE I32 abs(I32 x) { return x < 0 ? -x : x; }
FOOTHILL_LANE I32 min(I32 a, I32 b) { return a < b ? a : b; }
FOOTHILL_LANE I32 max(I32 a, I32 b) { return a > b ? a : b; }
FOOTHILL_LANE I32 wrapping_add(I32 a, I32 b) {
  return static_cast<I32>(static_cast<std::uint32_t>(a) + static_cast<std::uint32_t>(b));
}

FOOTHILL_LANE F32 select(Mask mask, F32 yes, F32 no) { return mask ? yes : no; }
FOOTHILL_LANE I32 select(Mask mask, I32 yes, I32 no) { return mask ? yes : no; }
FOOTHILL_LANE bool any(Mask mask) { return mask; }

FOOTHILL_LANE I32 as_int(F32 x) { return std::bit_cast<I32>(x); }
FOOTHILL_LANE F32 as_float(I32 bits) { return std::bit_cast<F32>(bits); }
FOOTHILL_LANE F32 to_float(I32 x) { return static_cast<F32>(x); }
FOOTHILL_LANE I32 nearest_int(F32 x) { return static_cast<I32>(std::rint(x)); }
FOOTHILL_LANE I32 truncate_to_int(F32 x) { return static_cast<I32>(x); }

FOOTHILL_END_TARGET
