// Every operator there is.
#pragma once

#include <array>

#include "core/immortal.h"
#include "core/op_def.h"

#define FOOTHILL_FOR_EACH_CHANNELWISE_OPERATOR(X) \
  X(ascend_dequant_s16)                           \
  X(ascend_quant)                                 \
  X(ascend_dequant)                               \
  X(ascend_anti_quant)                            \
  X(ascend_weight_quant)                          \
  X(ascend_requant)                               \
  X(ascend_requant_s16)

#define FOOTHILL_FOR_EACH_OPERATOR(X)       \
  X(dequant_swiglu_quant)                   \
  X(dynamic_quant)                          \
  X(la_preprocess)                          \
  X(foreach_expm1)                          \
  FOOTHILL_FOR_EACH_CHANNELWISE_OPERATOR(X) \
  X(quant_matmul)                           \
  X(grouped_matmul)                         \
  X(im2col)                                 \
  X(swiglu)                                 \
  X(quantize)                               \
  X(moe_init_routing)                       \
  X(moe_token_unpermute)

namespace foothill::ops {

#define FOOTHILL_DECLARE(name)                            \
  namespace name {                                        \
  const OpDef& def();                                     \
  void run_on_cuda(const Call& call, cuda::Queue& queue); \
  }
FOOTHILL_FOR_EACH_OPERATOR(FOOTHILL_DECLARE)
#undef FOOTHILL_DECLARE

inline auto registry() {
#define FOOTHILL_ENTRY(name) &name::def(),
  return std::array{FOOTHILL_FOR_EACH_OPERATOR(FOOTHILL_ENTRY)};
#undef FOOTHILL_ENTRY
}

}  // namespace foothill::ops
