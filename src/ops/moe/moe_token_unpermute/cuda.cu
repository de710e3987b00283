#include "cuda/vec.cuh"
#include "ops/moe/moe_token_unpermute/plan.h"

namespace foothill::ops::moe_token_unpermute {
namespace {

using namespace cuda;

template <class Extent>
struct Kernel {
  VecGrid vecs;
  int64_t slots;
  int64_t rows;
  Rows x;
  const int32_t* indices;
  Rows probs;
  Rows y;

  __device__ void operator()() const {
    const auto [token, column] = vecs.place_of(thread_in_grid());
    if (token >= vecs.rows) return;
    const Extent extent(vecs.width - column);
    Vec<float, kVecSize> sum{};
    for (int64_t pair = token * slots; pair < (token + 1) * slots; ++pair) {
      const int64_t row = indices[pair];
      if (row < 0 || row >= rows) continue;
      const float weight = probs ? load_float(probs.data, probs.dtype, pair) : 1;
      const auto v = load_floats<kVecSize>(x[row], x.dtype, column, extent);
      unrolled<kVecSize>([&](int i) { sum[i] = sum[i] + v[i] * weight; });
    }
    store_floats(y[token], y.dtype, column, sum, extent);
  }
};

}  // namespace

void run_on_cuda(const Call& call, cuda::Queue& queue) {
  const VecGrid vecs = vecs_of(call);
  visit_extent(vecs.aligned, [&]<class Extent>(Extent) {
    launch(queue, vecs.grid,
           Kernel<Extent>{vecs, slots_of(call), call.shape(kX)[0], queue.rows(call, kX),
                          queue.read(call.input(kRowIdx)).data<int32_t>(),
                          queue.rows(call, kProbs, Regularity::kDense),
                          Rows(queue.write(call.output(kY), Regularity::kRows))});
  });
}

}  // namespace foothill::ops::moe_token_unpermute
