// The norm's kernel writes the sum and each row's rstd. For each result, a thread then normalizes a
// vector again in registers, and encodes it.
#include "numerics/scaling.h"
#include "ops/norm/add_rms_norm_quant/plan.h"
#include "ops/norm/operands.cuh"

namespace foothill::ops::add_rms_norm_quant {
namespace {

using namespace cuda;
using norm::Floats;
using norm::kVecSize;

template <class Extent>
struct QuantizeVectors {
  VecGrid vecs;
  norm::Operands operands;
  const float* rstd;
  Rows scale;
  Rows offset;
  bool divides;
  Encoding encoding;
  std::byte* y;

  __device__ void operator()() const {
    const auto [row, column] = vecs.place_of(thread_in_grid());
    if (row >= vecs.rows) return;
    const Extent extent(vecs.width - column);
    const Floats v = operands.normalized(row, column, extent, rstd[row]);
    const Floats scales = operands.load(scale, column, extent);
    const Floats offsets = offset.dtype == DType::kInt32
                               ? map(load<int32_t, kVecSize>(offset.data, column, extent),
                                     [](I32 z) { return to_float(z); })
                               : Columns{offset}.at<kVecSize>(0, column, extent, kNoOffset);
    const Floats t = make_vec<kVecSize>(
        [&](int i) { return sanitize(affine(v[i], scales[i], offsets[i], divides)); });
    store_codes<Extent>(y + row * vecs.width, column, vecs.width - column, t, encoding);
  }
};

}  // namespace

void run_on_cuda(const Call& call, cuda::Queue& queue) {
  norm::Rms rms = rms_of(call);
  if (rms.x->size() == 0) return;
  const Tensor rstd = queue.scratch(DType::kFloat32, {rms.rows});
  rms.rstd = &rstd;
  const norm::Operands operands(rms, queue);
  launch_norm(rms, operands, queue);

  for (const Target& target : kTargets) {
    if (!call.has(target.scale)) continue;
    const bool aligned =
        rows_are_aligned(rms) && are_aligned(call, {target.scale, target.offset}, target.y);
    const VecGrid vecs(rms.rows, rms.width, kVecSize, aligned);
    const auto dense = [&](int input) { return queue.rows(call, input, Regularity::kDense); };
    visit_extent(vecs.aligned, [&]<class Extent>(Extent) {
      launch(queue, vecs.grid,
             QuantizeVectors<Extent>{vecs, operands, rstd.data<float>(), dense(target.scale),
                                     dense(target.offset), call.attr<bool>(kDivMode),
                                     Encoding{call.attr<DType>(kDstType)},
                                     queue.write(call.output(target.y)).data<std::byte>()});
    });
  }
}

}  // namespace foothill::ops::add_rms_norm_quant
