#pragma once

#include "ops/rotary/rotary_mul/signature.h"
#include "ops/rotary/rotation.h"

namespace foothill::ops::rotary_mul {

inline rotary::Rotation rotation_of(const Call& call) {
  return rotary::by_tables(call.input(kX), call.input(kCos), call.input(kSin), call.output(kY),
                           call.attr<RotaryMode>(kMode));
}

}  // namespace foothill::ops::rotary_mul
