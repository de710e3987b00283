#pragma once

#include "ops/attention/attention_backward/signature.h"
#include "ops/attention/problem.h"

namespace foothill::ops::attention_backward {

inline constexpr attention::Inputs kInputs{.queries = {kQuery, kCuSeqlensQ, kSeqlensQ},
                                           .keys = {kKey, kCuSeqlensK, kSeqlensK},
                                           .hide_mask = kHideMask,
                                           .bias = kBias};

// The code that the two operators share finds these by attention's names for them.
static_assert(std::array<int, 9>{kQuery, kKey, kValue, kScale, kCausal, kWindowLeft, kWindowRight,
                                 kTopLeft, kSplitLse} ==
              std::array<int, 9>{attention::kQuery, attention::kKey, attention::kValue,
                                 attention::kScale, attention::kCausal, attention::kWindowLeft,
                                 attention::kWindowRight, attention::kTopLeft,
                                 attention::kSplitLse});

}  // namespace foothill::ops::attention_backward
