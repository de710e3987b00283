#include "ops/rotary/rotary_embedding/plan.h"

namespace foothill::ops::rotary_embedding {

void run_on_cuda(const Call& call, cuda::Queue& queue) {
  for (const Side& side : kSides) rotate_on_cuda(rotation_of(call, side), queue);
}

}  // namespace foothill::ops::rotary_embedding
