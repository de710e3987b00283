// Every traversal measures a slice, fits a scale to it, and encodes it.
#include <mutex>

#include "ops/quant/dynamic_quant/cpu_values.h"

FOOTHILL_BEGIN_TARGET
namespace dynamic_quant {
namespace {

void quantize_rows(const Plan& plan, const Call& call, int64_t first, int64_t last) {
  const int64_t width = plan.problem.width;
  const bool resident = plan.tile == width;
  const int64_t ahead = resident ? width * ceil_div(kPrefetchDistance, width) : plan.tile;
  Values values(plan.problem, call);
  RowQuantizer quantizer = quantizer_of(plan, call);
  for (int64_t row = first; row < last; ++row) {
    quantizer.quantize_row(
        row, plan.tile,
        [&](int64_t column, int64_t n) {
          return values.get({row, 1, column, n}, ahead);
        },
        [&](const Tile& tile) { return values.bounds(tile); });
  }
}

void quantize_batches(const Plan& plan, const Call& call, int64_t first, int64_t last) {
  const int64_t width = plan.problem.width;
  Values values(plan.problem, call);
  RowQuantizer quantizer = quantizer_of(plan, call);
  for_each_tile(first, last, plan.batch_rows, [&](int64_t row, int64_t rows) {
    quantizer.quantize_batch(row, values.get({row, rows, 0, width}, plan.batch_rows * width));
  });
}

void quantize_tensor(const Plan& plan, const Call& call) {
  const TileGrid tiles = plan.tiles();
  const int64_t ahead = std::max(plan.batch_rows * plan.tile, kPrefetchDistance);
  Bounds bounds;
  std::mutex mutex;
  parallel_for(*call.executor, plan.split, [&](int64_t first, int64_t last) {
    Values values(plan.problem, call);
    Bounds own;
    for (int64_t i = first; i < last; ++i) own.include(values.bounds(values.get(tiles[i], ahead)));
    const std::lock_guard lock(mutex);
    bounds.include(own);
  });
  const DType dtype = plan.problem.smoothed ? DType::kFloat32 : call.dtype(kX);
  const Fitted fitted = quantizer_of(plan, call).fit_slice(0, bounds, dtype);
  parallel_for(*call.executor, plan.split, [&](int64_t first, int64_t last) {
    Values values(plan.problem, call);
    RowQuantizer quantizer = quantizer_of(plan, call);
    for (int64_t i = first; i < last; ++i) {
      const TileRegion region = tiles[i];
      quantizer.encode(region.begin(plan.problem.width), values.get(region, ahead), fitted);
    }
  });
}

}  // namespace

void run(const Plan& plan, const Call& call) {
  if (plan.mode == Mode::kEmptyTensor) {
    for (const Operand& output : call.outputs) {
      for (const Tensor& tensor : output) Flat(tensor).clear(0, tensor.size());
    }
    return;
  }
  if (plan.problem.granularity == Granularity::kPerTensor) return quantize_tensor(plan, call);
  if (plan.problem.granularity == Granularity::kPerChannel) return quantize_columns(plan, call);
  parallel_for(*call.executor, plan.split, [&](int64_t first, int64_t last) {
    (plan.batch_rows > 1 ? quantize_batches : quantize_rows)(plan, call, first, last);
  });
}

}  // namespace dynamic_quant
FOOTHILL_END_TARGET
