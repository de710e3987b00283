#include "numerics/scaling.h"
#include "ops/quant/anti_quant/plan.h"
#include "ops/quant/codes.cuh"

namespace foothill::ops::anti_quant {
namespace {

using namespace cuda;

template <class Extent>
struct Kernel {
  VecGrid vecs;
  DType format;
  Rows x;
  Columns scale;
  Columns offset;
  Rows y;

  __device__ void operator()() const {
    const auto [row, column] = vecs.place_of(thread_in_grid());
    if (row >= vecs.rows) return;
    const int64_t first = row * vecs.width + column;
    const Extent extent(vecs.width - column);
    const auto v = load_codes<kVecSize, Extent>(x.data, format, first, vecs.width - column);
    const auto scales = scale.at<kVecSize>(0, column, extent, 1.0f);
    const auto offsets = offset.at<kVecSize>(0, column, extent, kNoOffset);
    const auto result = make_vec<kVecSize>([&](int i) { return (v[i] + offsets[i]) * scales[i]; });
    store_floats(y.data, y.dtype, first, result, extent);
  }
};

}  // namespace

void run_on_cuda(const Call& call, cuda::Queue& queue) {
  const Problem problem(call);
  const VecGrid vecs = vecs_of(call);
  const auto dense = [&](int input) { return queue.rows(call, input, Regularity::kDense); };
  visit_extent(vecs.aligned, [&]<class Extent>(Extent) {
    launch(queue, vecs.grid,
           Kernel<Extent>{vecs, problem.format, dense(kX), Columns{dense(kScale), problem.single},
                          Columns{dense(kOffset), problem.single},
                          Rows(queue.write(call.output(kY)))});
  });
}

}  // namespace foothill::ops::anti_quant
