// The arithmetic of block quantization. Exponents come from a float's bits, never from a logarithm.
#pragma once

#include "numerics/block_rule.h"
#include "numerics/scaling.h"

FOOTHILL_BEGIN_TARGET

// Returns the scale of a block, from the key of its largest magnitude. Values are divided by it as
// `rescale` does, so it is 0 for a block of zeros, and in MX it is NaN if any value is not finite.
FOOTHILL_LANE F32 block_scale(I32 key, const BlockRule& rule) {
  if (!rule.is_mx()) return as_float(key) / rule.top;
  constexpr int kLowestScale = 0x00400000;  // 2^-127, a subnormal
  constexpr int kNan = 0x7FC00000;
  // The significand of Q is 1.75 in both float8 formats. Any larger one carries into the exponent.
  const bool rounds_up = rule.method == BlockMethod::kRoundUp;
  const I32 kept = key & rule.kept_bits;
  const I32 binade = wrapping_add(kept, rounds_up ? 0x1FFFFF : 0) & 0x7F800000;
  const I32 scale = max(binade - (rule.top_exponent << 23), rounds_up ? 1 << 23 : kLowestScale);
  return as_float(select(key == 0, 0, select(key < 0x7F800000, scale, kNan)));
}

// Returns the byte e + 127 that stands for an MX scale of 2^e. It is 0 for 0, and 255 for NaN.
FOOTHILL_LANE I32 e8m0_code(F32 scale) { return as_int(scale) >> 23; }

FOOTHILL_END_TARGET
