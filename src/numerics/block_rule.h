// How a block quantizer turns the largest magnitude of a block into its scale.
#pragma once

#include <bit>
#include <cstdint>

#include "numerics/encoding.h"

namespace foothill {

// Here a is the block's largest magnitude, and Q the largest quantized value.
enum class BlockMethod {
  kFloor,    // 2^(floor(log2 a) - floor(log2 Q)), OCP's rule for MX. The largest values saturate.
  kRoundUp,  // the least power of two that is at least a / Q; only for float8
  kRatio,    // a / Q
};

struct BlockRule {
  // `cuts` says whether a is first cut to bfloat16, towards zero.
  constexpr BlockRule(Encoding format, BlockMethod how, bool cuts = false)
      : encoding(format),
        method(how),
        top(format.top()),
        top_exponent((std::bit_cast<std::int32_t>(top) >> 23) - 127),
        kept_bits(cuts ? ~0xFFFF : ~0) {}

  // Says whether scales are powers of two, which are stored as E8M0 bytes and not as float32.
  constexpr bool is_mx() const { return method != BlockMethod::kRatio; }

  Encoding encoding;
  BlockMethod method;
  float top;                  // Q
  std::int32_t top_exponent;  // floor(log2 Q)
  std::int32_t kept_bits;     // of a
};

}  // namespace foothill
