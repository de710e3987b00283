// The 16-bit floats. Bits travel in the low half of an I32; narrowing rounds to nearest, ties to
// even, keeps subnormals, and overflows to infinity.
#pragma once

#include <cstdint>

#include "numerics/lanes.h"

namespace foothill {

enum class Float16 : std::uint16_t {};
enum class BFloat16 : std::uint16_t {};

}  // namespace foothill

FOOTHILL_BEGIN_TARGET

FOOTHILL_LANE F32 widen_bfloat16(I32 bits) { return as_float(bits << 16); }

FOOTHILL_LANE I32 narrow_to_bfloat16(F32 x) {
  const I32 bits = as_int(x);
  const I32 rounded = wrapping_add(bits, ((bits >> 16) & 1) + 0x7FFF);
  return select(is_nan(x), 0x7FC0, (rounded >> 16) & 0xFFFF);
}

// Targets with float16 instructions use those, which give the same bits.
FOOTHILL_LANE F32 widen_float16(I32 bits) {
  const I32 aligned = (bits & 0x7FFF) << 13;
  const I32 rebiased = as_int(as_float(aligned) * 0x1p112f);
  const I32 magnitude = select((bits & 0x7C00) == 0x7C00, aligned | 0x7F800000, rebiased);
  return as_float(magnitude | ((bits & 0x8000) << 16));
}

// Returns the code nearest to a magnitude, in a format with this many mantissa bits and this
// exponent bias. Adding a number whose last place is the format's step does the rounding.
template <int kMantissa, int kBias>
FOOTHILL_LANE I32 nearest_code(F32 magnitude) {
  constexpr int kDropped = 23 - kMantissa;
  constexpr int kLowestBinade = (128 - kBias) << 23;
  const I32 binade = max(as_int(magnitude) & 0x7F800000, kLowestBinade);
  const I32 rounder = binade + (kDropped << 23);
  const I32 steps = as_int(magnitude + as_float(rounder)) - rounder;
  return steps + ((binade - kLowestBinade) >> kDropped);
}

FOOTHILL_LANE I32 narrow_to_float16(F32 x) {
  const I32 magnitude = nearest_code<10, 15>(min(abs(x), 65536.0f));
  return select(is_nan(x), 0x7E00, magnitude) | ((as_int(x) >> 16) & 0x8000);
}

FOOTHILL_END_TARGET
