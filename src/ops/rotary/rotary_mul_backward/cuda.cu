// After the rotation that gives dx, a thread sums a few pairs of one row of a table. Each table has
// a launch of its own, since the sums of both would not fit in registers.
#include "ops/rotary/columns.cuh"
#include "ops/rotary/rotary_mul_backward/plan.h"

namespace foothill::ops::rotary_mul_backward {
namespace {

using namespace cuda;
using ops::rotary::Heads;
using ops::rotary::kVecSize;
using ops::rotary::Pairs;

template <class Extent>
struct SumTable {
  VecGrid vecs;
  int64_t heads;
  Heads grad;
  Heads x;
  bool of_sines;
  Heads table;

  __device__ void operator()() const {
    const VecGrid::Place place = vecs.place_of(thread_in_grid());
    if (place.row >= vecs.rows) return;
    Pairs sums{};
    for (int64_t head = place.row * heads; head < (place.row + 1) * heads; ++head) {
      const Pairs g = grad.get<Extent>(head, place.column);
      const Pairs v = x.get<Extent>(head, place.column);
      unrolled<kVecSize>([&](int i) {
        sums[i] = of_sines ? plus_sin_gradient(sums[i], g[i], v[i])
                           : plus_cos_gradient(sums[i], g[i], v[i]);
      });
    }
    table.put<Extent>(place.row, place.column, sums);
  }
};

}  // namespace

void run_on_cuda(const Call& call, cuda::Queue& queue) {
  rotate_on_cuda(rotation_of(call), queue);
  if (!call.has(kX)) return;
  const TableSums sums(call);
  const auto read = [&](Input input) {
    const Tensor runs = queue.read(call.input(input), Regularity::kRuns);
    return Heads(sums.by_table_row(runs), sums.mode, sums.pairs);
  };
  const Heads grad = read(kGrad);
  const Heads x = read(kX);
  for (const Output output : {kDcos, kDsin}) {
    const Heads table(queue.write(call.output(output), Regularity::kRuns), sums.mode, sums.pairs);
    const bool aligned = x.size % kVecSize == 0 && are_aligned(call, {kGrad, kX}, output);
    const VecGrid vecs(sums.rows, sums.pairs, kVecSize, aligned);
    visit_extent(vecs.aligned, [&]<class Extent>(Extent) {
      launch(queue, vecs.grid, SumTable<Extent>{vecs, sums.heads, grad, x, output == kDsin, table});
    });
  }
}

}  // namespace foothill::ops::rotary_mul_backward
