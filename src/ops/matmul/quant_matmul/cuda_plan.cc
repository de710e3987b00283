#include "ops/matmul/quant_matmul/cuda_plan.h"

#include <limits>

namespace foothill::ops::quant_matmul {
namespace {

using namespace cuda;

// Tells whether cuBLAS can read [..., lines, K] where it lies.
bool is_ready(const Tensor& lines) {
  const int64_t depth = lines.shape()[-1];
  if (depth % kDepthStep != 0 || !has(Regularity::kRows, lines) || !is_aligned(lines)) return false;
  const int64_t pitch = Rows(lines).pitch;
  return pitch >= depth && pitch <= std::numeric_limits<int32_t>::max();
}

int64_t even_run(const Call& call) {
  const Shape& y = call.output(kY).shape();
  const auto steps_along = [&](int input, int axis) {
    return axis >= -call.shape(input).rank() && call.shape(input)[axis] != 1;
  };
  int64_t run = 1;
  std::optional<std::pair<bool, bool>> manner;
  for (int axis = -3; axis >= -y.rank(); --axis) {
    if (y[axis] == 1) continue;
    const std::pair here(steps_along(kX1, axis), steps_along(kX2, axis));
    if (manner && *manner != here) break;
    manner = here;
    run *= y[axis];
  }
  return run;
}

}  // namespace

CudaPlan::CudaPlan(const Call& call)
    : problem(problem_of(call)),
      padded_depth(round_up(problem.depth, kDepthStep)),
      padded_columns(round_up(problem.columns, kColumnStep)),
      copies_x1(!is_ready(call.input(kX1))),
      copies_x2(call.input(kX2).layout() != Tensor::Layout::kPacked &&
                (padded_columns != problem.columns || !is_ready(transposed(call.input(kX2))))),
      run(problem.batch > 1 ? even_run(call) : 1) {
  const Tensor& y = call.output(kY);
  aligned = problem.columns % kVecSize == 0 && are_aligned(call, {kScale, kBias, kOffset}, kY);
  has_epilogue = y.dtype() != DType::kInt32 || call.has(kBias) ||
                 padded_columns != problem.columns || !has(Regularity::kDense, y) || !is_aligned(y);
}

Notes explain_cuda_plan(const Call& call) {
  if (call.output(kY).size() == 0) return {{"product", "none"}};
  const CudaPlan plan(call);
  const auto form = [](bool copied) { return copied ? "copied in every call" : "read in place"; };
  const int64_t calls = plan.problem.batch / plan.run * ceil_div(plan.run, kMostProducts);
  const std::string product = concat("tensor cores: ", counted(calls, "call"), " of cuBLAS");
  return {{"x1", form(plan.copies_x1)},
          {"x2", form(plan.copies_x2)},
          {"product", plan.problem.depth > 0 ? product : "none"},
          {"epilogue", plan.has_epilogue ? describe_access(plan.aligned) : "none"}};
}

}  // namespace foothill::ops::quant_matmul
