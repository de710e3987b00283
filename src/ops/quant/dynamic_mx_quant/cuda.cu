#include "ops/quant/dynamic_mx_quant/plan.h"

namespace foothill::ops::dynamic_mx_quant {

void run_on_cuda(const Call& call, cuda::Queue& queue) { quantize_on_cuda(blocks_of(call), queue); }

}  // namespace foothill::ops::dynamic_mx_quant
