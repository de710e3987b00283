#include "gemm/product.h"

#include "cpu/dispatch.h"
#include "gemm/packing.h"

namespace foothill {
FOOTHILL_CPU_KERNEL(gemm, multiply_tiles, const foothill::gemm::Product&, int64_t, int64_t)
}  // namespace foothill

namespace foothill::gemm {

int64_t row_block_height(int64_t rows, int64_t depth) {
  // A row block, widened to 16 bits, shares the second-level cache with a column block.
  constexpr int64_t kRowBlockBytes = 256 << 10;
  constexpr int64_t kMostRows = 64;
  constexpr int64_t kRowStep = 8;
  const int64_t fit = kRowBlockBytes / (2 * std::max<int64_t>(depth, 1)) / kRowStep * kRowStep;
  return std::clamp<int64_t>(rows, 1, std::clamp(fit, kRowStep, kMostRows));
}

Split split_tiles(int64_t row_blocks, int64_t height, int64_t depth, int64_t columns,
                  int64_t threads) {
  // Reading a column block costs about as much as multiplying it by four rows.
  const int64_t cost = (height + 4) * (depth + 16) * kBlockWidth / 16;
  return {row_blocks * column_blocks_of(columns), cost, threads};
}

void multiply(const Product& product, const Split& tiles, Executor& executor) {
  const auto kernel = cpu::gemm::multiply_tiles();
  parallel_for(executor, tiles, [&](int64_t first, int64_t last) { kernel(product, first, last); });
}

}  // namespace foothill::gemm
