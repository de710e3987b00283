#include "ops/activation/gelu_backward/plan.h"

namespace foothill::ops::gelu_backward {

void run_on_cuda(const Call& call, cuda::Queue& queue) { gate_on_cuda(gating_of(call), queue); }

}  // namespace foothill::ops::gelu_backward
