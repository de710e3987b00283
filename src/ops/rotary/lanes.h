// The arithmetic of rotary embedding. Nothing is fused, so float32 results are those of the plain
// formula x * cos + rot(x) * sin.
#pragma once

#include "numerics/lanes.h"

FOOTHILL_BEGIN_TARGET
namespace rotary {

// Holds two columns that turn together, or the entries of a table for them.
struct Pair {
  F32 a;
  F32 b;
};

FOOTHILL_LANE Pair rotated(Pair x, Pair cos, Pair sin) {
  return {x.a * cos.a - x.b * sin.a, x.b * cos.b + x.a * sin.b};
}

// Returns the sines with which `rotated` applies the transpose of a rotation by these.
FOOTHILL_LANE Pair transposed(Pair sin) { return {-sin.b, -sin.a}; }

// These add one head's terms to the gradients of the tables: grad * x and grad * rot(x).
FOOTHILL_LANE Pair plus_cos_gradient(Pair sum, Pair grad, Pair x) {
  return {fma(grad.a, x.a, sum.a), fma(grad.b, x.b, sum.b)};
}
FOOTHILL_LANE Pair plus_sin_gradient(Pair sum, Pair grad, Pair x) {
  return {fma(grad.a, -x.b, sum.a), fma(grad.b, x.a, sum.b)};
}

}  // namespace rotary
FOOTHILL_END_TARGET
