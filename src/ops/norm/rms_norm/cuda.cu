#include "ops/norm/rms_norm/plan.h"

namespace foothill::ops::rms_norm {

void run_on_cuda(const Call& call, cuda::Queue& queue) {
  norm::normalize_on_cuda(rms_of(call), queue);
}

}  // namespace foothill::ops::rms_norm
