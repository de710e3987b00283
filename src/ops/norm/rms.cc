#include "ops/norm/rms.h"

#include <cmath>

#include "cpu/dispatch.h"

namespace foothill {
FOOTHILL_CPU_KERNEL(norm, normalize_rows, const ops::norm::Rms&, int64_t, int64_t)
}  // namespace foothill

namespace foothill::ops::norm {

Shape rstd_shape(const Call& call, int x, int gamma) {
  Shape shape = call.shape(x);
  const Shape& axes = call.shape(gamma);
  if (!shape.ranked() || !axes.ranked()) return Shape::unranked();
  for (int axis = -axes.rank(); axis < 0; ++axis) {
    call.require(axes.rank() <= shape.rank() && agree(axes[axis], shape[axis]), call.name(gamma),
                 "must have the shape of the last axes of ", call.shape(x), ", got ", axes);
    shape = shape.with(axis, 1);
  }
  return shape;
}

void check_epsilon(const Call& call, int epsilon) {
  const auto value = call.attr<float>(epsilon);
  call.require(std::isfinite(value) && value >= 0, "epsilon",
               "must be finite in float32 and not negative, got ", call.attr<double>(epsilon));
}

void check_residual(const Call& call, int x, int residual) {
  call.require_shape(residual, {call.shape(x)}, " as ", call.name(x), " has");
  call.require(!call.on_chip() || call.input(x).size() != 0, call.name(x), "must not be empty on ",
               call.soc, ", got shape ", call.shape(x));
}

Split split_rows(const Rms& rms, const Executor& executor) {
  constexpr int64_t kCostOfStartingARow = 64;
  return {rms.rows, 2 * rms.width + kCostOfStartingARow, executor.num_threads()};
}

Notes explain_cpu_plan(const Rms& rms, const Executor& executor) {
  return {{"traversal", concat("rows of ", rms.width)},
          {"work", describe(split_rows(rms, executor), "row")}};
}

cuda::Grid warp_per_row(const Rms& rms) { return cuda::Grid::of_threads(rms.rows * cuda::kWarp); }

bool rows_are_aligned(const Rms& rms) {
  const std::array tensors{rms.x, rms.residual, rms.gamma, rms.beta, rms.y, rms.sum};
  return rms.width % kVecSize == 0 && std::ranges::all_of(tensors, [](const Tensor* tensor) {
           return tensor == nullptr || cuda::is_aligned(*tensor);
         });
}

Notes explain_cuda_plan(const Rms& rms) {
  return {{"traversal", "a warp per row"},
          {"access", cuda::describe_access(rows_are_aligned(rms))},
          {"grid", text(warp_per_row(rms))}};
}

void normalize_on_cpu(const Rms& rms, Executor& executor) {
  const auto kernel = cpu::norm::normalize_rows();
  parallel_for(executor, split_rows(rms, executor),
               [&](int64_t first, int64_t last) { kernel(rms, first, last); });
}

}  // namespace foothill::ops::norm
