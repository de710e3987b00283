// DequantSwigluQuant's arithmetic.
#pragma once

#include "numerics/exp.h"
#include "ops/quant/dequant_swiglu_quant/plan.h"

FOOTHILL_BEGIN_TARGET

using ops::dequant_swiglu_quant::Activation;

FOOTHILL_LANE F32 dequantize(I32 x, F32 weight_scale, F32 activation_scale) {
  return to_float(x) * weight_scale * activation_scale;
}

// Holds the gate's x * sigmoid(alpha * x), still as a fraction so that a CPU can pipeline the
// division.
struct Swish {
  F32 numerator;
  F32 denominator;

  FOOTHILL_LANE F32 value() const { return numerator / denominator; }
};

template <Activation::Kind kKind>
FOOTHILL_LANE Swish swish(F32 gate, const Activation& activation) {
  if constexpr (kKind != Activation::Kind::kClamped) return {gate, sigmoid_denominator(gate)};
  const F32 clamped = min(activation.limit, gate);
  return {clamped, sigmoid_denominator(clamped * activation.alpha)};
}

template <Activation::Kind kKind>
FOOTHILL_LANE F32 glu(F32 gate, F32 partner, const Activation& activation) {
  if constexpr (kKind == Activation::Kind::kPlain) return gate * partner;
  const F32 clamped = clamp(partner, -activation.limit, activation.limit);
  if constexpr (kKind == Activation::Kind::kCapped) return min(activation.limit, gate) * clamped;
  return gate * (clamped + activation.bias);
}

FOOTHILL_END_TARGET
