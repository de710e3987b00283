// Finding the range of some values, and mapping them onto a format's.
#pragma once

#include <algorithm>

#include "numerics/encoders.h"

FOOTHILL_BEGIN_TARGET

// Ranges are taken over keys, integers that order as their floats do. Their min and max are the
// same in any order and on any machine, and a NaN, lying beyond both infinities, always wins.
FOOTHILL_LANE I32 flip_negatives(I32 bits) { return bits ^ ((bits >> 31) & 0x7FFFFFFF); }
FOOTHILL_LANE I32 key_of(F32 x) { return flip_negatives(as_int(x)); }
FOOTHILL_LANE F32 value_of(I32 key) { return as_float(flip_negatives(key)); }
FOOTHILL_LANE I32 magnitude_key(F32 x) { return as_int(abs(x)); }

inline constexpr int kLowestKey = -0x7FFFFFFF - 1;
inline constexpr int kHighestKey = 0x7FFFFFFF;

// Holds the keys of the largest and the smallest value so far. For a symmetric range, `high` is
// that of the largest magnitude.
struct Bounds {
  std::int32_t high = kLowestKey;
  std::int32_t low = kHighestKey;

  FOOTHILL_LANE void include(Bounds other) {
    high = std::max(high, other.high);
    low = std::min(low, other.low);
  }
};

// Adding this offset changes nothing, not even a -0.
inline constexpr float kNoOffset = -0.0f;

// Returns x / scale + offset or x * scale + offset, for a scale that is given.
FOOTHILL_LANE F32 affine(F32 x, F32 scale, F32 offset, bool divide) {
  return (divide ? x / scale : x * scale) + offset;
}

// Returns v / scale + offset, sanitized. A zero scale means a slice of zeros.
FOOTHILL_LANE F32 rescale(F32 v, F32 scale, F32 offset) {
  return select(scale == 0.0f, 0.0f, sanitize(v / scale + offset));
}

// Says whether a scale is from 2^-32 to 2^64. Such a scale shows that the values it came from are
// finite, and leaves them sanitized. A Divisor's residual underflows only for quotients below
// 2^-68, too small to change any code.
template <class Float>
FOOTHILL_LANE auto is_ordinary(Float scale) {
  return scale >= 0x1p-32f && scale <= 0x1p64f;
}

// Divides by one ordinary scale, many times over, in three multiplications. With a correctly
// rounded reciprocal, one step of correction by the residual gives the correctly rounded quotient
// (Markstein); the tests check every quotient that comes close to a tie.
class Divisor {
 public:
  FOOTHILL_LANE explicit Divisor(float scale) : scale_(scale), reciprocal_(1.0f / scale) {}
  FOOTHILL_LANE Divisor(F32 scale, F32 reciprocal) : scale_(scale), reciprocal_(reciprocal) {}

  FOOTHILL_LANE F32 divide(F32 v) const {
    const F32 estimate = v * reciprocal_;
    const F32 excess = fms(estimate, scale_, v);  // this way round, -0 keeps its sign
    return fma(excess, -reciprocal_, estimate);
  }

 private:
  F32 scale_;
  F32 reciprocal_;
};

FOOTHILL_END_TARGET
