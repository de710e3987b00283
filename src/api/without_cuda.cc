// Linked in place of with_cuda.cc and the CUDA kernels.
#include "core/gpu_backend.h"

namespace foothill {

const GpuBackend* gpu_backend() { return nullptr; }

}  // namespace foothill
