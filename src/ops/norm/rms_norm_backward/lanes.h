#pragma once

#include "numerics/lanes.h"

FOOTHILL_BEGIN_TARGET

// Holds one element's part in the gradients of an RMS norm.
struct RmsGradient {
  FOOTHILL_LANE RmsGradient(F32 grad, F32 x, F32 gamma, F32 row_rstd)
      : dy(grad), rstd(row_rstd), n(x * row_rstd), u(grad * gamma) {}

  // These add the element's term to the sum of u * n along its row, and to dgamma.
  FOOTHILL_LANE F32 plus_projection(F32 sum) const { return fma(u, n, sum); }
  FOOTHILL_LANE F32 plus_dgamma(F32 sum) const { return fma(dy, n, sum); }

  // `mean` is that of u * n along the row.
  FOOTHILL_LANE F32 dx(F32 mean) const { return rstd * fma(n, -mean, u); }

  F32 dy;
  F32 rstd;
  F32 n;
  F32 u;
};

FOOTHILL_END_TARGET
