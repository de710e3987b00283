#pragma once

#include <unordered_map>

#include "cuda/kernel.h"

namespace foothill::ops {

using CudaKernels = std::unordered_map<const OpDef*, cuda::Launcher>;

// Lists the operators that have a CUDA kernel. It is linked only with those kernels.
CudaKernels cuda_kernels();

}  // namespace foothill::ops
