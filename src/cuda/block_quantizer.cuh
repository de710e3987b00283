// Block quantization on a GPU: a team of threads finds the largest magnitude of a block, and then
// reads the block again, from the cache, to encode it.
#pragma once

#include "cuda/block_teams.h"
#include "cuda/teams.cuh"
#include "numerics/block_fitting.h"

namespace foothill::cuda {

FOOTHILL_LANE void store_block_scale(std::byte* scales, int64_t index, float scale,
                                     const BlockRule& rule) {
  if (rule.is_mx()) {
    scales[index] = static_cast<std::byte>(e8m0_code(scale));
  } else {
    reinterpret_cast<float*>(scales)[index] = scale;
  }
}

// Writes dense quantized blocks and their scales.
struct BlockQuantizer {
  static constexpr int kVecSize = BlockTeams::kVecSize;

  BlockTeams teams;
  BlockRule rule;
  std::byte* y;
  std::byte* scale;

  // Every thread of a launch must call it. read(row, column, extent) gives a vector of values.
  template <class Extent, class Read>
  FOOTHILL_LANE void quantize(const Read& read) const {
    const BlockGrid& blocks = teams.blocks;
    const int size = 1 << teams.size_bits;
    const int member = thread_in_block() & (size - 1);
    const int64_t index = thread_in_grid() >> teams.size_bits;
    int64_t batch = index;
    const int64_t left_edge = teams.block_of_band.take(batch) * blocks.block_columns;
    const int64_t band_index = teams.band_of_batch.take(batch);
    const BlockGrid::Band band = blocks.band(batch, band_index);
    const int vecs = index < teams.count ? static_cast<int>(band.rows) * teams.vecs_across : 0;
    const auto for_each_vec = [&](const auto& visit) {
      for (int vec = member; vec < vecs; vec += size) {
        int64_t row = vec;
        const int64_t column = left_edge + teams.vec_of_row.take(row) * kVecSize;
        if (column >= blocks.width) continue;
        visit(band.row + row, column, read(band.row + row, column, Extent(blocks.width - column)));
      }
    };

    Bounds bounds{0};
    for_each_vec([&](int64_t /*row*/, int64_t /*column*/, const Vec<float, kVecSize>& v) {
      unrolled<kVecSize>([&](int i) { bounds.include(bounds_of(v[i], /*symmetric=*/true)); });
    });
    const float fitted = block_scale(across_team(bounds, size).high, rule);
    if (member == 0 && index < teams.count) store_block_scale(scale, index, fitted, rule);

    const Divisor divisor(fitted);
    for_each_vec([&](int64_t row, int64_t column, const Vec<float, kVecSize>& v) {
      const auto t = is_ordinary(fitted)
                         ? map(v, [&](float x) { return divisor.divide(x); })
                         : map(v, [&](float x) { return rescale(x, fitted, kNoOffset); });
      store_codes<Extent>(y, row * blocks.width + column, blocks.width - column, t, rule.encoding);
    });
  }
};

}  // namespace foothill::cuda
