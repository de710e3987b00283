// Exponentials with the same bits on every target. Polynomials are minimax fits, for relative
// error, on |r| <= ln(2) / 2.
#pragma once

#include "numerics/lanes.h"

FOOTHILL_BEGIN_TARGET

inline constexpr float kLog2E = 0x1.715476p0f;
inline constexpr float kLn2 = 0x1.62E430p-1f;
// These are ln 2 in two parts, the first so short that x - n * kLn2Head is exact.
inline constexpr float kLn2Head = 0x1.62E4p-1f;
inline constexpr float kLn2Tail = 0x1.7F7D1Cp-20f;

// Holds n = rint(a * b) and 2^(n - 1), for -125 <= n <= 128. The halving keeps it finite as far as
// e^x is.
struct Binade {
  F32 n;
  F32 half_scale;
};

FOOTHILL_LANE Binade nearest_binade(F32 a, float b) {
  // Adding 1.5 * 2^23 rounds to an integer, and leaves the biased exponent n + 126 in the low bits.
  constexpr float kRounder = 0x1.8p23f + 126;
  const F32 rounded = fma(a, b, kRounder);
  return {rounded - kRounder, as_float(as_int(rounded) << 23)};
}

// Computes e^x - 1 for every x, at most 1 ulp from the correctly rounded result, in three steps.
struct Expm1 {
  F32 x;
  F32 half_scale;
  F32 head;  // at first e^x = 2 * half_scale * e^(head + tail),
  F32 tail;  // then e^x = 2 * half_scale * (1 + head + tail)

  static FOOTHILL_LANE Expm1 reduce(F32 x) {
    const F32 clamped = clamp(x, -20.0f, 89.0f);
    const auto [n, half_scale] = nearest_binade(clamped, kLog2E);
    return {x, half_scale, fma(n, -kLn2Head, clamped), n * -kLn2Tail};
  }

  static FOOTHILL_LANE Expm1 approximate(const Expm1& e) {
    const F32 r = e.head + e.tail;
    F32 p = fma(r, 0.00138825143f, 0.00836655777f);
    p = fma(r, p, 0.0416672006f);
    p = fma(r, p, 0.166665435f);
    p = fma(r, p, 0.49999997f);
    return {e.x, e.half_scale, e.head, fma(r * r, p, e.tail)};
  }

  // The large terms go first, where they mostly sum exactly.
  static FOOTHILL_LANE F32 reconstruct(const Expm1& e) {
    const F32 half = fma(e.half_scale, e.tail, fma(e.half_scale, e.head, e.half_scale - 0.5f));
    return select(abs(e.x) >= 0x1p-25f, half + half, e.x);  // tiny x and NaN pass through
  }
};

FOOTHILL_LANE F32 expm1(F32 x) { return Expm1::reconstruct(Expm1::approximate(Expm1::reduce(x))); }

// Returns e^x for every x, at most 1 ulp from the correctly rounded result, subnormals included.
FOOTHILL_LANE F32 exp(F32 x) {
  // Adding 1.5 * 2^23 rounds to the integer n, and leaves it in the low bits.
  constexpr float kRounder = 0x1.8p23f;
  const F32 clamped = clamp(x, -104.0f, 89.0f);
  const F32 rounded = fma(clamped, kLog2E, kRounder);
  const F32 n = rounded - kRounder;
  const Expm1 e = Expm1::approximate({x, 0.0f, fma(n, -kLn2Head, clamped), n * -kLn2Tail});
  // 2^n need not be a normal number, so it is applied in two halves.
  const I32 exponent = (as_int(rounded) << 16) >> 16;
  const I32 half = exponent >> 1;
  const auto power_of_two = [](I32 power) { return as_float((power + 127) << 23); };
  return (1.0f + (e.head + e.tail)) * power_of_two(half) * power_of_two(exponent - half);
}

// Returns 1 + e^-x, the denominator of the sigmoid, with a relative error below 5e-7. It is
// infinite where e^-x overflows.
FOOTHILL_LANE F32 sigmoid_denominator(F32 x) {
  const F32 clamped = clamp(x, -89.0f, 20.0f);
  const auto [n, half_scale] = nearest_binade(clamped, -kLog2E);
  const F32 r = fma(n, kLn2, clamped);  // e^-x = 2^n e^-r
  F32 p = fma(r, -2 * 0.00829025917f, 2 * 0.041898232f);
  p = fma(r, p, -2 * 0.166676387f);
  p = fma(r, p, 2 * 0.499991477f);
  p = fma(r, p, -2 * 0.999999702f);
  return fma(fma(r, p, 2.0f), half_scale, 1.0f);
}

FOOTHILL_END_TARGET
