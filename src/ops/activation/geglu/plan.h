#pragma once

#include "ops/activation/gating.h"
#include "ops/activation/geglu/signature.h"

namespace foothill::ops::geglu {

inline activation::Gating gating_of(const Call& call) {
  return {.function = activation::function_of(call.attr<GeluApproximation>(kApproximate)),
          .x = &call.input(kX),
          .axis = call.axis_attr(kDim, call.shape(kX)),
          .gate_first = call.attr<bool>(kActivateLeft),
          .activated = &call.output(kActivated),
          .product = &call.output(kY)};
}

}  // namespace foothill::ops::geglu
