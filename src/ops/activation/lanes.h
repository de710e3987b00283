// SiLU and the GELUs, each of which is x times a distribution function, and their derivatives.
#pragma once

#include "foothill/gate_activation.h"
#include "numerics/distributions.h"

FOOTHILL_BEGIN_TARGET
namespace activation {

struct Activated {
  F32 value;
  F32 slope;
};

template <GateActivation kFunction>
FOOTHILL_LANE Distribution distribution_of(F32 x) {
  if constexpr (kFunction == GateActivation::kSilu) {
    return logistic(x);
  } else if constexpr (kFunction == GateActivation::kGelu) {
    return standard_normal(x);
  } else if constexpr (kFunction == GateActivation::kFastGelu) {
    const Distribution s = logistic(1.702f * x);
    return {s.cdf, 1.702f * s.pdf};
  } else {
    // (1 + tanh(z)) / 2 is sigmoid(2 z), which does not cancel for negative z.
    constexpr double kLinear = 1.5957691216057308;  // 2 sqrt(2 / pi)
    constexpr auto kFirst = static_cast<float>(kLinear);
    constexpr auto kThird = static_cast<float>(kLinear * 0.044715);
    const F32 square = x * x;
    const Distribution s = logistic(x * fma(square, kThird, kFirst));
    return {s.cdf, fma(square, 3 * kThird, kFirst) * s.pdf};
  }
}

template <GateActivation kFunction>
FOOTHILL_LANE Activated activated(F32 x) {
  // Every density is zero by here, and a larger x could make that infinity times zero.
  const F32 bounded = clamp(x, -128.0f, 128.0f);
  const Distribution d = distribution_of<kFunction>(bounded);
  return {x * d.cdf, fma(bounded, d.pdf, d.cdf)};
}

// Calls visit(function), where function(x) returns Activated.
template <class Visitor>
FOOTHILL_LANE auto visit_function(GateActivation function, const Visitor& visit) {
  if (function == GateActivation::kSilu)
    return visit([](F32 x) { return activated<GateActivation::kSilu>(x); });
  if (function == GateActivation::kGelu)
    return visit([](F32 x) { return activated<GateActivation::kGelu>(x); });
  if (function == GateActivation::kGeluTanh)
    return visit([](F32 x) { return activated<GateActivation::kGeluTanh>(x); });
  return visit([](F32 x) { return activated<GateActivation::kFastGelu>(x); });
}

}  // namespace activation
FOOTHILL_END_TARGET
