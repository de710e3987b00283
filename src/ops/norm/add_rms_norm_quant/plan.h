#pragma once

#include "ops/norm/add_rms_norm_quant/signature.h"
#include "ops/norm/rms.h"

namespace foothill::ops::add_rms_norm_quant {

// Holds the positions of a quantized result and of its parameters.
struct Target {
  Input scale;
  Input offset;
  Output y;
};

inline constexpr std::array kTargets{Target{kScale1, kOffset1, kY1},
                                     Target{kScale2, kOffset2, kY2}};

inline norm::Rms rms_of(const Call& call) {
  return {.x = &call.input(kX1),
          .residual = &call.input(kX2),
          .gamma = &call.input(kGamma),
          .beta = call.input_if_any(kBeta),
          .epsilon = call.attr<float>(kEpsilon),
          .sum = &call.output(kX)};
}

}  // namespace foothill::ops::add_rms_norm_quant
