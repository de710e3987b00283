// What plans and kernels both know about the low-precision formats.
#pragma once

#include "foothill/dtype.h"
#include "foothill/round_mode.h"

namespace foothill {

// Names a quantized format and its rounding. The dtype int32 means int4, eight to an element.
struct Encoding {
  DType dtype;
  RoundMode round_mode = RoundMode::kRint;  // only the 4-bit floats have a choice
  bool via_bfloat16 = false;                // and may be rounded twice, first to bfloat16

  constexpr int codes_per_element() const {
    using enum DType;
    if (dtype == kInt32) return 8;
    return dtype == kInt4 || dtype == kFloat4E2M1 || dtype == kFloat4E1M2 ? 2 : 1;
  }

  // Returns the largest value that has a code.
  constexpr float top() const {
    switch (dtype) {
      case DType::kInt4:
      case DType::kInt32:
        return 7;
      case DType::kFloat8E4M3FN:
        return 448;
      case DType::kFloat8E5M2:
        return 57344;
      case DType::kHiFloat8:
        return 32768;
      case DType::kFloat4E2M1:
        return 6;
      case DType::kFloat4E1M2:
        return 1.75;
      default:
        return 127;
    }
  }

  constexpr bool is_integer() const {
    return dtype == DType::kInt8 || dtype == DType::kInt4 || dtype == DType::kInt32;
  }
};

}  // namespace foothill
