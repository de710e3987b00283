#include "gemm/cuda_packing.h"
#include "gemm/epilogue.cuh"
#include "ops/matmul/quant_matmul/cuda_plan.h"

namespace foothill::ops::quant_matmul {
namespace {

using namespace cuda;

constexpr int kVecSize = CudaPlan::kVecSize;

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

// Gives each sum a thread. It serves only the shapes that cuBLASLt refuses.
struct PlainProducts {
  Products products;
  Radix column_of;
  Radix row_of;

  __device__ void operator()() const {
    int64_t matrix = thread_in_grid();
    const int64_t column = column_of.take(matrix);
    const int64_t row = row_of.take(matrix);
    if (matrix >= products.count) return;
    const auto quads_of = [=](const Products::Matrices& of, int64_t line) {
      return reinterpret_cast<const int32_t*>(of.data + matrix * of.step + line * of.pitch);
    };
    const int32_t* x = quads_of(products.x, row);
    const int32_t* w = quads_of(products.w, column);
    int32_t sum = 0;
    for (int64_t i = 0; i < products.depth / 4; ++i) sum = __dp4a(x[i], w[i], sum);
    products.sums[thread_in_grid()] = sum;
  }
};

void multiply_plainly(const Queue& queue, const Products& products) {
  launch(queue, Grid::of_threads(products.count * products.rows * products.columns),
         PlainProducts{products, Radix(products.columns), Radix(products.rows)});
}

void finish(const CudaPlan& plan, const Call& call, const Tensor& sums, Queue& queue) {
  const VecGrid vecs(sums.shape()[0], plan.problem.columns, kVecSize, plan.aligned);
  const Epilogue epilogue(queue, call.output(kY), scaling_of(call));
  visit_extent(vecs.aligned, [&]<class Extent>(Extent) {
    launch(queue, vecs.grid, Finish<Extent>{vecs, Rows(sums), epilogue});
  });
}

void multiply(const CudaPlan& plan, const Call& call, int32_t* sums, Queue& queue) {
  const auto ready = [&](const Tensor& lines, bool copied, int64_t line_step) {
    return Rows(copied ? gemm::padded_copy(queue, lines, line_step) : lines);
  };
  const Tensor& x2 = call.input(kX2);
  const Rows x = ready(call.input(kX1), plan.copies_x1, 1);
  Rows w = ready(transposed(x2), plan.copies_x2, kColumnStep);
  if (x2.layout() == Tensor::Layout::kPacked) w.pitch = plan.padded_depth;

  const Tensor workspace = queue.scratch(DType::kUInt8, {kWorkspaceBytes});
  const Problem& problem = plan.problem;
  const Shape& y = call.output(kY).shape();
  for (int64_t first = 0; first < problem.batch;) {
    const int64_t count = std::min(plan.run - first % plan.run, kMostProducts);
    const auto matrices = [&](int input, const Rows& rows, int64_t lines) {
      const int64_t matrix = matrix_of(call.shape(input), y, first);
      const int64_t step = count > 1 ? matrix_of(call.shape(input), y, first + 1) - matrix : 0;
      return Products::Matrices{rows[matrix * lines], rows.pitch, step * lines * rows.pitch};
    };
    const Products products{count,
                            problem.rows,
                            plan.padded_depth,
                            plan.padded_columns,
                            matrices(kX1, x, problem.rows),
                            matrices(kX2, w, plan.padded_columns),
                            sums + first * problem.rows * plan.padded_columns};
    if (!cuda::multiply(queue, products, workspace)) multiply_plainly(queue, products);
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

}  // namespace foothill::ops::quant_matmul
