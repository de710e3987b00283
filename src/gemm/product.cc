#include "gemm/product.h"

#include "cpu/dispatch.h"
#include "gemm/packing.h"

namespace foothill {
FOOTHILL_CPU_KERNEL(gemm, multiply_tiles, const foothill::gemm::Product&, int64_t, int64_t)
}  // namespace foothill

namespace foothill::gemm {

int64_t row_block_height(int64_t rows, int64_t depth) {
  // Each row block reads all the weight, and packs it if need be, so they are tall. But at a small
  // depth it matters more that a tile's sums stay in the first-level cache.
  constexpr int64_t kRowBlockBytes = 512 << 10;
  constexpr int64_t kRowStep = 12;  // whole passes of any target's micro-kernel
  // Without a dot-product instruction, x is widened to 16 bits.
  static const int64_t item_size = cpu::has_dot_product(available_isas().back()) ? 1 : 2;
  const int64_t most =
      depth < 512 ? 48 : std::clamp<int64_t>(kRowBlockBytes / item_size / depth, kRowStep, 264);
  const int64_t even = ceil_div(rows, std::max<int64_t>(ceil_div(rows, most), 1));
  return std::clamp<int64_t>(rows, 1, std::max(round_up(even, kRowStep), kRowStep));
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
