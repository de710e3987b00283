#pragma once

#include "ops/norm/rms.h"
#include "ops/norm/rms_norm/signature.h"

namespace foothill::ops::rms_norm {

inline norm::Rms rms_of(const Call& call) {
  return {.x = &call.input(kX),
          .gamma = &call.input(kGamma),
          .epsilon = call.attr<float>(kEpsilon),
          .unit_offset = call.attr<bool>(kUnitOffset),
          .y = &call.output(kY),
          .rstd = &call.output(kRstd)};
}

}  // namespace foothill::ops::rms_norm
