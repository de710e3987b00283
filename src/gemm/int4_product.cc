#include "gemm/int4_product.h"

#include "cpu/dispatch.h"

namespace foothill {
FOOTHILL_CPU_KERNEL(gemm, multiply_int4_tiles, const foothill::gemm::Int4Product&, int64_t, int64_t)
}  // namespace foothill

namespace foothill::gemm {

void multiply(const Int4Product& product, Executor& executor) {
  const auto blocks = std::ssize(product.row_blocks);
  if (blocks == 0) return;
  const int64_t usual_height = std::min(product.y.shape()[0] / blocks, product.height);
  const Split tiles = split_tiles(blocks, usual_height, product.depth, product.y.shape()[1],
                                  executor.num_threads());
  const auto kernel = cpu::gemm::multiply_int4_tiles();
  parallel_for(executor, tiles, [&](int64_t first, int64_t last) { kernel(product, first, last); });
}

}  // namespace foothill::gemm
