// How a dynamic quantizer turns the range of some values into their scale.
#pragma once

#include "numerics/encoding.h"

namespace foothill {

// Ascend's operators differ in the order of their operations, and so in their last bits. Here Q is
// the largest quantized value.
enum class ScaleMethod {
  kDivide,    // scale = max|v| * (1 / Q) and y = v / scale, as in DynamicQuant
  kMultiply,  // scale = max|v| / Q and y = v * (1 / scale), as in DequantSwigluQuant; symmetric
};

// Describes the range of quantized values that a slice is mapped onto.
struct ScaleRule {
  constexpr explicit ScaleRule(Encoding format, bool is_symmetric = true)
      : ScaleRule(format, is_symmetric, format.top()) {}
  constexpr ScaleRule(Encoding format, bool is_symmetric, float largest)
      : encoding(format),
        symmetric(is_symmetric),
        top(largest),
        inverse_span(1.0f / (symmetric             ? top
                             : format.is_integer() ? 2 * top + 1
                                                   : 2 * top)) {}

  Encoding encoding;
  bool symmetric;
  float top;           // Q
  float inverse_span;  // 1 / Q if symmetric, and otherwise 1 over the width of the whole range
};

}  // namespace foothill
