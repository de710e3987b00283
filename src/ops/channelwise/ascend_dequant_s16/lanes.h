// AscendDequantS16's arithmetic. Its rounding and saturation are inferred: no formula is published.
#pragma once

#include "ops/channelwise/ascend_dequant_s16/def.h"
#include "ops/channelwise/formula.h"

FOOTHILL_BEGIN_TARGET
namespace ascend_dequant_s16 {

using namespace ops::channelwise;
using namespace ops::ascend_dequant_s16;

// Bits 32 to 35 of a word.
constexpr int32_t shift_of(std::uint64_t word) { return static_cast<int32_t>(word >> 32 & 15) + 1; }

struct Formula {
  explicit Formula(const Call& call)
      : scale(call, kScale),
        bias(call, kX1),
        one_word(call.input(kScale).size() == 1),
        relu_flag(call.attr<bool>(kReluFlag)) {}

  // The addend in the high half, then whether y may be negative, and the shift in the low bits. One
  // word keeps a table of them small.
  constexpr Words<1> words(int64_t channel) const {
    const std::uint64_t word = scale[channel];
    const bool relu = relu_flag || (one_word && (word >> 47 & 1) != 0);
    return {bias[channel] << 16 | (relu ? 0 : 0x8000) | shift_of(word)};
  }

  FOOTHILL_LANE I32 operator()(I32 x, I32 word) const {
    return max(clamp(x >> (word & 31), -32768, 32767) + (word >> 16), I32(0) - (word & 0x8000));
  }

  PerChannel<std::uint64_t> scale;
  PerChannel<std::int16_t> bias;
  bool one_word;
  bool relu_flag;
};

void apply(const Call& call, const auto& map) {
  map(Formula(call), usual_pass<int32_t, std::int16_t>(call));
}

}  // namespace ascend_dequant_s16
FOOTHILL_END_TARGET
