// A warp sums the squares of a row, and then reads it again, from the cache, to scale it.
#include "cuda/sum.cuh"
#include "ops/norm/operands.cuh"

namespace foothill::ops::norm {
namespace {

using namespace cuda;

template <class Extent>
struct NormalizeRows {
  Operands operands;
  int64_t rows;
  float epsilon;
  std::byte* y;
  float* rstd;
  std::byte* sum;

  __device__ void operator()() const {
    const int64_t row = thread_in_grid() / kWarp;
    if (row >= rows) return;
    const int64_t width = operands.width;
    const DType dtype = operands.x.dtype;
    const float squares =
        sum_by_warp<Extent>(width, [&](int64_t column, Extent extent, const Floats& sums) {
          const Floats v = operands.values(row, column, extent);
          if (sum != nullptr) store_floats(sum, dtype, row * width + column, v, extent);
          return make_vec<kVecSize>([&](int i) { return cuda::fma(v[i], v[i], sums[i]); });
        });
    const float factor = inverse_rms(squares, width, epsilon);
    if (lane_in_warp() == 0) rstd[row] = factor;
    if (y == nullptr) return;
    for (int64_t column = lane_in_warp() * kVecSize; column < width; column += kWarp * kVecSize) {
      const Extent extent(width - column);
      store_floats(y, dtype, row * width + column, operands.normalized(row, column, extent, factor),
                   extent);
    }
  }
};

}  // namespace

void launch_norm(const Rms& rms, const Operands& operands, Queue& queue) {
  const auto dense = [&](const Tensor* tensor) {
    return tensor != nullptr ? queue.write(*tensor).data<std::byte>() : nullptr;
  };
  visit_extent(rows_are_aligned(rms), [&]<class Extent>(Extent) {
    launch(queue, warp_per_row(rms),
           NormalizeRows<Extent>{operands, rms.rows, rms.epsilon, dense(rms.y),
                                 queue.write(*rms.rstd).data<float>(), dense(rms.sum)});
  });
}

void normalize_on_cuda(const Rms& rms, Queue& queue) {
  launch_norm(rms, Operands(rms, queue), queue);
}

}  // namespace foothill::ops::norm
