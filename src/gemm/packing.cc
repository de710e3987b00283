#include "gemm/packing.h"

#include "cpu/dispatch.h"
#include "gemm/product.h"
#include "gemm/window.h"

namespace foothill {
FOOTHILL_CPU_KERNEL(gemm, pack_column_block, const foothill::gemm::Window&, int32_t*)
}  // namespace foothill

namespace foothill::gemm {

std::array<int64_t, 2> packed_size(const Shape& weight) {
  return {batch_of(weight).size() * column_blocks_of(weight[-1]), packed_block_size(weight[-2])};
}

Tensor pack(const Tensor& weight, Executor& executor) {
  const auto [blocks, size] = packed_size(weight.shape());
  const Tensor packed = Tensor::empty(DType::kInt32, {blocks, size});
  const int64_t per_matrix = column_blocks_of(weight.shape()[-1]);
  const auto kernel = cpu::gemm::pack_column_block();
  const Split split(blocks, size, executor.num_threads());
  parallel_for(executor, split, [&](int64_t first, int64_t last) {
    for (int64_t i = first; i < last; ++i) {
      const Window block =
          window_of(weight, i / per_matrix).bytes(i % per_matrix * kBlockWidth, kBlockWidth);
      kernel(block, packed.data<int32_t>() + i * packed.shape()[1]);
    }
  });
  return packed.as_packed(DType::kInt8, weight.shape());
}

}  // namespace foothill::gemm
