#include "ops/matmul/quant_matmul/plan.h"

namespace foothill::ops::quant_matmul {
namespace {

struct Plan {
  explicit Plan(const Call& call)
      : problem(problem_of(call)),
        height(gemm::row_block_height(problem.rows, problem.depth)),
        row_blocks(ceil_div(problem.rows, height)),
        tiles(gemm::split_tiles(problem.batch * row_blocks, height, problem.depth, problem.columns,
                                call.executor->num_threads())) {}

  Problem problem;
  int64_t height;
  int64_t row_blocks;  // of each product
  Split tiles;
};

}  // namespace

Problem problem_of(const Call& call) {
  const Shape& y = call.output(kY).shape();
  const Shape& x2 = call.shape(kX2);
  const int64_t batch = batch_of(y).size();
  if (batch_of(x2).size() == 1) return {1, batch * y[-2], x2[-2], y[-1]};
  return {batch, y[-2], x2[-2], y[-1]};
}

int64_t matrix_of(const Shape& operand, const Shape& y, int64_t product) {
  int64_t matrix = 0;
  int64_t stride = 1;
  for (int axis = -3; axis >= -operand.rank(); --axis) {
    if (operand[axis] != 1) matrix += product % y[axis] * stride;
    stride *= operand[axis];
    product /= y[axis];
  }
  return matrix;
}

gemm::Scaling scaling_of(const Call& call) {
  return matmul::scaling_of(call, kScale, kPertokenScale, kBias, call.input_if_any(kOffset));
}

Notes explain_plan(const Call& call) {
  const Plan plan(call);
  return {{"x2", matmul::describe_weight(call.input(kX2))},
          {"tile", matmul::describe_tile(plan.height)},
          {"work", describe(plan.tiles, "tile")}};
}

void run_on_cpu(const Call& call) {
  const Plan plan(call);
  const Tensor& y = call.output(kY);
  const auto row_block = [&](int64_t index) {
    const int64_t rows = plan.problem.rows;
    const int64_t product = index / plan.row_blocks;
    const int64_t row = index % plan.row_blocks * plan.height;
    return gemm::RowBlock{matrix_of(call.shape(kX1), y.shape(), product) * rows + row,
                          product * rows + row, std::min(plan.height, rows - row), &call.input(kX2),
                          matrix_of(call.shape(kX2), y.shape(), product)};
  };
  gemm::multiply({call.input(kX1), y, scaling_of(call), plan.height, std::cref(row_block)},
                 plan.tiles, *call.executor);
}

}  // namespace foothill::ops::quant_matmul
