// The low-precision formats, one encoder each.
//
// An encoder takes a sanitized value, one that is not NaN and is below 2^31 in magnitude, and
// saturates. Its result becomes the code when it is narrowed to a signed byte, again with
// saturation; the 4-bit formats keep the low nibble of that.
#pragma once

#include "numerics/encoding.h"
#include "numerics/half.h"

FOOTHILL_BEGIN_TARGET

// Makes any value fit for an encoder: NaN becomes zero, in every format, and the rest is clamped to
// +-2^30.
FOOTHILL_LANE F32 sanitize(F32 t) { return select(is_nan(t), 0.0f, clamp(t, -0x1p30f, 0x1p30f)); }

// Sets the bits of a byte from kSignBit up if t is negative, -0 included.
template <int kSignBit>
FOOTHILL_LANE I32 with_sign(I32 magnitude, F32 t) {
  return magnitude | ((as_int(t) >> 31) & -(1 << kSignBit));
}

struct Int8Encoder {
  static constexpr int kBits = 8;

  FOOTHILL_LANE I32 operator()(F32 t) const { return nearest_int(t); }
};

struct Int4Encoder {
  static constexpr int kBits = 4;

  FOOTHILL_LANE I32 operator()(F32 t) const { return clamp(nearest_int(t), -8, 7); }
};

template <int kMantissa, int kBias, int kLargestCode>
struct Float8Encoder {
  static constexpr int kBits = 8;

  FOOTHILL_LANE I32 operator()(F32 t) const {
    return with_sign<7>(min(nearest_code<kMantissa, kBias>(abs(t)), kLargestCode), t);
  }
};

// Rounds by `mode`. Some of the hardware's operators round to bfloat16 first.
template <int kMantissa>
struct Float4Encoder {
  static constexpr int kBits = 4;
  RoundMode mode;
  bool via_bfloat16;

  FOOTHILL_LANE I32 operator()(F32 t) const {
    constexpr int kOne = 127 << 23;  // the lowest binade, in both formats
    const F32 magnitude = via_bfloat16 ? widen_bfloat16(narrow_to_bfloat16(abs(t))) : abs(t);
    const I32 binade = max(as_int(magnitude) & 0x7F800000, kOne) - kOne;
    const F32 steps = magnitude * as_float((kOne + (kMantissa << 23)) - binade);
    return with_sign<3>(min(round(steps, t < 0.0f) + (binade >> (23 - kMantissa)), 7), t);
  }

  FOOTHILL_LANE I32 round(F32 steps, Mask negative) const {
    if (mode == RoundMode::kRint) return nearest_int(steps);
    // Adding 0.5 itself would carry the float just below 0.5 up to 1.
    if (mode == RoundMode::kRound) return truncate_to_int(steps + 0x1.FFFFFEp-2f);
    const I32 inward = truncate_to_int(steps);
    if (mode == RoundMode::kTrunc) return inward;
    const Mask outward = mode == RoundMode::kFloor ? negative : !negative;
    return select(outward && to_float(inward) < steps, inward + 1, inward);
  }
};

// hifloat8 trades mantissa for range: 3 bits while the exponent E is within +-3, 2 within +-7,
// 1 within +-15, and none for the denormals 2^-16 to 2^-22. Ties go away from zero.
struct HiFloat8Encoder {
  static constexpr int kBits = 8;

  FOOTHILL_LANE I32 operator()(F32 t) const {
    const I32 exact = as_int(clamp(abs(t), 0x1p-22f, 32768.0f));
    const I32 bits = exact + (I32(1 << 22) >> mantissa_bits(abs(exponent_of(exact))));

    // A prefix gives the width of |E|. Then come the sign of E, |E| less its leading 1, which the
    // prefixes below make up for, and the mantissa.
    const I32 exponent = exponent_of(bits);
    const I32 size = abs(exponent);
    const I32 width = mantissa_bits(size);
    const I32 prefix = select(size < 2, 0x08, I32(0x70) - (width << 5));
    const I32 sign = select(exponent < 0, select(size < 2, 0x08, 0x10), 0);
    const I32 normal = prefix + sign + (((size << 23) | (bits & 0x7FFFFF)) >> (I32(23) - width));

    const I32 magnitude = select(exponent < -15, exponent + 23, normal);
    return select(abs(t) < 0x1p-23f, 0, with_sign<7>(magnitude, t));  // -0's code would be NaN
  }

  static FOOTHILL_LANE I32 exponent_of(I32 bits) { return (bits >> 23) - 127; }
  static FOOTHILL_LANE I32 mantissa_bits(I32 size) {
    return select(size < 8, select(size < 4, 3, 2), select(size < 16, 1, 0));
  }
};

template <class Visitor>
FOOTHILL_LANE void visit_encoder(Encoding encoding, const Visitor& visit) {
  switch (encoding.dtype) {
    case DType::kInt4:
    case DType::kInt32:  // eight int4 to an int32
      return visit(Int4Encoder());
    case DType::kFloat8E4M3FN:
      return visit(Float8Encoder<3, 7, 0x7E>());
    case DType::kFloat8E5M2:
      return visit(Float8Encoder<2, 15, 0x7B>());
    case DType::kHiFloat8:
      return visit(HiFloat8Encoder());
    case DType::kFloat4E2M1:
      return visit(Float4Encoder<1>{encoding.round_mode, encoding.via_bfloat16});
    case DType::kFloat4E1M2:
      return visit(Float4Encoder<2>{encoding.round_mode, encoding.via_bfloat16});
    default:
      return visit(Int8Encoder());
  }
}

FOOTHILL_END_TARGET
