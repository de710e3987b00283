#include "ops/quant/dynamic_block_quant/plan.h"

namespace foothill::ops::dynamic_block_quant {

void run_on_cuda(const Call& call, cuda::Queue& queue) { quantize_on_cuda(blocks_of(call), queue); }

}  // namespace foothill::ops::dynamic_block_quant
