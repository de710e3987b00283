// The arithmetic of dynamic quantization: smoothing values, and fitting a scale to their range. The
// order of operations is the ascend950's, and is normative.
#pragma once

#include <bit>

#include "numerics/scale_rule.h"
#include "numerics/scaling.h"

FOOTHILL_BEGIN_TARGET

// Returns x * smooth, clamped so that it is finite if both are.
FOOTHILL_LANE F32 smoothed(F32 x, F32 smooth) {
  const F32 v = x * smooth;
  if (!any(is_infinite(v))) return v;
  return select(is_finite(x) && is_finite(smooth), clamp(v, -kLargest, kLargest), v);
}

struct Scaling {
  F32 scale;
  F32 offset;
};

// Returns the scale and offset of ScaleMethod::kDivide, from the keys of a slice's bounds.
FOOTHILL_LANE Scaling fit(I32 high_key, I32 low_key, const ScaleRule& rule) {
  const F32 high = value_of(high_key);
  if (rule.symmetric) {
    const F32 scale = high * rule.inverse_span;
    return {select(is_finite(high), min(scale, kLargest), scale), kNoOffset};
  }
  const F32 low = value_of(low_key);
  const F32 width = high - low;
  const F32 plain = width * rule.inverse_span;
  const F32 in_parts = high * rule.inverse_span - low * rule.inverse_span;
  const F32 finite = min(select(is_finite(width), plain, in_parts), kLargest);
  F32 scale = select(is_finite(high) && is_finite(low), finite, plain);

  constexpr float kFloor = 1e-12f;  // for a constant slice
  const Mask constant = scale == 0.0f;
  if (any(constant))
    scale = select(constant, select(is_finite(high / kFloor), kFloor, 1.0f), scale);
  return {scale, rule.top - high / scale};
}

// Returns the scale and offset of either method.
FOOTHILL_LANE Scaling fit(I32 high_key, I32 low_key, const ScaleRule& rule, ScaleMethod method) {
  if (method == ScaleMethod::kDivide) return fit(high_key, low_key, rule);
  return {as_float(high_key) / rule.top, kNoOffset};
}

// Returns a factor f for which rint(v * f) = rint(v / scale), where `high` is the largest of the
// 16-bit floats |v| and `scale` is its ordinary symmetric int8 scale; or 0 if there may be none.
//
// 127 v / high is a ratio of short integers, so it is either a tie or 2^-19 away from one, which no
// rounding here can bridge. As 127 is prime, the only tie is v = high / 2, unless 127 divides the
// significand of `high`. So a reciprocal will do, once it is nudged to break that tie the same way.
FOOTHILL_LANE float exact_int8_factor(float high, float scale) {
  const auto significand = (std::bit_cast<std::int32_t>(high) & 0x7FFFFF) | 0x800000;
  if (significand % 127 == 0) return 0;
  return 1.0f / scale * (0.5f * high / scale >= 63.5f ? 1 + 0x1p-22f : 1 - 0x1p-22f);
}

FOOTHILL_END_TARGET
