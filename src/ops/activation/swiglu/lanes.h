#pragma once

#include "numerics/exp.h"

FOOTHILL_BEGIN_TARGET

// Returns silu(gate) * partner, with the same bits as DequantSwigluQuant's mode 0.
FOOTHILL_LANE F32 gated(F32 gate, F32 partner) {
  return gate / sigmoid_denominator(gate) * partner;
}

FOOTHILL_END_TARGET
