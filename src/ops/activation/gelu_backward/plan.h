#pragma once

#include "ops/activation/gating.h"
#include "ops/activation/gelu_backward/signature.h"

namespace foothill::ops::gelu_backward {

inline activation::Gating gating_of(const Call& call) {
  return {.function = activation::function_of(call.attr<GeluApproximation>(kApproximate)),
          .x = &call.input(kX),
          .grad = &call.input(kGrad),
          .dx = &call.output(kDx)};
}

}  // namespace foothill::ops::gelu_backward
