// AscendDequantS16's arithmetic. Its rounding and saturation are inferred: no formula is published.
#pragma once

#include "ops/onnx_nodes/ascend_dequant_s16/signature.h"
#include "ops/onnx_nodes/functor.h"

FOOTHILL_BEGIN_TARGET
namespace ascend_dequant_s16 {

using namespace ops::onnx_nodes;
using namespace ops::ascend_dequant_s16;

// Returns the shift, from 1 to 16, that bits 32 to 35 of a uint64 scale hold.
constexpr int32_t shift_of(std::uint64_t bits) { return static_cast<int32_t>(bits >> 32 & 15) + 1; }

struct Functor {
  explicit Functor(const Call& call)
      : scale(call, kDeqScale),
        bias(call, kX1),
        one_scale(call.input(kDeqScale).size() == 1),
        relu_flag(call.attr<bool>(kReluFlag)) {}

  // Returns one parameter, to keep a table of them small. It holds the addend in its high half, in
  // bit 15 whether y may be negative, and the shift in its low bits.
  constexpr Params<1> params(int64_t channel) const {
    const std::uint64_t bits = scale[channel];
    const bool relu = relu_flag || (one_scale && (bits >> 47 & 1) != 0);
    return {bias[channel] << 16 | (relu ? 0 : 0x8000) | shift_of(bits)};
  }

  FOOTHILL_LANE I32 operator()(I32 x, I32 param) const {
    return max(clamp(x >> (param & 31), -32768, 32767) + (param >> 16), I32(0) - (param & 0x8000));
  }

  PerChannel<std::uint64_t> scale;
  PerChannel<std::int16_t> bias;
  bool one_scale;
  bool relu_flag;
};

void apply(const Call& call, const auto& map) {
  map(Functor(call), usual_pass<int32_t, std::int16_t>(call));
}

}  // namespace ascend_dequant_s16
FOOTHILL_END_TARGET
