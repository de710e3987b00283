// The two halves of an encoded scale.
#pragma once

#include "numerics/encoders.h"

FOOTHILL_BEGIN_TARGET
namespace trans_quant_param {

FOOTHILL_LANE I32 low_word(F32 scale, bool rounds) {
  constexpr int kDropped = 13;
  const I32 bits = as_int(scale);
  const I32 carry = ((bits >> kDropped) & 1) + ((1 << (kDropped - 1)) - 1);
  const I32 rounded = rounds ? select(is_nan(scale), bits, wrapping_add(bits, carry)) : bits;
  return rounded & -(1 << kDropped);
}

FOOTHILL_LANE I32 high_word(F32 offset) {
  const I32 nine_bits = clamp(nearest_int(sanitize(offset)), -256, 255) & 0x1FF;
  return (nine_bits << (37 - 32)) | (1 << (46 - 32));
}

}  // namespace trans_quant_param
FOOTHILL_END_TARGET
