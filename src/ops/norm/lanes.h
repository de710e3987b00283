// The arithmetic of the RMS norms. Sums of squares follow numerics/sum_order.h.
#pragma once

#include "numerics/lanes.h"

FOOTHILL_BEGIN_TARGET

// Returns 1 / sqrt(mean square + epsilon) for a row of `width` values. The mean of none is zero.
FOOTHILL_LANE F32 inverse_rms(F32 sum_of_squares, std::int64_t width, float epsilon) {
  return 1.0f / sqrt(sum_of_squares / static_cast<float>(width > 0 ? width : 1) + epsilon);
}

FOOTHILL_LANE F32 rms_normalized(F32 x, F32 rstd, F32 gamma) { return x * rstd * gamma; }

FOOTHILL_END_TARGET
