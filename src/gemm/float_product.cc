#include "gemm/float_product.h"

#include "cpu/dispatch.h"
#include "gemm/packing.h"

namespace foothill {
FOOTHILL_CPU_KERNEL(gemm, multiply_float_tiles, const foothill::gemm::FloatProduct&, int64_t,
                    int64_t)
}  // namespace foothill

namespace foothill::gemm {

void multiply(const FloatProduct& product, Executor& executor) {
  const auto blocks = std::ssize(product.row_blocks);
  if (blocks == 0) return;
  int64_t rows = 0;
  for (const RowBlock& block : product.row_blocks) rows += block.rows;
  // Reading a column block costs about as much as multiplying it by four rows. Past some depth, the
  // cost says no more about how many threads to wake, and could overflow.
  const int64_t depth = std::min<int64_t>(product.depth(), 1 << 20);
  const int64_t cost = (rows / blocks + 4) * (depth + 16) * kBlockWidth / 8;
  const Split tiles(blocks * column_blocks_of(product.y.shape()[-1]), cost, executor.num_threads());
  const auto kernel = cpu::gemm::multiply_float_tiles();
  parallel_for(executor, tiles, [&](int64_t first, int64_t last) { kernel(product, first, last); });
}

}  // namespace foothill::gemm
