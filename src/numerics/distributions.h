// The distribution functions that SiLU and the GELUs multiply x by, and their densities. Both tails
// keep their relative accuracy, down to the subnormal numbers.
#pragma once

#include "numerics/exp.h"

FOOTHILL_BEGIN_TARGET

struct Distribution {
  F32 cdf;
  F32 pdf;  // the derivative of cdf
};

// Returns sigmoid(u) and its derivative, for any u.
FOOTHILL_LANE Distribution logistic(F32 u) {
  const F32 e = exp(-abs(u));
  const F32 upper = 1.0f / (1.0f + e);
  const F32 lower = e * upper;
  return {select(u < 0.0f, lower, upper), lower * upper};
}

// Returns the standard normal distribution, for any x. Its tail beyond a = |x| is
// e^(-a^2 / 2) * t * p(t), with t = 3 / (3 + a). The polynomial is a minimax fit, for relative
// error, up to where that tail underflows.
FOOTHILL_LANE Distribution standard_normal(F32 x) {
  const F32 a = min(14.6f, abs(x));
  const F32 square = a * a;
  // The exponential would magnify the rounding error of the square, so that is taken out again.
  const F32 rough = exp(-0.5f * square);
  const F32 bell = fma(rough, -0.5f * fms(a, a, square), rough);
  const F32 t = 3.0f / (3.0f + a);
  F32 p = fma(t, -0.0223804489f, 0.127781793f);
  p = fma(t, p, -0.26765123f);
  p = fma(t, p, 0.214956984f);
  p = fma(t, p, -0.0507251732f);
  p = fma(t, p, 0.118842751f);
  p = fma(t, p, 0.112677619f);
  p = fma(t, p, 0.133540988f);
  p = fma(t, p, 0.132956743f);
  const F32 tail = t * p * bell;
  return {select(x < 0.0f, tail, 1.0f - tail), 0.398942280f * bell};
}

FOOTHILL_END_TARGET
