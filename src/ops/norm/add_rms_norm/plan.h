#pragma once

#include "ops/norm/add_rms_norm/signature.h"
#include "ops/norm/rms.h"

namespace foothill::ops::add_rms_norm {

inline norm::Rms rms_of(const Call& call) {
  return {.x = &call.input(kX1),
          .residual = &call.input(kX2),
          .gamma = &call.input(kGamma),
          .beta = call.input_if_any(kBeta),
          .epsilon = call.attr<float>(kEpsilon),
          .rounds_sum = true,
          .y = &call.output(kY),
          .rstd = &call.output(kRstd),
          .sum = &call.output(kX)};
}

}  // namespace foothill::ops::add_rms_norm
