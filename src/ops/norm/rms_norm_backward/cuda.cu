// A warp makes each row of dx. For dgamma, a thread sums a vector of columns over a block of rows,
// and then another adds the blocks' sums of one column.
#include "cuda/sum.cuh"
#include "ops/norm/rms_norm_backward/lanes.h"
#include "ops/norm/rms_norm_backward/plan.h"

namespace foothill::ops::rms_norm_backward {
namespace {

using namespace cuda;
using norm::kVecSize;

struct Inputs {
  Problem problem;
  Rows dy;
  Rows x;
  Rows gamma;
  const float* rstd;

  // Returns the vector of function(element, i), for the elements of a row from `column` on.
  template <class Extent, class Function>
  FOOTHILL_LANE LaneSums at(int64_t row, int64_t column, Extent extent,
                            const Function& function) const {
    const int64_t first = row * problem.width + column;
    const auto g = load_floats<kVecSize>(dy.data, dy.dtype, first, extent);
    const auto v = load_floats<kVecSize>(x.data, x.dtype, first, extent);
    const auto w = load_floats<kVecSize>(gamma.data, gamma.dtype, column, extent);
    return make_vec<kVecSize>(
        [&](int i) { return function(RmsGradient(g[i], v[i], w[i], rstd[row]), i); });
  }
};

template <class Extent>
struct DifferentiateRows {
  Inputs inputs;
  std::byte* dx;

  __device__ void operator()() const {
    const int64_t row = thread_in_grid() / kWarp;
    if (row >= inputs.problem.rows) return;
    const int64_t width = inputs.problem.width;
    const float projection =
        sum_by_warp<Extent>(width, [&](int64_t column, Extent extent, const LaneSums& sums) {
          return inputs.at(row, column, extent, [&](RmsGradient element, int i) {
            return element.plus_projection(sums[i]);
          });
        });
    const float mean = projection / static_cast<float>(width);
    for (int64_t column = lane_in_warp() * kVecSize; column < width; column += kWarp * kVecSize) {
      const Extent extent(width - column);
      const auto result = inputs.at(row, column, extent,
                                    [=](RmsGradient element, int) { return element.dx(mean); });
      store_floats(dx, inputs.x.dtype, row * width + column, result, extent);
    }
  }
};

template <class Extent>
struct SumBlocks {
  Inputs inputs;
  VecGrid vecs;
  std::byte* partials;

  __device__ void operator()() const {
    const auto [block, column] = vecs.place_of(thread_in_grid());
    if (block >= vecs.rows) return;
    const Extent extent(vecs.width - column);
    const int64_t end = std::min((block + 1) * kRowsPerSum, inputs.problem.rows);
    LaneSums sums{};
    for (int64_t row = block * kRowsPerSum; row < end; ++row) {
      sums = inputs.at(row, column, extent,
                       [&](RmsGradient element, int i) { return element.plus_dgamma(sums[i]); });
    }
    store(partials, block * vecs.width + column, sums, extent);
  }
};

struct AddBlocks {
  Problem problem;
  const float* partials;
  float* dgamma;

  __device__ void operator()() const {
    const int64_t column = thread_in_grid();
    if (column >= problem.width) return;
    float sum = 0;
    for (int64_t block = 0; block < problem.blocks; ++block)
      sum = sum + partials[block * problem.width + column];
    dgamma[column] = sum;
  }
};

}  // namespace

void run_on_cuda(const Call& call, cuda::Queue& queue) {
  const Problem problem(call);
  if (problem.width == 0) return;
  const auto dense = [&](int input) { return queue.rows(call, input, Regularity::kDense); };
  const Inputs inputs{problem, dense(kDy), dense(kX), dense(kGamma),
                      queue.read(call.input(kRstd)).data<float>()};
  const Tensor partials = queue.scratch(DType::kFloat32, {problem.blocks, problem.width});
  const VecGrid vecs = vecs_of(call);
  visit_extent(vecs.aligned, [&]<class Extent>(Extent) {
    launch(queue, Grid::of_threads(problem.rows * kWarp),
           DifferentiateRows<Extent>{inputs, queue.write(call.output(kDx)).data<std::byte>()});
    launch(queue, vecs.grid, SumBlocks<Extent>{inputs, vecs, partials.data<std::byte>()});
  });
  launch(
      queue, Grid::of_threads(problem.width),
      AddBlocks{problem, partials.data<float>(), queue.write(call.output(kDgamma)).data<float>()});
}

}  // namespace foothill::ops::rms_norm_backward
