#include "cuda/vec.cuh"
#include "ops/activation/swiglu/lanes.h"
#include "ops/activation/swiglu/plan.h"

namespace foothill::ops::swiglu {
namespace {

using namespace cuda;

template <class Extent>
struct Kernel {
  VecGrid vecs;
  Rows x;
  Rows y;

  __device__ void operator()() const {
    const auto [row, column] = vecs.place_of(thread_in_grid());
    if (row >= vecs.rows) return;
    const Extent extent(vecs.width - column);
    const int64_t first = 2 * row * vecs.width + column;
    const auto gate = load_floats<kVecSize>(x.data, x.dtype, first, extent);
    const auto partner = load_floats<kVecSize>(x.data, x.dtype, first + vecs.width, extent);
    const auto result = make_vec<kVecSize>([&](int i) { return gated(gate[i], partner[i]); });
    store_floats(y.data, y.dtype, row * vecs.width + column, result, extent);
  }
};

}  // namespace

void run_on_cuda(const Call& call, cuda::Queue& queue) {
  const VecGrid vecs = vecs_of(call);
  const Rows x = queue.rows(call, kX, Regularity::kDense);
  const Rows y(queue.write(call.output(kY)));
  visit_extent(vecs.aligned, [&]<class Extent>(Extent) {
    launch(queue, vecs.grid, Kernel<Extent>{vecs, x, y});
  });
}

}  // namespace foothill::ops::swiglu
