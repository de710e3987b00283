// Lane arithmetic is written once, over the types F32, I32 and Mask, and compiled once per target.
// On a SIMD target they are Highway vectors; elsewhere they are float, int32_t and bool.
//
// Each operation is one IEEE operation or exact, and means the same everywhere:
//   + - * /  abs  sqrt  fma  fms   a * b + c and a * b - c are really fused; nothing else is
//   min(a, b), max(a, b)           a < b ? a : b and a > b ? a : b, so a NaN yields b
//   & | ^ << >>  wrapping_add      >> keeps the sign
//   < <= > >= ==  && || !          compare to a Mask, which select and any take
//   as_int, as_float               reinterpret the bits
//   to_float, nearest_int          round to nearest, ties to even
//   truncate_to_int                like nearest_int, only for values that fit
//
// The build defines FOOTHILL_TARGET, the namespace that keeps the targets' code apart. Only code
// between FOOTHILL_BEGIN_TARGET and FOOTHILL_END_TARGET may use the target's instructions.
#pragma once

#ifdef FOOTHILL_HIGHWAY
#include "numerics/lanes_highway.h"
#else
#include "numerics/lanes_scalar.h"
#endif

FOOTHILL_BEGIN_TARGET

inline constexpr float kInfinity = __builtin_huge_valf();
inline constexpr float kLargest = 0x1.FFFFFEp127f;

// Limits x to [low, high]. A NaN passes through.
FOOTHILL_LANE F32 clamp(F32 x, F32 low, F32 high) { return min(high, max(low, x)); }
FOOTHILL_LANE I32 clamp(I32 x, I32 low, I32 high) { return min(high, max(low, x)); }

// Stops at a dtype that the operator's rows let through and its kernel cannot read, which would
// otherwise be misread in silence.
FOOTHILL_LANE void unreachable_dtype() {
#ifdef __CUDA_ARCH__
  __trap();
#else
  __builtin_trap();
#endif
}

FOOTHILL_LANE Mask is_nan(F32 x) { return as_int(abs(x)) > 0x7F800000; }
FOOTHILL_LANE Mask is_infinite(F32 x) { return abs(x) == kInfinity; }
FOOTHILL_LANE Mask is_finite(F32 x) { return abs(x) < kInfinity; }

FOOTHILL_END_TARGET
