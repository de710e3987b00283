// The low-precision formats, one decoder for each encoder of encoders.h.
//
// A decoder takes a code in the low kBits of a lane, ignores the bits above, and returns its exact
// value as float32.
#pragma once

#include "numerics/encoding.h"
#include "numerics/lanes.h"

FOOTHILL_BEGIN_TARGET

inline constexpr int kQuietNanBits = 0x7FC00000;

// Gives a magnitude the sign that bit kSignBit of the code holds.
template <int kSignBit>
FOOTHILL_LANE F32 signed_by(F32 magnitude, I32 code) {
  return as_float(as_int(magnitude) | ((code >> kSignBit) << 31));
}

// Returns the value of an exponent field and a mantissa, in a format with subnormals. No float32
// subnormal takes part, as those are slow on some processors.
template <int kMantissa, int kBias>
FOOTHILL_LANE F32 minifloat_value(I32 fields) {
  const F32 normal = as_float((fields << (23 - kMantissa)) + ((127 - kBias) << 23));
  const F32 subnormal = to_float(fields) * (1.0f / (1 << (kBias + kMantissa - 1)));
  return select(fields < (1 << kMantissa), subnormal, normal);
}

template <int kWidth>
struct IntDecoder {
  static constexpr int kBits = kWidth;

  FOOTHILL_LANE F32 operator()(I32 code) const {
    return to_float((code << (32 - kBits)) >> (32 - kBits));
  }
};

// The codes past the largest are NaN, but for the one whose mantissa is zero, which is infinite.
template <int kMantissa, int kBias, int kLargestCode>
struct Float8Decoder {
  static constexpr int kBits = 8;

  FOOTHILL_LANE F32 operator()(I32 code) const {
    const I32 fields = code & 0x7F;
    const Mask whole = (fields & ((1 << kMantissa) - 1)) == 0;
    const F32 special = select(whole, F32(kInfinity), as_float(kQuietNanBits));
    const F32 finite = minifloat_value<kMantissa, kBias>(fields);
    return signed_by<7>(select(fields > kLargestCode, special, finite), code);
  }
};

template <int kMantissa>
struct Float4Decoder {
  static constexpr int kBits = 4;

  FOOTHILL_LANE F32 operator()(I32 code) const {
    return signed_by<3>(minifloat_value<kMantissa, 1>(code & 7), code);
  }
};

// The seven bits after the sign are one of these, where s is the sign of the exponent E, e is |E|
// without its leading 1, and f is the mantissa:
//
//   0000fff  2^(f - 23), or 0      001sfff  |E| = 1         10seeff  |E| = 4 to 7
//   0001fff  E = 0                 01sefff  |E| = 2 or 3    11seeef  |E| = 8 to 15
struct HiFloat8Decoder {
  static constexpr int kBits = 8;

  FOOTHILL_LANE F32 operator()(I32 code) const {
    const I32 fields = code & 0x7F;
    const Mask near_one = fields < 0x20;
    const I32 width = select(fields < 0x40, 3, select(fields < 0x60, 2, 1));  // of the mantissa
    const I32 size = select(near_one, fields >> 4, ((fields & 15) | 16) >> width);
    const Mask negative = (fields & select(near_one, 0x08, 0x10)) > 0;
    const I32 exponent = select(negative, I32(0) - size, size);
    const I32 normal = ((exponent + 127) << 23) | ((fields << (I32(23) - width)) & 0x7FFFFF);
    const I32 denormal = select(fields == 0, 0, (fields + (127 - 23)) << 23);
    const F32 finite = as_float(select(fields < 8, denormal, normal));
    const F32 value = signed_by<7>(select(fields == 0x6F, kInfinity, finite), code);
    return select((code & 0xFF) == 0x80, as_float(kQuietNanBits), value);  // in place of -0
  }
};

// Calls visit(decoder) for a low-precision dtype. As in Encoding, int32 means int4.
template <class Visitor>
FOOTHILL_LANE void visit_decoder(DType dtype, const Visitor& visit) {
  switch (dtype) {
    case DType::kInt8:
      return visit(IntDecoder<8>());
    case DType::kInt4:
    case DType::kInt32:
      return visit(IntDecoder<4>());
    case DType::kFloat8E4M3FN:
      return visit(Float8Decoder<3, 7, 0x7E>());
    case DType::kFloat8E5M2:
      return visit(Float8Decoder<2, 15, 0x7B>());
    case DType::kHiFloat8:
      return visit(HiFloat8Decoder());
    case DType::kFloat4E2M1:
      return visit(Float4Decoder<1>());
    case DType::kFloat4E1M2:
      return visit(Float4Decoder<2>());
    default:
      unreachable_dtype();
  }
}

FOOTHILL_END_TARGET
