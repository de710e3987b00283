#include "numerics/exp.h"
#include "ops/foreach/foreach_expm1/signature.h"
#include "ops/foreach/unary_cuda.cuh"

namespace foothill::ops::foreach_expm1 {

void run_on_cuda(const Call& call, cuda::Queue& queue) { cuda::map_list<cuda::Expm1>(call, queue); }

}  // namespace foothill::ops::foreach_expm1
