#include "ops/rotary/rotary_mul/plan.h"

namespace foothill::ops::rotary_mul {

void run_on_cuda(const Call& call, cuda::Queue& queue) { rotate_on_cuda(rotation_of(call), queue); }

}  // namespace foothill::ops::rotary_mul
