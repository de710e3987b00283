#include "cuda/block_quantizer.cuh"
#include "ops/quant/blocks.h"

namespace foothill::ops::quant {
namespace {

using namespace cuda;

template <class Extent>
struct QuantizeBlocks {
  BlockQuantizer quantizer;
  Rows x;

  __device__ void operator()() const {
    quantizer.quantize<Extent>([&](int64_t row, int64_t column, Extent extent) {
      const int64_t first = row * quantizer.teams.blocks.width + column;
      return load_floats<BlockQuantizer::kVecSize>(x.data, x.dtype, first, extent);
    });
  }
};

template <class Extent>
struct QuantizeColumns {
  static constexpr int kVecSize = BlockTeams::kVecSize;

  VecGrid vecs;
  BlockGrid blocks;
  Radix band_of_batch;
  BlockRule rule;
  Rows x;
  std::byte* y;
  std::byte* scale;

  __device__ void operator()() const {
    const VecGrid::Place place = vecs.place_of(thread_in_grid());
    if (place.row >= vecs.rows) return;
    int64_t batch = place.row;
    const int64_t band_index = band_of_batch.take(batch);
    const BlockGrid::Band band = blocks.band(batch, band_index);
    const int64_t left = vecs.width - place.column;
    const Extent extent(left);
    const auto for_each_row = [&](const auto& visit) {
      for (int64_t row = band.row; row < band.row + band.rows; ++row) {
        const int64_t first = row * vecs.width + place.column;
        visit(first, load_floats<kVecSize>(x.data, x.dtype, first, extent));
      }
    };

    Vec<I32, kVecSize> keys{};
    for_each_row([&](int64_t /*first*/, const Vec<float, kVecSize>& v) {
      unrolled<kVecSize>([&](int i) { keys[i] = max(keys[i], magnitude_key(v[i])); });
    });
    const auto fitted = map(keys, [&](I32 key) { return block_scale(key, rule); });
    unrolled<kVecSize>([&](int i) {
      const int64_t index = place.row * vecs.width + place.column + i;
      if (extent.has(i)) store_block_scale(scale, index, fitted[i], rule);
    });
    for_each_row([&](int64_t first, const Vec<float, kVecSize>& v) {
      const auto t = make_vec<kVecSize>([&](int i) { return rescale(v[i], fitted[i], kNoOffset); });
      store_codes<Extent>(y, first, left, t, rule.encoding);
    });
  }
};

}  // namespace

void quantize_on_cuda(const Blocks& blocks, cuda::Queue& queue) {
  const Rows x(queue.read(blocks.x));
  auto* y = queue.write(blocks.y).data<std::byte>();
  auto* scale = queue.write(blocks.scale).data<std::byte>();
  const BlockGrid& grid = blocks.grid;
  if (grid.block_columns == 1) {
    const VecGrid vecs = column_vecs_of(blocks);
    return visit_extent(vecs.aligned, [&]<class Extent>(Extent) {
      launch(queue, vecs.grid,
             QuantizeColumns<Extent>{vecs, grid, Radix(grid.bands), blocks.rule, x, y, scale});
    });
  }
  const BlockTeams teams = teams_of(blocks);
  visit_extent(teams.aligned, [&]<class Extent>(Extent) {
    launch(queue, teams.grid, QuantizeBlocks<Extent>{{teams, blocks.rule, y, scale}, x});
  });
}

}  // namespace foothill::ops::quant
