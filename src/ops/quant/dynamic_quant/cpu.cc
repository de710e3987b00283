// Every traversal measures a slice, fits a scale to it, and encodes it.
#include <mutex>

#include "ops/quant/dynamic_quant/cpu_slices.h"

FOOTHILL_BEGIN_TARGET
namespace dynamic_quant {
namespace {

void quantize_rows(const Plan& plan, const Call& call, int64_t first, int64_t last) {
  const int64_t width = plan.problem.width;
  const bool resident = plan.tile == width;
  const int64_t ahead = resident ? width * ceil_div(kPrefetchDistance, width) : plan.tile;
  Values values(plan.problem, call);
  Scales scales(plan, call);
  Quantizer y(call.output(kY), plan.target.encoding);
  for (int64_t row = first; row < last; ++row) {
    Tile tile{};
    Bounds bounds;
    for_each_tile(0, width, plan.tile, [&](int64_t column, int64_t n) {
      tile = values.get({row, 1, column, n}, ahead);
      bounds.include(values.bounds(tile));
    });
    const Fitted fitted = scales.fit_slice(row, bounds);
    for_each_tile(0, width, plan.tile, [&](int64_t column, int64_t n) {
      if (!resident) tile = values.get({row, 1, column, n}, ahead);
      fitted.encode(y, row * width + column, tile);
    });
  }
}

void quantize_bundles(const Plan& plan, const Call& call, int64_t first, int64_t last) {
  const int64_t width = plan.problem.width;
  Values values(plan.problem, call);
  Scales scales(plan, call);
  Quantizer y(call.output(kY), plan.target.encoding);
  Bundles bundles(width);
  for_each_tile(first, last, plan.bundle, [&](int64_t row, int64_t rows) {
    const Tile tile = values.get({row, rows, 0, width}, plan.bundle * width);
    const Fits fits = scales.fit_slices(bundles.measure(tile, plan.target.symmetric), rows);
    scales.record(row, rows, fits);
    fits.with_rescaling([&](auto rescaling) { bundles.encode(y, row * width, tile, rescaling); });
  });
}

void quantize_tensor(const Plan& plan, const Call& call) {
  const Patches patches = plan.patches();
  const int64_t ahead = std::max(plan.bundle * plan.tile, kPrefetchDistance);
  Bounds bounds;
  std::mutex mutex;
  parallel_for(*call.executor, plan.split, [&](int64_t first, int64_t last) {
    Values values(plan.problem, call);
    Bounds own;
    for (int64_t i = first; i < last; ++i)
      own.include(values.bounds(values.get(patches[i], ahead)));
    const std::lock_guard lock(mutex);
    bounds.include(own);
  });
  const Fitted fitted = Scales(plan, call).fit_slice(0, bounds);
  parallel_for(*call.executor, plan.split, [&](int64_t first, int64_t last) {
    Values values(plan.problem, call);
    Quantizer y(call.output(kY), plan.target.encoding);
    for (int64_t i = first; i < last; ++i) {
      const Patch patch = patches[i];
      fitted.encode(y, patch.begin(plan.problem.width), values.get(patch, ahead));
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
    (plan.bundle > 1 ? quantize_bundles : quantize_rows)(plan, call, first, last);
  });
}

}  // namespace dynamic_quant
FOOTHILL_END_TARGET
