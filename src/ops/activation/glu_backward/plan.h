#pragma once

#include "ops/activation/gating.h"
#include "ops/activation/glu_backward/signature.h"

namespace foothill::ops::glu_backward {

inline activation::Gating gating_of(const Call& call) {
  return {.function = call.attr<GateActivation>(kActivation),
          .x = &call.input(kX),
          .axis = call.axis_attr(kDim, call.shape(kX)),
          .gate_first = call.attr<bool>(kActivateLeft),
          .grad = &call.input(kGrad),
          .dx = &call.output(kDx)};
}

}  // namespace foothill::ops::glu_backward
