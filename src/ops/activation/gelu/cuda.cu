#include "ops/activation/gelu/plan.h"

namespace foothill::ops::gelu {

void run_on_cuda(const Call& call, cuda::Queue& queue) { gate_on_cuda(gating_of(call), queue); }

}  // namespace foothill::ops::gelu
