#pragma once

#include "numerics/scale_rule.h"
#include "ops/norm/add_rms_norm_dynamic_quant/signature.h"
#include "ops/norm/rms.h"

namespace foothill::ops::add_rms_norm_dynamic_quant {

// Holds the positions of a pair of outputs, quantized values and scales, and of their smoothing.
struct Pair {
  Input smoothing;
  Output y;
  Output scale;

  bool is_made(const Call& call) const { return !call.outputs[y].empty(); }
};

inline constexpr std::array kPairs{Pair{kSmoothScale1, kY1, kScale1},
                                   Pair{kSmoothScale2, kY2, kScale2}};

inline norm::Rms rms_of(const Call& call) {
  return {.x = &call.input(kX1),
          .residual = &call.input(kX2),
          .gamma = &call.input(kGamma),
          .beta = call.input_if_any(kBeta),
          .epsilon = call.attr<float>(kEpsilon),
          .sum = &call.output(kX)};
}

inline ScaleRule scale_rule_of(const Call& call) {
  return ScaleRule(Encoding{call.attr<DType>(kDstType)});
}

}  // namespace foothill::ops::add_rms_norm_dynamic_quant
