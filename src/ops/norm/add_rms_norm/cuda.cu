#include "ops/norm/add_rms_norm/plan.h"

namespace foothill::ops::add_rms_norm {

void run_on_cuda(const Call& call, cuda::Queue& queue) {
  norm::normalize_on_cuda(rms_of(call), queue);
}

}  // namespace foothill::ops::add_rms_norm
