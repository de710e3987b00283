// AscendRequant's arithmetic, which is inferred: no formula is published.
#pragma once

#include "ops/onnx_nodes/ascend_dequant_s16/lanes.h"
#include "ops/onnx_nodes/ascend_requant/signature.h"
#include "ops/onnx_nodes/functor.h"

FOOTHILL_BEGIN_TARGET
namespace ascend_requant {

using namespace ops::onnx_nodes;
using namespace ops::ascend_requant;

// A uint64 scale holds the multiplier in its low half, a shift as AscendDequantS16's that counts if
// bit 36 is set, and the zero point in bits 37 to 45.
struct Functor {
  constexpr Params<3> params(int64_t channel) const {
    const std::uint64_t bits = scale[channel];
    return {static_cast<int32_t>(bits),
            (bits >> 36 & 1) != 0 ? ascend_dequant_s16::shift_of(bits) : 0,
            static_cast<int32_t>(static_cast<int64_t>(bits << 18) >> 55)};
  }

  FOOTHILL_LANE I32 operator()(I32 x, I32 multiplier, I32 shift, I32 zero_point) const {
    const I32 t = select(shift == 0, x, clamp(x >> shift, -32768, 32767));
    const F32 scaled = to_float(relu ? max(t, 0) : t) * as_float(multiplier);
    return nearest_int(countable(scaled)) + zero_point;
  }

  PerChannel<std::uint64_t> scale;
  bool relu;
};

void apply(const Call& call, const auto& map) {
  map(Functor{{call, kReqScale}, call.attr<bool>(kReluFlag)},
      usual_pass<int32_t, std::int8_t>(call));
}

}  // namespace ascend_requant
FOOTHILL_END_TARGET
