#pragma once

#include "ops/activation/gating.h"
#include "ops/activation/gelu/signature.h"

namespace foothill::ops::gelu {

inline activation::Gating gating_of(const Call& call) {
  return {.function = activation::function_of(call.attr<GeluApproximation>(kApproximate)),
          .x = &call.input(kX),
          .activated = &call.output(kY)};
}

}  // namespace foothill::ops::gelu
