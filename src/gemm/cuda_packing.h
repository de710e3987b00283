// The layout of a packed weight on a GPU. It is the transpose, dense along K as cuBLAS wants it,
// and padded with zeros to multiples of cuda::kColumnStep and cuda::kDepthStep:
//
//   int8 packed[matrix][padded N][padded K]
#pragma once

#include "foothill/tensor.h"

namespace foothill::cuda {
class Queue;
}

namespace foothill::gemm {

// Queues a copy of int8 [..., lines, K], with any strides, into the queue's scratch memory. The
// copy is a dense [matrices, lines, K], padded with zeros to multiples of line_step and kDepthStep.
Tensor padded_copy(cuda::Queue& queue, const Tensor& lines, std::int64_t line_step);

// Queues the packing of int8 [..., K, N] on the context's stream, and returns the packed memory.
Tensor pack_on_cuda(const Tensor& w, const Context& context);

}  // namespace foothill::gemm
