#include "ops/activation/geglu/plan.h"

namespace foothill::ops::geglu {

void run_on_cuda(const Call& call, cuda::Queue& queue) { gate_on_cuda(gating_of(call), queue); }

}  // namespace foothill::ops::geglu
