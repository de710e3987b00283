// The norm's kernel writes the sum and each row's rstd. Another then normalizes a row again in
// registers for each pair, and hands it to the row quantizer.
#include "cuda/row_quantizer.cuh"
#include "ops/norm/add_rms_norm_dynamic_quant/plan.h"
#include "ops/norm/operands.cuh"

namespace foothill::ops::add_rms_norm_dynamic_quant {
namespace {

using namespace cuda;
using norm::kVecSize;

template <class Extent>
struct QuantizePair {
  static constexpr int kMostThreads = kLargestBlock;

  norm::Operands operands;
  const float* rstd;
  Rows smoothing;
  ScaleRule rule;
  RowQuantizer quantizer;

  __device__ void operator()() const {
    const Fragment<kVecSize, Extent> fragment(quantizer.teams);
    const int64_t row = fragment.row();
    auto v = make_vec<kVecsPerThread>([&](int k) {
      const auto y = operands.normalized(row, fragment.column(k), fragment.extent(k), rstd[row]);
      if (!smoothing) return y;
      const auto factors = operands.load(smoothing, fragment.column(k), fragment.extent(k));
      return make_vec<kVecSize>([&](int i) { return smoothed(y[i], factors[i]); });
    });
    quantizer.quantize<ScaleMethod::kDivide>(fragment, v, rule);
  }
};

}  // namespace

void run_on_cuda(const Call& call, cuda::Queue& queue) {
  norm::Rms rms = rms_of(call);
  if (rms.rows == 0) return;
  const Tensor rstd = queue.scratch(DType::kFloat32, {rms.rows});
  rms.rstd = &rstd;
  const norm::Operands operands(rms, queue);
  launch_norm(rms, operands, queue);

  const Teams teams(rms.rows, rms.width, kVecSize);
  for (const Pair& pair : kPairs) {
    if (!pair.is_made(call)) continue;
    const Rows smoothing = queue.rows(call, pair.smoothing, Regularity::kDense);
    const RowQuantizer quantizer{teams, Rows(queue.write(call.output(pair.y), Regularity::kRows)),
                                 queue.write(call.output(pair.scale)).data<float>()};
    const bool aligned = rows_are_aligned(rms) && are_aligned(call, {pair.smoothing}, pair.y);
    visit_extent(aligned, [&]<class Extent>(Extent) {
      launch_quantizer(queue,
                       QuantizePair<Extent>{operands, rstd.data<float>(), smoothing,
                                            scale_rule_of(call), quantizer},
                       /*twice=*/teams.pieces > 1);
    });
  }
}

}  // namespace foothill::ops::add_rms_norm_dynamic_quant
