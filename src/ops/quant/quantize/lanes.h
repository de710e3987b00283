#pragma once

#include "numerics/scaling.h"

FOOTHILL_BEGIN_TARGET

// Returns the nearest int32, with saturation, or zero for NaN.
FOOTHILL_LANE I32 nearest_saturated(F32 t) {
  const F32 within = select(is_nan(t), 0.0f, clamp(t, -0x1p31f, 0x1.FFFFFEp30f));
  return select(t >= 0x1p31f, I32(0x7FFFFFFF), nearest_int(within));
}

FOOTHILL_END_TARGET
