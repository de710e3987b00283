// What the matrix products do with a sum, in float32 and from left to right.
#pragma once

#include "numerics/scaling.h"

FOOTHILL_BEGIN_TARGET

// Returns sum * scale * pertoken_scale + addend, where `addend` is the float bias or the offset of
// an int8 result. Absent factors are 1, and an absent addend is kNoOffset.
FOOTHILL_LANE F32 scale_sum(I32 sum, F32 scale, F32 pertoken_scale, F32 addend) {
  return to_float(sum) * scale * pertoken_scale + addend;
}

FOOTHILL_END_TARGET
