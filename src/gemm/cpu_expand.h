// The first step in decoding a format for the float product, which works on bytes and so takes four
// times as many codes at once as float32 would. It leaves them in one of two types, int8 or
// float16, that a single instruction widens:
//
//   int8, int4, float4_e2m1, float4_e1m2      become int8
//   float8_e4m3fn, float8_e5m2, hifloat8      become float16
//
// The value of a code is exactly that number times the format's unit.
#pragma once

#include "cpu/vectors.h"
#include "gemm/window.h"

FOOTHILL_BEGIN_TARGET
namespace gemm {

using foothill::gemm::Window;

constexpr bool expands_to_float16(DType format) {
  using enum DType;
  return format == kFloat8E4M3FN || format == kFloat8E5M2 || format == kHiFloat8;
}

constexpr float unit_of(DType format) {
  using enum DType;
  if (format == kFloat8E4M3FN) return 256;  // its exponent keeps its bias
  return format == kFloat4E2M1 ? 0.5f : format == kFloat4E1M2 ? 0.25f : 1;
}

// Expands contiguous rows of 8-bit floats, to dense rows.
void expand_floats(DType format, const Window& codes, Float16* values);

// Expands contiguous rows of 4-bit codes, to dense rows that are twice as long.
void expand_nibbles(DType format, const Window& window, std::int8_t* values);

// Expands dense rows of kBlockWidth bytes, each to a row of its low nibbles and one of its high.
void split_nibbles(DType format, const std::uint8_t* codes, int64_t rows, std::int8_t* values);

inline constexpr int64_t kLongestLine = 128;

// Transposes kBlockWidth contiguous lines to dense rows. Their length is a multiple of 32, and at
// most kLongestLine.
void transpose_bytes(const Window& window, std::uint8_t* rows);

}  // namespace gemm
FOOTHILL_END_TARGET
