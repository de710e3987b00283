// Joins src/core to the CUDA back end and the operators' kernels.
#include "core/gpu_backend.h"
#include "core/immortal.h"
#include "cuda/queue.h"
#include "gemm/cuda_packing.h"
#include "ops/cuda_kernels.h"

namespace foothill {
namespace {

void queue_call(const Call& call) {
  static ops::CudaKernels& kernels = immortal(ops::cuda_kernels());
  cuda::Queue queue(call.device(), call.stream, call.allocator);
  kernels.at (&call.op)(call, queue);
  queue.finish();
}

}  // namespace

const GpuBackend* gpu_backend() {
  static constexpr GpuBackend kCuda{cuda::allocate, queue_call, gemm::pack_on_cuda};
  return &kCuda;
}

}  // namespace foothill
