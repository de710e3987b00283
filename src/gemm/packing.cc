#include "gemm/packing.h"

#include "cpu/dispatch.h"
#include "gemm/product.h"
#include "gemm/window.h"

namespace foothill {
FOOTHILL_CPU_KERNEL(gemm, pack_column_block, DType, const foothill::gemm::Window&, int32_t*)
}  // namespace foothill

namespace foothill::gemm {

std::array<int64_t, 2> packed_size(const Shape& weight, DType format) {
  const int bits = bits_of(format);
  return {batch_of(weight).size() * ceil_div(weight[-1], block_row_bytes(bits)),
          packed_block_size(weight[-2], bits)};
}

Tensor pack(const Tensor& weight, DType format, Executor& executor) {
  const auto [blocks, size] = packed_size(weight.shape(), format);
  const Tensor packed = Tensor::empty(DType::kInt32, {blocks, size});
  const int64_t width = block_row_bytes(bits_of(format));
  const int64_t per_matrix = ceil_div(weight.shape()[-1], width);
  const auto kernel = cpu::gemm::pack_column_block();
  const Split split(blocks, size, executor.num_threads());
  parallel_for(executor, split, [&](int64_t first, int64_t last) {
    for (int64_t i = first; i < last; ++i) {
      const Window block = window_of(weight, i / per_matrix).bytes(i % per_matrix * width, width);
      kernel(format, block, packed.data<int32_t>() + i * packed.shape()[1]);
    }
  });
  return packed.as_packed(format, weight.shape());
}

}  // namespace foothill::gemm
