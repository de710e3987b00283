#include "ops/matmul/epilogue.cuh"
#include "ops/matmul/quant_matmul/cuda_plan.h"

namespace foothill::ops::quant_matmul {
namespace {

using namespace cuda;

constexpr int kVecSize = CudaPlan::kVecSize;

// Copies any int8 [..., lines, depth] into a larger dense one, a pack of kDepthStep to a thread.
// Neighbouring threads go along whichever axis is the closer in memory.
struct Pad {
  Strided matrices;
  int64_t lines;
  int64_t depth;
  int64_t line_stride;
  int64_t depth_stride;
  bool lines_first;
  Radix line_of;
  Radix vec_of_line;
  int64_t vecs;
  int64_t padded_lines;
  Rows padded;

  __device__ void operator()() const {
    int64_t matrix = thread_in_grid();
    if (matrix >= vecs) return;
    int64_t line = lines_first ? line_of.take(matrix) : 0;
    const int64_t first = vec_of_line.take(matrix) * kDepthStep;
    if (!lines_first) line = line_of.take(matrix);
    const std::byte* from = matrices.address(matrix) + line * line_stride;
    const auto pack = make_vec<kDepthStep>([&](int i) {
      return line < lines && first + i < depth ? from[(first + i) * depth_stride] : std::byte{0};
    });
    store(padded[matrix * padded_lines + line], first, pack, Whole());
  }
};

Shape padded_shape(const Shape& shape, int64_t line_step) {
  return {batch_of(shape).size(), round_up(shape[-2], line_step), round_up(shape[-1], kDepthStep)};
}

Tensor pad(const Queue& queue, const Tensor& from, Tensor to) {
  const int64_t vecs = to.size() / kDepthStep;
  launch(
      queue, Grid::of_threads(vecs),
      Pad{Strided(first_column(first_column(from))), from.shape()[-2], from.shape()[-1],
          from.stride(-2), from.stride(-1), std::abs(from.stride(-2)) < std::abs(from.stride(-1)),
          Radix(to.shape()[1]), Radix(to.shape()[2] / kDepthStep), vecs, to.shape()[1], Rows(to)});
  return to;
}

template <class Extent>
struct Finish {
  VecGrid vecs;
  Rows sums;
  Epilogue epilogue;

  __device__ void operator()() const {
    const auto [row, column] = vecs.place_of(thread_in_grid());
    if (row >= vecs.rows) return;
    epilogue.write(load<int32_t, kVecSize>(sums[row], column, Whole()), 0, row, column,
                   Extent(vecs.width - column));
  }
};

void finish(const CudaPlan& plan, const Call& call, const Tensor& sums, Queue& queue) {
  const VecGrid vecs(sums.shape()[0], plan.problem.columns, kVecSize, plan.aligned);
  const Epilogue epilogue(queue, call.output(kY), scaling_of(call));
  visit_extent(vecs.aligned, [&]<class Extent>(Extent) {
    launch(queue, vecs.grid, Finish<Extent>{vecs, Rows(sums), epilogue});
  });
}

void multiply(const CudaPlan& plan, const Call& call, int32_t* sums, Queue& queue) {
  const auto ready = [&](const Tensor& lines, bool copied, int64_t line_step) {
    if (!copied) return Rows(lines);
    return Rows(
        pad(queue, lines, queue.scratch(DType::kInt8, padded_shape(lines.shape(), line_step))));
  };
  const Tensor& x2 = call.input(kX2);
  const Rows x = ready(call.input(kX1), plan.copies_x1, 1);
  Rows w = ready(transposed(x2), plan.copies_x2, kColumnStep);
  if (x2.layout() == Tensor::Layout::kPacked) w.pitch = plan.padded_depth;

  const Problem& problem = plan.problem;
  const Shape& y = call.output(kY).shape();
  for (int64_t first = 0; first < problem.batch;) {
    const int64_t count = std::min(plan.run - first % plan.run, kMostProducts);
    const auto matrices = [&](int input, const Rows& rows, int64_t lines) {
      const int64_t matrix = matrix_of(call.shape(input), y, first);
      const int64_t step = count > 1 ? matrix_of(call.shape(input), y, first + 1) - matrix : 0;
      return Products::Matrices{rows[matrix * lines], rows.pitch, step * lines * rows.pitch};
    };
    cuda::multiply(queue, {count, problem.rows, plan.padded_depth, plan.padded_columns,
                           matrices(kX1, x, problem.rows), matrices(kX2, w, plan.padded_columns),
                           sums + first * problem.rows * plan.padded_columns});
    first += count;
  }
}

}  // namespace

void run_on_cuda(const Call& call, cuda::Queue& queue) {
  if (call.output(kY).size() == 0) return;
  const CudaPlan plan(call);
  const int64_t rows = plan.problem.batch * plan.problem.rows;
  const Tensor sums = plan.has_epilogue ? queue.scratch(DType::kInt32, {rows, plan.padded_columns})
                                        : call.output(kY);
  plan.problem.depth > 0 ? multiply(plan, call, sums.data<int32_t>(), queue) : queue.clear(sums);
  if (plan.has_epilogue) finish(plan, call, sums, queue);
}

Tensor pack_on_cuda(const Tensor& w, const Context& context) {
  const Queue queue(w.device(), context.stream, context.allocator);
  const Tensor lines = transposed(w);
  return pad(
      queue, lines,
      Tensor::empty(DType::kInt8, padded_shape(lines.shape(), kColumnStep), w.device(), context));
}

}  // namespace foothill::ops::quant_matmul
